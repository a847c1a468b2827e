package search

import (
	"context"

	"github.com/jackc/pgx/v5"

	"countersign/internal/audit/records"
)

// recordsPerWrite and bytesPerWrite bound the records that are in memory at once.
const (
	recordsPerWrite = 400
	bytesPerWrite   = 4 << 20
)

// batch brings the entries of the records that some events are about up to date, each once.
type batch struct {
	ctx       context.Context
	tx        pgx.Tx
	workspace string

	count     int64            // of entries before the batch
	positions map[string]int64 // of the records that are new
	touched   []string
	tallies   tallies
}

// Only a command's last event about a record has a seal. Retries, usage and what a server exposes change nothing that is indexed.
const touchedSQL = `SELECT CASE operation_id WHEN '' THEN run_id ELSE operation_id END, previous_seq = 0, kind = 'erased' AND operation_id = ''
	FROM events WHERE workspace = $1 AND seq > $2 AND seq <= $3 AND run_id <> ''
	AND (previous_seq = 0 OR seal IS NOT NULL AND kind NOT IN ('replayed', 'duplicate', 'usage', 'used', 'use_answered', 'input_asked', 'input_given')) ORDER BY seq`

func indexEvents(ctx context.Context, tx pgx.Tx, workspace string, done, head int64) (reached int64, err error) {
	if reached = min(head, done+eventsPerStep); reached <= done {
		return done, nil
	}
	b := &batch{ctx: ctx, tx: tx, workspace: workspace, positions: map[string]int64{}, tallies: tallies{}}
	if b.count, err = entryCount(ctx, tx, workspace); err != nil {
		return done, err
	}
	if err := b.readEvents(done, reached); err != nil {
		return done, err
	}
	for rest := b.touched; len(rest) > 0; {
		entries, read, err := b.build(rest[:min(len(rest), recordsPerWrite)])
		if err == nil {
			err = b.write(entries)
		}
		if err != nil {
			return done, err
		}
		rest = rest[read:]
	}
	if err := b.tallies.store(ctx, tx, workspace); err != nil {
		return done, err
	}
	return reached, b.sliceBlocks()
}

func (b *batch) readEvents(after, through int64) error {
	var id string
	var isNew, erasesRun bool
	var erasedRuns []string
	seen := map[string]bool{}
	touch := func() {
		if !seen[id] {
			seen[id], b.touched = true, append(b.touched, id)
		}
	}
	err := records.Each(b.ctx, b.tx, touchedSQL, []any{b.workspace, after, through}, []any{&id, &isNew, &erasesRun}, func() error {
		if isNew {
			b.positions[id] = b.count + int64(len(b.positions))
		} else if erasesRun {
			erasedRuns = append(erasedRuns, id)
		}
		touch()
		return nil
	})
	if err != nil || erasedRuns == nil {
		return err
	}
	// The operations that outlive their run's intent carry a copy of it.
	return records.Each(b.ctx, b.tx, `SELECT o.id FROM unnest($2::text[]) k(id), LATERAL (
		SELECT id FROM operations WHERE workspace = $1 AND run_id = k.id AND run_id <> '' AND salt IS NOT NULL OFFSET 0) o`,
		[]any{b.workspace, erasedRuns}, []any{&id}, func() error {
			touch()
			return nil
		})
}
