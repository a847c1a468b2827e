// Package search finds operations and runs by any part of their text.
//
// A follower of the log writes one row of masked, folded text for each record. That row is all that a call costs: there
// is no inverted index to keep up. When 8,192 rows have gathered, they get bit slices: every three bytes of text and
// every filter value hash to a few of 4,096 bitmaps over the block. A search intersects its bitmaps, newest block first,
// and checks what is left against the rows, so words that are common but never meet cost no more than rare ones.
// The unfinished block, and rows that changed after their block was sliced, are simply checked.
package search

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/singleflight"

	"countersign/internal/audit/records"
	"countersign/internal/jobs/cursor"
)

// Job is the index's name among the log's followers.
const Job = "index"

const (
	// eventsPerStep bounds one transaction of the index.
	eventsPerStep = 6000
	// freshenWait is how long a search waits for the index to reach the end of the log, and freshenLimit how long that work goes on.
	freshenWait  = 1500 * time.Millisecond
	freshenLimit = 10 * time.Second
)

// Index searches and maintains the entries of all workspaces.
type Index struct {
	pool       *pgxpool.Pool
	freshening singleflight.Group
	samples    samples
}

func New(pool *pgxpool.Pool) *Index { return &Index{pool: pool} }

func (ix *Index) follower(workspace string, waits bool) cursor.Cursor {
	return cursor.Cursor{Pool: ix.pool, Workspace: workspace, Follower: Job, Waits: waits}
}

// Step indexes one batch of events unless another node is at it, and reports whether more are waiting.
func (ix *Index) Step(ctx context.Context, workspace string) (behind bool, err error) {
	return ix.follower(workspace, false).Step(ctx, func(tx pgx.Tx, done, head int64) (int64, error) {
		return indexEvents(ctx, tx, workspace, done, head)
	})
}

// CatchUp indexes all that was logged before the call.
func (ix *Index) CatchUp(ctx context.Context, workspace string) error {
	done, goal, err := ix.follower(workspace, true).Position(ctx)
	for behind := true; err == nil && behind && done < goal; {
		behind, err = ix.follower(workspace, true).Step(ctx, func(tx pgx.Tx, from, head int64) (_ int64, err error) {
			done, err = indexEvents(ctx, tx, workspace, from, head)
			return done, err
		})
	}
	return err
}

// freshen lets a search see what has just happened, and reports whether the index is still catching up.
// Searches share one connection for it.
func (ix *Index) freshen(ctx context.Context, workspace string) (behind bool, err error) {
	caughtUp := ix.freshening.DoChan(workspace, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), freshenLimit)
		defer cancel()
		return nil, ix.CatchUp(ctx, workspace)
	})
	select {
	case result := <-caughtUp:
		if errors.Is(result.Err, context.DeadlineExceeded) {
			return true, nil
		}
		return false, result.Err
	case <-time.After(freshenWait):
		return true, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// Rebuild throws a workspace's index away and makes it again from the records.
func (ix *Index) Rebuild(ctx context.Context, workspace string) error {
	_, err := ix.follower(workspace, true).Step(ctx, func(tx pgx.Tx, _, _ int64) (_ int64, err error) {
		for _, table := range []string{"search_entries", "search_blocks", "search_slices", "search_counts"} {
			if _, err := tx.Exec(ctx, "DELETE FROM "+table+" WHERE workspace = $1", workspace); err != nil {
				return 0, err
			}
		}
		return 0, nil
	})
	if err != nil {
		return err
	}
	return ix.CatchUp(ctx, workspace)
}

// entryCount is also the next position.
func entryCount(ctx context.Context, db records.DB, workspace string) (count int64, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce((SELECT position + 1 FROM search_entries
		WHERE workspace = $1 ORDER BY position DESC LIMIT 1), 0)`,
		workspace).Scan(&count)
	return count, err
}
