// Package quotas bounds what one node takes on: callers' rates, waiting calls and polls, calls to each server, open files and memory.
//
// Every connection takes a file, and a process that has none left can neither hear a person nor reach its database. So each
// kind of work that can pile up has a bound below the limit, and is refused there with an answer.
package quotas

import (
	"math"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// ownUse is kept for the database's pools, listeners, stdio servers, notices and files.
	ownUse = 120
	// ceiling stands in for a limit that is no limit.
	ceiling = 1 << 24
)

// OpenFiles is how much of each kind of work one node takes on at once. The first four lie one within another.
type OpenFiles struct {
	Waits       int64 // polls and streams of agents
	Requests    int64 // all requests of programs, and the live streams of pages
	KeptAlive   int64 // connections from clients, past which none is left idle
	Connections int64 // from clients

	ToolCalls int64
}

// OpenFileLimit reads the limit. Go has already raised it as far as the process may.
func OpenFileLimit() int64 {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only on a wrong argument
	return int64(min(limit.Cur, ceiling))
}

// ShareOpenFiles divides what a limit leaves beside the database's main pool.
func ShareOpenFiles(limit, pool int64) OpenFiles {
	spare := max(limit-ownUse-pool, limit/2)
	percent := func(part int64) int64 { return max(spare*part/100, 1) }
	return OpenFiles{Waits: percent(58), Requests: percent(66), KeptAlive: percent(70), Connections: percent(75), ToolCalls: percent(20)}
}

// FairShare is how much of a bound one holder may fill: most of what the others leave, so that it cannot shut the next one out.
func FairShare(bound, others int64) int64 {
	left := bound - others
	return left - left/8
}

// heapShare of the process's memory is for Go. The rest is for threads, and for gaps in the heap, which a limit on data counts.
const heapShare = 0.6

// LimitMemory makes the garbage collector work harder as the process nears its cgroup's limit or its limit on data, so that
// it never dies of garbage. It leaves a GOMEMLIMIT as it is.
func LimitMemory() error {
	_, err := memlimit.Set(memlimit.WithRatio(heapShare), memlimit.WithProvider(memoryLimit))
	return err
}

func memoryLimit() (uint64, error) {
	var data syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_DATA, &data) // it fails only on a wrong argument
	limit := data.Cur
	if group, err := memlimit.FromCgroup(); err == nil { // many systems have none
		limit = min(limit, group)
	}
	if limit >= math.MaxInt64 {
		return 0, memlimit.ErrNoLimit
	}
	return limit, nil
}
