// Package jobs runs a node's background work.
//
// There is no queue. What is due is a column of its row, and what has happened is the log, so any node can do any job and
// a crash strands none.
package jobs

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Job is work that is done over and over.
type Job struct {
	Name         string // completes "… failed" in the log
	Do           func(context.Context) error
	Every        time.Duration // the pause between two rounds
	AfterFailure time.Duration // the pause after a round that failed, if it is longer
	Timeout      time.Duration // of one round, if it is not zero
	Wake         Signal        // cuts a pause short, if it is not nil
	PausesFirst  bool          // rather than starting at once
	LogsRepeats  bool          // rather than only the first of a series of failures
}

// Run repeats each job until ctx ends.
func Run(ctx context.Context, all ...Job) {
	var running sync.WaitGroup
	for _, job := range all {
		running.Go(func() { job.repeat(ctx) })
	}
	running.Wait()
}

func (j Job) repeat(ctx context.Context) {
	if j.PausesFirst && !j.Wake.Wait(ctx, j.Every) {
		return
	}
	failing := false
	for {
		err := j.once(ctx)
		if ctx.Err() != nil {
			return
		}
		if !failing || j.LogsRepeats {
			Warn(j.Name, err)
		}
		failing = err != nil
		pause := j.Every
		if failing {
			pause = max(pause, j.AfterFailure)
		}
		if !j.Wake.Wait(ctx, pause) {
			return
		}
	}
}

// UntilDone makes one round of work that comes in steps.
func UntilDone(step func(context.Context) (more bool, err error)) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		for more := true; more && err == nil; {
			more, err = step(ctx)
		}
		return err
	}
}

func (j Job) once(ctx context.Context) error {
	if j.Timeout == 0 {
		return j.Do(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, j.Timeout)
	defer cancel()
	return j.Do(ctx)
}

// Warn logs the failure of work that nobody waits for, unless it was called off.
func Warn(doing string, err error) {
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, ErrShuttingDown) {
		slog.Warn(doing+" failed", "error", err)
	}
}

const itemsAtOnce = 32

// Each works on several items at once, so that their changes share commits. It returns the first failure.
func Each[T any](items []T, work func(T) error) error {
	var workers errgroup.Group
	workers.SetLimit(itemsAtOnce)
	for _, item := range items {
		workers.Go(func() error { return work(item) })
	}
	return workers.Wait()
}
