package boundary

import (
	"context"
	"sync"
	"time"
)

// crewLingers is how long a goroutine of the crew waits for another job.
const crewLingers = time.Second

// A crew runs each job on a goroutine of its own, and uses them again: a new one would copy its stack several times on the
// way down to a tool server.
type crew struct {
	until   context.Context
	running *sync.WaitGroup
	idle    chan func()
}

func (c crew) do(job func()) {
	select {
	case c.idle <- job:
	default:
		c.running.Go(func() { c.work(job) })
	}
}

func (c crew) work(job func()) {
	bored := time.NewTimer(crewLingers)
	defer bored.Stop()
	for {
		job()
		bored.Reset(crewLingers)
		select {
		case job = <-c.idle:
		case <-bored.C:
			return
		case <-c.until.Done():
			return
		}
	}
}
