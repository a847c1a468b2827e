package search

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"countersign/internal/audit/records"
	"countersign/internal/rules/masking"
	"countersign/models"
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

	masking map[string]*masking.RunValues // by run, what the calls that were indexed hide, folded as entries are
	quoting []string                      // the records that hold values of calls that were erased
	// outdated are the runs whose operations' entries hold a copy of an intent that has been erased, or is now masked otherwise.
	outdated []string
}

// Only a command's last event about a record has a seal. Retries, usage and what a server exposes change nothing that is indexed.
const touchedSQL = `SELECT CASE operation_id WHEN '' THEN run_id ELSE operation_id END, previous_seq = 0,
	kind = 'erased' AND operation_id = '' FROM events WHERE workspace = $1 AND seq > $2 AND seq <= $3 AND run_id <> ''
	AND (previous_seq = 0 OR seal IS NOT NULL
	AND kind NOT IN ('replayed', 'duplicate', 'usage', 'used', 'use_answered', 'input_asked', 'input_given')) ORDER BY seq`

func indexEvents(ctx context.Context, tx pgx.Tx, workspace string, done, head int64) (reached int64, err error) {
	reached = min(head, done+eventsPerStep)
	if reached <= done {
		return done, nil
	}
	b := &batch{ctx: ctx, tx: tx, workspace: workspace, positions: map[string]int64{}, tallies: tallies{}}
	b.masking = map[string]*masking.RunValues{}
	b.count, err = entryCount(ctx, tx, workspace)
	if err != nil {
		return done, err
	}
	if err := b.readEvents(done, reached); err != nil {
		return done, err
	}
	if err := b.index(b.touched); err != nil {
		return done, err
	}
	if err := b.indexAffected(); err != nil {
		return done, err
	}
	if err := b.tallies.store(ctx, tx, workspace); err != nil {
		return done, err
	}
	return reached, b.sliceBlocks()
}

func (b *batch) index(ids []string) error {
	for len(ids) > 0 {
		entries, read, err := b.build(ids[:min(len(ids), recordsPerWrite)])
		if err == nil {
			err = b.write(entries)
		}
		if err != nil {
			return err
		}
		ids = ids[read:]
	}
	return nil
}

// indexAffected makes again the entries that no event was about. A call's masked values may stand in its run's texts and other
// calls, and each operation carries a copy of its run's intent.
func (b *batch) indexAffected() error {
	b.positions = nil // all have their entries by now
	quoting, err := b.findQuoting()
	if err != nil {
		return err
	}
	affected := slices.AppendSeq(quoting, maps.Keys(b.masking))
	slices.Sort(affected)
	if err := b.index(slices.Compact(affected)); err != nil || b.outdated == nil {
		return err
	}
	ids, err := records.Column[string](b.ctx, b.tx, `SELECT o.id FROM unnest($2::text[]) k(id), LATERAL (
		SELECT id FROM operations WHERE workspace = $1 AND run_id = k.id AND run_id <> '' AND salt IS NOT NULL OFFSET 0) o`,
		b.workspace, slices.Compact(slices.Sorted(slices.Values(b.outdated))))
	if err != nil {
		return err
	}
	return b.index(ids)
}

func (b *batch) readEvents(after, through int64) error {
	var id string
	var isNew, erasesRun bool
	seen := map[string]bool{}
	return records.Each(b.ctx, b.tx, touchedSQL, []any{b.workspace, after, through}, []any{&id, &isNew, &erasesRun}, func() error {
		if isNew {
			b.positions[id] = b.count + int64(len(b.positions))
		} else if erasesRun {
			b.outdated = append(b.outdated, id)
		}
		if !seen[id] {
			seen[id] = true
			b.touched = append(b.touched, id)
		}
		return nil
	})
}

var entryColumns = []string{"workspace", "position", "at", "stale", "id", "run_id", "counted", "tags", "words"}

