package bundle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"countersign/internal/audit/records"
	"countersign/internal/audit/verify"
	"countersign/internal/rules/masking"
	workspacefile "countersign/internal/rules/policy"
	"countersign/models"
)

// pageSize bounds the ids and events that are in memory at once.
const pageSize = 200

// walk reads a run's items from a snapshot, in the order of the bundle, with their secrets masked.
type walk struct {
	ctx              context.Context
	tx               pgx.Tx
	workspace, runID string
	emit             func(item) error

	versions map[int]bool
	values   *masking.RunValues
}

func (w *walk) run() error {
	w.versions = map[int]bool{}
	var stored *models.Run
	err := records.Runs(w.ctx, w.tx, w.workspace, []string{w.runID}, func(r *models.Run) error {
		stored = r
		return verify.RunPayloads(r) // once masked, they can no longer be checked
	})
	if err == nil && stored == nil {
		return models.ErrNotFound
	} else if err != nil {
		return err
	}
	if err := w.emitRun(stored); err != nil {
		return err
	}
	if err := w.operations(); err != nil {
		return err
	}
	for _, version := range slices.Sorted(maps.Keys(w.versions)) {
		if err := w.policy(version); err != nil {
			return err
		}
	}
	return nil
}

// emitRun emits the run itself and its own events.
func (w *walk) emitRun(run *models.Run) (err error) {
	w.values, err = records.ValuesOfRun(w.ctx, w.tx, w.workspace, w.runID)
	if err != nil {
		return err
	}
	veil := records.VeilOfRun(w.values)
	if masked := veil.Run(run); veil.Hid {
		run = masked
	}
	if err := w.emit(item{Run: runItem(run, veil.Hid)}); err != nil {
		return err
	}
	return w.events(run.LastSeq, veil)
}

// operations also makes sure that none has been deleted, which the run's own seal cannot show.
func (w *walk) operations() error {
	var found, counted int64
	for after := ""; ; {
		const page = "SELECT id FROM operations WHERE workspace = $1 AND run_id = $2 AND run_id <> '' AND id > $3 ORDER BY id LIMIT $4"
		ids, err := records.Column[string](w.ctx, w.tx, page, w.workspace, w.runID, after, pageSize)
		if err != nil {
			return err
		} else if len(ids) == 0 {
			break
		}
		for _, after = range ids {
			if err := w.operation(after); err != nil {
				return err
			}
		}
		found += int64(len(ids))
	}
	err := w.tx.QueryRow(w.ctx, "SELECT coalesce((tally->>'operations')::bigint, 0) FROM runs WHERE workspace = $1 AND id = $2",
		w.workspace, w.runID).Scan(&counted)
	if err == nil && found != counted {
		return verify.Altered("run %s counts %d operations, and has %d", w.runID, counted, found)
	}
	return err
}

func (w *walk) operation(id string) error {
	var op *models.Operation
	err := records.WholeOperations(w.ctx, w.tx, w.workspace, []string{id}, func(stored *models.Operation, _ []byte) error {
		op = stored
		return verify.OperationPayloads(op) // once masked, they can no longer be checked
	})
	if err != nil {
		return err
	}
	veil := records.VeilOf(op, w.values)
	if masked := veil.Operation(op); veil.Hid {
		err = masked.Encode()
		masked.LifecycleJSON, op = op.LifecycleJSON, masked
	}
	if err := cmp.Or(err, w.emit(item{Operation: operationItem(op, veil.Hid)})); err != nil {
		return err
	}
	return w.events(op.LastSeq, veil)
}

// events reads a record's events a page at a time, since emit needs the connection for their proofs.
func (w *walk) events(last int64, veil *records.Veil) error {
	var pages [][]int64
	var seq, size, filled int64
	sql := "SELECT seq, coalesce(octet_length(payload), 0) FROM " + records.Chains + " e ORDER BY seq"
	err := records.Each(w.ctx, w.tx, sql, []any{w.workspace, []int64{last}}, []any{&seq, &size}, func() error {
		if pages == nil || len(pages[len(pages)-1]) == pageSize || filled+size > models.PageBytes {
			pages = append(pages, nil)
			filled = 0
		}
		pages[len(pages)-1] = append(pages[len(pages)-1], seq)
		filled += size
		return nil
	})
	const numbered = "FROM unnest($2::bigint[]) k(seq), LATERAL (SELECT * FROM events WHERE workspace = $1 AND seq = k.seq LIMIT 1) e"
	for _, page := range pages {
		if err == nil {
			err = w.emitEvents(veil, numbered, page)
		}
	}
	return err
}

func (w *walk) emitEvents(veil *records.Veil, from string, args ...any) error {
	var events []*event
	err := records.Events(w.ctx, w.tx, from, append([]any{w.workspace}, args...), func(e *models.Event) error {
		if e.Detail.PolicyVersion > 0 {
			w.versions[e.Detail.PolicyVersion] = true
		}
		masked, err := maskEvent(e, veil)
		events = append(events, masked)
		return err
	})
	for _, e := range events {
		if err == nil {
			err = w.emit(item{Event: e})
		}
	}
	return err
}

func maskEvent(e *models.Event, veil *records.Veil) (*event, error) {
	if _, err := verify.Event(e); err != nil {
		return nil, err
	}
	veil.Hid = false
	masked := models.Event{Payload: veil.Payload(e)}
	if !veil.Hid {
		return eventItem(e, false), nil
	}
	err := masked.Encode()
	e.Salt, e.PayloadJSON = nil, masked.PayloadJSON
	return eventItem(e, true), err
}

const appliedEvent = `FROM events e WHERE workspace = $1 AND run_id = '' AND operation_id = '' AND kind = $2
	AND (detail->>'policy_version')::integer = $3 ORDER BY seq LIMIT 1`

// policy emits a version and the event that applied it.
func (w *walk) policy(version int) error {
	p := &policy{Version: version}
	const sql = "SELECT source, manifests FROM policy_versions WHERE workspace = $1 AND version = $2"
	err := w.tx.QueryRow(w.ctx, sql, w.workspace, version).Scan(&p.Source, &p.Manifests)
	if errors.Is(err, pgx.ErrNoRows) {
		return verify.Altered("policy version %d was deleted", version)
	} else if err != nil {
		return err
	}
	if err := w.maskPolicy(p); err != nil {
		return err
	}
	if err := w.emit(item{Policy: p}); err != nil {
		return err
	}
	return w.emitEvents(records.VeilOfRun(nil), appliedEvent, string(models.EventPolicyApplied), version)
}

// maskPolicy first checks the source against the log, which cannot be done with the masked copy.
func (w *walk) maskPolicy(p *policy) error {
	shown := workspacefile.HideSecrets(p.Source)
	if bytes.Equal(shown, p.Source) {
		return nil
	}
	digest := p.digest()
	p.Source, p.Masked = shown, true
	args := []any{w.workspace, string(models.EventPolicyApplied), p.Version}
	return records.Events(w.ctx, w.tx, appliedEvent, args, func(e *models.Event) error {
		if e.Detail.Digest != digest {
			return verify.Altered("policy version %d was edited", p.Version)
		}
		return nil
	})
}
