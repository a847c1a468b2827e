// Package private runs a PostgreSQL cluster in a folder, for people who have no database of their own.
//
// Any number of processes may open the same folder in any order. They agree through three file locks,
// which the kernel releases however their holder dies, so there is no state to repair after a crash:
//
//	gate.lock    exclusive, while one process creates, starts or stops the cluster
//	users.lock   shared by every process that has the cluster open; the last to leave stops it
//	server.lock  inherited by PostgreSQL's own processes, so it is held exactly while one of them lives
//
// The server has no TCP port. It trusts whoever reaches its socket, which is in a folder of mode 0700.
package private

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"countersign/internal/jobs"

	"github.com/gofrs/flock"
)

const (
	// startTimeout leaves room for a first download and for crash recovery.
	startTimeout = 5 * time.Minute
	stopTimeout  = time.Minute
	pollInterval = 10 * time.Millisecond
)

type Options struct {
	// Dir is the data folder. It is created if need be.
	Dir string
	// Download allows fetching PostgreSQL's binaries when none are installed.
	Download bool
	// Settings are further server settings, as "name=value". They count if this process starts the server.
	Settings []string
}

// Cluster is one process's hold on the cluster in a data folder.
type Cluster struct {
	Options
	account   account
	socketDir string
	users     *flock.Flock
}

// Open creates, starts or joins the cluster, and returns once it accepts connections.
func Open(ctx context.Context, opts Options) (*Cluster, error) {
	c, err := prepare(opts)
	if err != nil {
		return nil, fmt.Errorf("data folder %s: %w", opts.Dir, err)
	}
	if err := c.Start(ctx); err != nil {
		if c.users.RLocked() {
			err = errors.Join(err, c.Close())
		}
		return nil, fmt.Errorf("private PostgreSQL in %s: %w", c.Dir, err)
	}
	return c, nil
}

// Start brings the server up if it is down.
func (c *Cluster) Start(ctx context.Context) error {
	return c.gated(ctx, startTimeout, func(ctx context.Context) error {
		if err := c.users.RLock(); err != nil {
			return err
		}
		return c.ensureRunning(ctx)
	})
}

// Crash stops the server at once, with no checkpoint, whoever else is using it.
func (c *Cluster) Crash() error {
	return c.gated(context.Background(), stopTimeout, func(ctx context.Context) error {
		return c.stop(ctx, "immediate")
	})
}

// Close lets go of the cluster, and stops it unless another process has it open.
func (c *Cluster) Close() error {
	defer c.users.Close()
	return c.gated(context.Background(), stopTimeout, func(ctx context.Context) error {
		if err := c.users.Unlock(); err != nil {
			return err
		}
		if last, err := c.users.TryLock(); !last {
			return err
		}
		return errors.Join(c.stop(ctx, "fast"), c.users.Unlock())
	})
}

func (c *Cluster) gated(ctx context.Context, timeout time.Duration, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	gate := flock.New(filepath.Join(c.Dir, gateLock))
	if _, err := gate.TryLockContext(ctx, pollInterval); err != nil {
		return fmt.Errorf("wait for the process that holds %s: %w", gate.Path(), err)
	}
	defer gate.Close()
	return step(ctx)
}

// poll asks done until it says yes, fails or runs out of time.
func poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !jobs.Sleep(ctx, pollInterval) {
			return ctx.Err()
		}
	}
}
