package jobs

import (
	"context"
	"time"
)

// Sleep waits, and reports false if ctx ended first.
func Sleep(ctx context.Context, length time.Duration) bool { return Signal(nil).Wait(ctx, length) }

// Signal wakes one goroutine. Signals that are sent while it is busy count as one.
type Signal chan struct{}

func NewSignal() Signal { return make(Signal, 1) }

// Send never waits.
func (s Signal) Send() { TrySend(s, struct{}{}) }

// TrySend drops the item if the queue is full.
func TrySend[T any](queue chan<- T, item T) {
	select {
	case queue <- item:
	default:
	}
}

// Wait is Sleep that the signal cuts short.
func (s Signal) Wait(ctx context.Context, longest time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-s:
	case <-time.After(longest):
	}
	return true
}

const (
	firstPause   = 200 * time.Millisecond
	longestPause = 15 * time.Second
)

// Reconnect runs a stream again each time it ends, until it reports false or ctx ends. The pause between tries doubles,
// and starts afresh after a stream that lasted.
func Reconnect(ctx context.Context, stream func() (again bool)) {
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		began := time.Now()
		if !stream() {
			return
		}
		if time.Since(began) > longestPause {
			pause = firstPause
		}
		Sleep(ctx, pause)
	}
}
