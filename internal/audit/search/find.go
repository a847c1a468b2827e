package search

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"countersign/internal/audit/records"
	"countersign/models"
)

// maxChecked bounds the entries read for one page. A search that the slices cannot narrow goes on in the next.
const maxChecked = 100_000

// Request asks for one page.
type Request struct {
	Reader models.Reader
	Query  Query
	// Runs asks for the runs that match or have an operation that does.
	Runs   bool
	Cursor int64 // the Next of the page before, or 0
	Limit  int
}

// Page is the ids of some matches, newest first.
type Page struct {
	IDs  []string
	Next int64 // 0 if there are no more
	// Unfinished means that the page is short only because enough work had been done for one.
	Unfinished bool
	// Behind means that the latest records are still being indexed.
	Behind bool
	// Checked is how many entries were read.
	Checked int

	positions []int64
}

// CursorAt is where a page that starts with one of this page's ids would.
func (p *Page) CursorAt(id string) int64 { return p.positions[slices.Index(p.IDs, id)] + 1 }

// Find searches among what the reader may read.
func (ix *Index) Find(ctx context.Context, r Request) (page Page, err error) {
	page.Behind, err = ix.freshen(ctx, r.Reader.Workspace)
	if err != nil {
		return page, err
	}
	s := ix.newScan(ctx, r.Reader, r.Query, operationTag)
	distinct := func(hits []hit) ([]hit, error) { return hits, nil }
	if r.Runs {
		s = ix.newScan(ctx, r.Reader, r.Query)
		distinct = s.newRuns(r.Cursor)
	}
	err = s.run(r.Cursor, func(hits []hit) error {
		hits, err := distinct(hits)
		if err != nil {
			return err
		}
		return page.add(hits, r.Limit, s)
	})
	page.Checked = s.checked
	return page, err
}

func (p *Page) add(hits []hit, limit int, s *scan) error {
	for _, h := range hits {
		if len(p.IDs) == limit {
			p.Next = h.position + 1
			return errEnough
		}
		p.IDs = append(p.IDs, h.id)
		p.positions = append(p.positions, h.position)
	}
	if s.checked >= maxChecked && s.reached > 0 {
		p.Next, p.Unfinished = s.reached, true
		return errEnough
	}
	return nil
}

// newRuns turns each run's newest match into the run, and drops the rest. A run with a match at or above the cursor
// was on an earlier page.
func (s *scan) newRuns(cursor int64) func([]hit) ([]hit, error) {
	seen := map[string]bool{}
	return func(hits []hit) (runs []hit, err error) {
		var ids []string
		for _, h := range hits {
			if !seen[h.runID] {
				seen[h.runID] = true
				ids = append(ids, h.runID)
				runs = append(runs, hit{position: h.position, id: h.runID})
			}
		}
		if cursor == 0 || ids == nil {
			return runs, nil
		}
		conditions, args := where(s.clauses, s.workspace, ids, cursor)
		listed, err := records.Column[string](s.ctx, s.db, `SELECT k.id FROM unnest($2::text[]) k(id), LATERAL (
			SELECT FROM (SELECT id FROM operations WHERE workspace = $1 AND run_id = k.id AND run_id <> '' ORDER BY id DESC OFFSET 0) o,
			LATERAL (SELECT FROM search_entries WHERE workspace = $1 AND id = o.id AND id <> ''
				AND position + 0 >= $3`+conditions+` LIMIT 1) e
			LIMIT 1) earlier`, append([]any{pgx.QueryExecModeExec}, args...)...)
		return slices.DeleteFunc(runs, func(h hit) bool { return slices.Contains(listed, h.id) }), err
	}
}

// EachOperation visits the ids of all the operations that match, newest first, some at a time.
func (ix *Index) EachOperation(ctx context.Context, reader models.Reader, q Query, visit func(ids []string) error) error {
	if err := ix.CatchUp(ctx, reader.Workspace); err != nil {
		return err
	}
	return ix.newScan(ctx, reader, q, operationTag).run(0, func(hits []hit) error {
		if len(hits) == 0 {
			return nil
		}
		return visit(idsOf(hits))
	})
}

func idsOf(hits []hit) []string {
	ids := make([]string, len(hits))
	for i, h := range hits {
		ids[i] = h.id
	}
	return ids
}
