package search

import (
	"maps"
	"slices"
	"strings"

	"countersign/internal/audit/records"
	"countersign/models"
)

// build makes the entries for as many of the first ids as fit in memory, and says how many that was.
func (b *batch) build(ids []string) (entries []*entry, read int, err error) {
	ids, err = b.withinRunBytes(ids)
	if err != nil {
		return nil, 0, err
	}
	ops, read, err := b.readOperations(ids)
	if err != nil {
		return nil, 0, err
	}
	entries, err = b.runEntries(slices.DeleteFunc(slices.Clone(ids[:read]), func(id string) bool { return !isRun(id) }))
	if err != nil {
		return nil, 0, err
	}
	intents, err := b.intents(ops)
	if err != nil {
		return nil, 0, err
	}
	reviews, err := b.reviews(ops)
	if err != nil {
		return nil, 0, err
	}
	slices.SortStableFunc(ops, func(a, b *models.Operation) int { return strings.Compare(a.RunID, b.RunID) })
	runOf := func(op *models.Operation) string { return op.RunID }
	err = records.WithRunValues(b.ctx, b.tx, b.workspace, ops, runOf, func(ops []*models.Operation, runs records.RunValues) error {
		for _, op := range ops {
			entries = append(entries, operationEntry(op, intents[op.RunID], runs[op.RunID], reviews[op.ID]))
			b.noteHidden(op)
		}
		return nil
	})
	return entries, read, err
}

func isRun(id string) bool { return strings.HasPrefix(id, "run_") }

// The server stops at the row that passes the bound, so no more than that is ever sent.
var operationsWithinSQL = `SELECT ` + records.OperationColumns + ` FROM (
	SELECT o.*, sum(coalesce(octet_length(o.arguments), 0) + coalesce(octet_length(o.summary), 0))
		OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS earlier` + records.ByID("operations", "o") + `
	) o WHERE coalesce(earlier, 0) <= $3`

func (b *batch) readOperations(ids []string) (ops []*models.Operation, read int, err error) {
	var scanned models.Operation
	size := 0
	args := []any{b.workspace, ids, bytesPerWrite}
	err = records.Each(b.ctx, b.tx, operationsWithinSQL, args, records.OperationFields(&scanned), func() error {
		op := new(scanned)
		_ = op.Decode() // an altered record is for verify to report, and must not stop the index
		ops = append(ops, op)
		size += len(op.Arguments) + len(op.SummaryJSON)
		return nil
	})
	if size > bytesPerWrite {
		return ops, slices.Index(ids, scanned.ID) + 1, err
	}
	return ops, len(ids), err
}

func (b *batch) intents(ops []*models.Operation) (map[string][]byte, error) {
	intents := map[string][]byte{}
	for _, op := range ops {
		intents[op.RunID] = nil
	}
	var id string
	var intent []byte
	return intents, records.Each(b.ctx, b.tx, "SELECT r.id, r.intent"+records.ByID("runs", "r"),
		[]any{b.workspace, slices.Collect(maps.Keys(intents))}, []any{&id, &intent}, func() error {
			intents[id] = intent
			return nil
		})
}

// reviews reads the events that people wrote. An allowed call has none, and costs no query.
func (b *batch) reviews(ops []*models.Operation) (map[string][]*models.Event, error) {
	var latest []int64
	for _, op := range ops {
		if op.Digest != "" || op.ApprovalsNeeded > 0 || op.EndedBy != "" {
			latest = append(latest, op.LastSeq)
		}
	}
	reviews := map[string][]*models.Event{}
	return reviews, b.chains(latest, ByPerson, func(event *models.Event) {
		event.PayloadJSON, event.Payload = nil, models.EventPayload{Note: event.Payload.Note}
		reviews[event.OperationID] = append(reviews[event.OperationID], event)
	})
}

