package ledger

import (
	"time"

	"countersign/models"
)

// Commit describes one transaction that was stored.
type Commit struct {
	Commands int
	Took     time.Duration
	Events   []*models.Event
}

// Observe has each commit described to observer, which must be quick and change nothing.
func (l *Ledger) Observe(observer func(Commit)) { l.observer.Store(&observer) }

func (l *Ledger) observe(b *batch, commands int) {
	l.logged.Add(int64(len(b.events)))
	if observer := l.observer.Load(); observer != nil {
		(*observer)(Commit{commands, time.Since(b.reading.asked), b.events})
	}
}

// Logged counts the events that this process has stored.
func (l *Ledger) Logged() int64 { return l.logged.Load() }

// Queued counts the commands that wait for the writer.
func (l *Ledger) Queued() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue)
}
