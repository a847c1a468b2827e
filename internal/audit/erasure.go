package audit

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"countersign/internal/api"
	"countersign/internal/audit/erase"
	"countersign/internal/audit/search"
	"countersign/internal/authority"
	"countersign/internal/rules/policy"
	"countersign/models"
)

// ByRetention is the purpose of an erasure that nobody asked for.
const ByRetention = "retention"

// Erasure says what to erase: each record whose payload holds the search's words whole, and that meets its filters.
type Erasure struct {
	Query search.Query
	// Reason is kept in the log for ever.
	Reason string
	DryRun bool
	// Report, if set, hears of each record that matches, erased or left, and of each near miss.
	Report func(erase.Finding)
}

// Erase removes payloads for good, and counts the records. What is open or sealed is left.
func (s *Service) Erase(ctx context.Context, access *authority.Access, order Erasure) (erased int64, _ error) {
	if err := mustOwn(access, "erase"); err != nil {
		return 0, err
	}
	criteria, err := erase.ReadCriteria(order.Query)
	switch {
	case err != nil:
		return 0, api.Refuse(api.Invalid, "invalid_query", "%v", err)
	case utf8.RuneCountInString(order.Reason) > api.MaxNote || !utf8.ValidString(order.Reason):
		return 0, api.Refuse(api.Invalid, "invalid_text", "the reason must be UTF-8 text of at most %d characters", api.MaxNote)
	case criteria.Sought(order.Reason):
		return 0, api.Refuse(api.Invalid, "invalid_text", "the reason holds what is to be erased, and the log would keep it for ever")
	}
	if order.Report == nil {
		order.Report = func(erase.Finding) {}
	}
	eraser := s.eraser(access, access.Author())
	eraser.DryRun = order.DryRun
	err = eraser.EraseMatching(ctx, criteria, order.Report)
	if order.DryRun {
		return eraser.Erased, err
	}
	// What was erased before an interruption is still accounted for.
	detail := models.EventDetail{Purpose: "request", Subject: outline(order.Query, access.Policy)}
	return eraser.Erased, errors.Join(err, s.finishErasure(context.WithoutCancel(ctx), eraser, detail, order.Reason))
}

// outline is a search as the log keeps it. It also leaves out the names that an agent may have made up: arguments' keys,
// and tools that have no entry.
func outline(q search.Query, p *policy.Policy) string {
	q.Terms = slices.Clone(q.Terms)
	for i, term := range q.Terms {
		switch {
		case strings.HasPrefix(term.Field, "args."):
			q.Terms[i].Field = "args.…"
		case term.Field == "tool" && !namesTool(p, term.Value):
			q.Terms[i].Value = "…"
		}
	}
	return q.Outline()
}

func namesTool(p *policy.Policy, name string) bool {
	return p.Names(name) || slices.ContainsFunc(p.Servers, func(server *policy.Server) bool {
		return name == server.Name+".*" || p.Names(server.Name+"."+name)
	})
}

func (s *Service) eraser(access *authority.Access, author string) *erase.Eraser {
	return &erase.Eraser{Authority: s.authority, Pool: s.db.Pool, Policy: access.Policy, Author: author}
}

// finishErasure sums an erasure up in the activity log, and clears what was derived from the payloads. Only the
// index's follower changes the index, in the log's order, so no entry that was made from an older read survives.
func (s *Service) finishErasure(ctx context.Context, eraser *erase.Eraser, detail models.EventDetail, reason string) error {
	workspace := eraser.Policy.Workspace
	detail.Count = eraser.Erased
	if detail.Count == 0 {
		return eraser.ClearRemnants(ctx)
	}
	event := models.Event{Kind: models.EventErased, Author: eraser.Author, Detail: detail, Payload: models.EventPayload{Note: reason}}
	err := errors.Join(s.authority.Record(ctx, workspace, event), eraser.ClearRemnants(ctx), s.Index.CatchUp(ctx, workspace))
	for more := true; more && err == nil; {
		more, err = s.Index.Tidy(ctx, workspace)
	}
	return err
}
