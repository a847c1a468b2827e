package search

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"countersign/internal/audit/records"
	"countersign/internal/rules/findings"
	"countersign/models"
)

const (
	// maxCheckedEarlier bounds the entries that are read for one question about a call's past.
	maxCheckedEarlier = 2 * blockSize
)

// endedBefore follows a list of what to select from the entries e with the ids $2, of the calls that had ended by $3.
const endedBefore = ` FROM unnest($2::text[]) k(id),
	LATERAL (SELECT ended_at FROM operations WHERE workspace = $1 AND id = k.id AND ended_at <= $3 LIMIT 1) o,
	LATERAL (SELECT tags FROM search_entries WHERE workspace = $1 AND id = k.id AND id <> '' LIMIT 1) e`

// Earlier is the history of one call: what had been confirmed when it was proposed, as far as a reader may read it.
// It reads the index, so it knows nothing that is masked or erased. What it cannot find out, it does not claim.
type Earlier struct {
	ctx    context.Context
	index  *Index
	reader models.Reader
	op     *models.Operation

	position func() int64 // of the call's own entry, or -1
	latest   func() [][]findings.Value
}

// Before makes no query until it is asked something.
func (ix *Index) Before(ctx context.Context, reader models.Reader, op *models.Operation) *Earlier {
	e := &Earlier{ctx: ctx, index: ix, reader: reader, op: op}
	e.position = sync.OnceValue(func() int64 { return e.locate(true) })
	e.latest = sync.OnceValue(e.readLatest)
	return e
}

// Partial implements findings.History.
func (e *Earlier) Partial() bool { return !e.reader.All }

// Latest implements findings.History.
func (e *Earlier) Latest() [][]findings.Value { return e.latest() }

func (e *Earlier) failed(err error) bool {
	if err != nil && e.ctx.Err() == nil {
		slog.WarnContext(e.ctx, "a call's history could not be read", "operation", e.op.ID, "error", err)
	}
	return err != nil
}

func (e *Earlier) locate(catchUp bool) (position int64) {
	const byID = "SELECT position FROM search_entries WHERE workspace = $1 AND id = $2 AND id <> ''"
	err := e.index.pool.QueryRow(e.ctx, byID, e.op.Workspace, e.op.ID).Scan(&position)
	switch missing := errors.Is(err, pgx.ErrNoRows); {
	case missing && catchUp && e.caughtUp():
		return e.locate(false)
	case missing || e.failed(err):
		return -1
	}
	return position
}

// caughtUp does not keep a page waiting for an index that is far behind.
func (e *Earlier) caughtUp() bool {
	done, head, err := e.index.follower(e.op.Workspace, false).Position(e.ctx)
	if e.failed(err) || head-done > eventsPerStep {
		return false
	}
	behind, err := e.index.freshen(e.ctx, e.op.Workspace)
	return !e.failed(err) && !behind
}

// confirmed visits the ids of the confirmed calls before this one that meet some clauses, newest first, while visit wants more.
// It reports whether it reached the first of them.
func (e *Earlier) confirmed(clauses []clause, visit func(ids []string) (more bool, err error)) (all bool) {
	if e.position() <= 0 {
		return e.position() == 0
	}
	all = true
	s := e.index.newScan(e.ctx, e.reader, Query{clauses: append(clauses, hasTag("state:confirmed"))})
	s.size = maxCheck // what is asked here is seldom among the first few
	err := s.run(e.position(), func(hits []hit) (err error) {
		if len(hits) > 0 {
			all, err = visit(idsOf(hits))
		}
		if all = all && s.checked < maxCheckedEarlier; err == nil && !all {
			return errEnough
		}
		return err
	})
	return !e.failed(err) && all
}

// Lacks implements findings.History. Reads do not count, since an agent could make one to have a recipient seem known.
func (e *Earlier) Lacks(spellings []string) bool {
	var has clause
	for _, spelling := range spellings {
		text := strings.TrimSpace(fold(spelling))
		if len(text) < 3 {
			return false
		}
		one := word{text, true}.clause()
		has = clause{has.sql + one.sql + " OR ", append(has.args, one.args...), append(has.anyOf, one.anyOf...)}
	}
	has.sql = "(" + has.sql + "false)"
	if e.position() < 0 {
		return false
	}
	// If the index cannot see it in this call, as when it is masked there, it could not in an earlier one.
	conditions, args := where([]clause{has}, e.op.Workspace, e.position())
	own, err := records.Column[bool](
		e.ctx,
		e.index.pool,
		"SELECT true FROM search_entries WHERE workspace = $1 AND position = $2"+conditions,
		args...)
	if e.failed(err) || len(own) == 0 {
		return false
	}
	return e.confirmed([]clause{has, hasTag("action:read").negated()}, func(ids []string) (bool, error) {
		found, err := records.Column[bool](e.ctx, e.index.pool, "SELECT true"+endedBefore+" LIMIT 1", e.op.Workspace, ids, e.op.CreatedAt)
		return len(found) == 0, err
	})
}