func (b *batch) chains(latest []int64, condition string, visit func(*models.Event)) error {
	if len(latest) == 0 {
		return nil
	}
	var scanned models.Event
	return records.Each(b.ctx, b.tx, "SELECT "+records.EventColumns+" FROM "+records.Chains+" e WHERE "+condition+" ORDER BY e.seq",
		[]any{b.workspace, latest}, records.EventFields(&scanned), func() error {
			event := new(scanned)
			_ = event.Decode() // as for operations
			visit(event)
			return nil
		})
}

func (b *batch) runEntries(ids []string) (entries []*entry, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	texts, err := b.runTexts(ids)
	if err != nil {
		return nil, err
	}
	err = records.WithValuesOfRuns(b.ctx, b.tx, b.workspace, ids, func(ids []string, values records.RunValues) error {
		var scanned models.Run
		sql := "SELECT " + records.RunColumns + records.ByID("runs", "r")
		return records.Each(b.ctx, b.tx, sql, []any{b.workspace, ids}, records.RunFields(&scanned), func() error {
			run := scanned
			_ = run.Decode() // as for operations
			entries = append(entries, runEntry(&run, texts[run.ID], values[run.ID]))
			return nil
		})
	})
	return entries, err
}

// These bound how far back a run's own events are read each time that it changes.
const (
	maxRunEvents     = 200
	maxRunEventBytes = 8 << 20
)

const runEventsSQL = `SELECT k.id, e.payload FROM unnest($2::text[]) k(id), LATERAL (
	SELECT payload, sum(octet_length(payload)) OVER (ORDER BY seq DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS later
	FROM events WHERE workspace = $1 AND run_id = k.id AND operation_id = '' AND payload IS NOT NULL
	AND kind IN ('run_opened', 'intent_revised', 'preflight', 'use_denied', 'run_ended') ORDER BY seq DESC LIMIT $3) e
	WHERE coalesce(later, 0) <= $4`

// A note with a lifetime lapses without an event, so it is left out rather than outlived by its entry.
const runNotesSQL = `SELECT r.id, n.text, n.source FROM unnest($2::text[]) k(id),
	LATERAL (SELECT * FROM runs WHERE workspace = $1 AND id = k.id LIMIT 1) r,
	LATERAL (SELECT * FROM notes WHERE workspace = $1 AND agent = r.agent
	AND member = r.member AND run_id = r.id AND expires_at IS NULL OFFSET 0) n`

const runSizesSQL = `SELECT id, sum(size) FROM (
	SELECT id, octet_length(payload) AS size FROM (` + runEventsSQL + `) events
	UNION ALL SELECT id, octet_length(text) + octet_length(source) FROM (` + runNotesSQL + `) notes) texts GROUP BY id`

// withinRunBytes ends a list of records with the run whose texts pass the bound.
func (b *batch) withinRunBytes(ids []string) ([]string, error) {
	runs := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !isRun(id) })
	if len(runs) < 2 {
		return ids, nil
	}
	var id string
	var size, total int64
	sizes := map[string]int64{}
	args := []any{b.workspace, runs, maxRunEvents, maxRunEventBytes}
	err := records.Each(b.ctx, b.tx, runSizesSQL, args, []any{&id, &size}, func() error {
		sizes[id] = size
		return nil
	})
	for i, id := range ids {
		total += sizes[id]
		if total > bytesPerWrite {
			return ids[:i+1], err
		}
	}
	return ids, err
}

func (b *batch) runTexts(ids []string) (map[string][]string, error) {
	texts := map[string][]string{}
	var event models.Event
	args := []any{b.workspace, ids, maxRunEvents, maxRunEventBytes}
	err := records.Each(b.ctx, b.tx, runEventsSQL, args, []any{&event.RunID, &event.PayloadJSON}, func() error {
		event.Payload = models.EventPayload{}
		_ = event.Decode() // as for operations
		texts[event.RunID] = append(append(texts[event.RunID], event.Payload.Intent, event.Payload.Note), event.Payload.Reasons...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	var id string
	var text, source []byte
	return texts, records.Each(b.ctx, b.tx, runNotesSQL, []any{b.workspace, ids}, []any{&id, &text, &source}, func() error {
		texts[id] = append(texts[id], string(text), string(source))
		return nil
	})
}