func (b *batch) write(entries []*entry) error {
	var added [][]any
	var changed []*entry
	for _, e := range entries {
		if position, isNew := b.positions[e.id]; isNew {
			added = append(added, []any{b.workspace, position, e.at, false, e.id, e.runID, strings.Join(e.counted, "\n"), e.tags, e.words})
			b.tallies.add(e.at, e.counted, +1)
		} else {
			changed = append(changed, e)
		}
	}
	_, err := b.tx.CopyFrom(b.ctx, pgx.Identifier{"search_entries"}, entryColumns, pgx.CopyFromRows(added))
	if err != nil || changed == nil {
		return err
	}
	return b.update(changed)
}

const updateSQL = `UPDATE search_entries e SET counted = k.counted, tags = k.tags, words = k.words, stale = e.position < $2
	FROM unnest($3::text[], $4::text[], $5::text[], $6::text[]) k(id, counted, tags, words),
		LATERAL (SELECT ctid, counted, tags, words FROM search_entries WHERE workspace = $1 AND id = k.id AND id <> '' LIMIT 1) old
	WHERE e.ctid = old.ctid AND (old.counted, old.tags, old.words) <> (k.counted, k.tags, k.words)
	RETURNING e.at, old.counted, k.counted, k.id,
		starts_with(k.id, 'run_') AND substring(old.tags FROM $7::text) IS DISTINCT FROM substring(k.tags FROM $7::text)`

const masksPattern = `\n` + masksTag + `\d+`

func (b *batch) update(entries []*entry) error {
	var ids, counted, tags, words []string
	for _, e := range entries {
		ids = append(ids, e.id)
		counted = append(counted, strings.Join(e.counted, "\n"))
		tags = append(tags, string(e.tags))
		words = append(words, string(e.words))
	}
	var at time.Time
	var before, after, id string
	var remasked bool
	sliced := b.count / blockSize * blockSize
	args := []any{b.workspace, sliced, ids, counted, tags, words, masksPattern}
	return records.Each(b.ctx, b.tx, updateSQL, args, []any{&at, &before, &after, &id, &remasked}, func() error {
		if remasked {
			b.outdated = append(b.outdated, id)
		}
		b.tallies.add(at, strings.Split(before, "\n"), -1)
		b.tallies.add(at, strings.Split(after, "\n"), +1)
		return nil
	})
}

// maxRemasked is how far back in its run a call's masked values are taken out of the entries that were made before it.
const maxRemasked = 2000

// noteHidden keeps what an operation hides, which the earlier entries of its run may still show.
func (b *batch) noteHidden(op *models.Operation) {
	if !op.HidesValues() {
		return
	}
	if b.masking[op.RunID] == nil {
		b.masking[op.RunID] = &masking.RunValues{}
	}
	if op.ErasedValues != nil {
		b.quoting = append(b.quoting, op.ErasedValues.QuotedBy...)
	} else if len(op.Mask) > 0 {
		b.masking[op.RunID].Add(op.Masking(), appendFolded(nil, string(op.Arguments)))
	}
}

const latestEntriesSQL = `SELECT o.id, e.words FROM (
		SELECT id FROM operations WHERE workspace = $1 AND run_id = $2 AND run_id <> '' ORDER BY id DESC LIMIT $3) o,
	LATERAL (SELECT words FROM search_entries WHERE workspace = $1 AND id = o.id AND id <> '' LIMIT 1) e`

// findQuoting names the operations whose entries show a value that a later call of their run has masked.
func (b *batch) findQuoting() (ids []string, err error) {
	var id, words string
	for runID, values := range b.masking {
		if values.Shape() == (masking.Shape{}) {
			continue
		}
		err := records.Each(b.ctx, b.tx, latestEntriesSQL, []any{b.workspace, runID, maxRemasked}, []any{&id, &words}, func() error {
			if values.RemoveDistinct(words) != words {
				ids = append(ids, id)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return append(ids, b.quoting...), nil
}
