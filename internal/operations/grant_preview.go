package operations

import (
	"cmp"
	"context"
	"slices"
	"time"

	"countersign/internal/authority"
	"countersign/internal/rules/arguments"
	"countersign/models"
)

const (
	// grantPreviewDepth is how many of the workspace's latest operations a preview looks through.
	grantPreviewDepth = 20_000
	grantPreviewCalls = 200
	// grantPreviewBytes ends a preview early, once it has read this much of long arguments.
	grantPreviewBytes = 8 << 20
)

// PastCall is an abridged copy of an earlier call of the same actor and tool, and whether a grant would have covered it.
type PastCall struct {
	Operation *models.Operation
	Covered   bool
}

// PreviewGrant shows which recent calls a grant's bounds would have covered, newest first. It stores nothing.
func (s *Service) PreviewGrant(ctx context.Context, access *authority.Access, id string, order GrantOrder) ([]PastCall, error) {
	waiting, err := access.Reader.FindOperation(s.db.Read(ctx), id)
	if err != nil {
		return nil, err
	}
	arguments, err := arguments.Parse(waiting.Arguments)
	if err = cmp.Or(err, permit(access, waiting, access.Can(waiting).Approve)); err != nil {
		return nil, err
	}
	grant, err := draftGrant(access, waiting, arguments, order, time.Now())
	if err != nil {
		return nil, err
	}
	past, err := models.RecentLike(access.Reader.Operations(s.db.Read(ctx)), waiting, grantPreviewDepth, grantPreviewCalls)
	if err != nil {
		return nil, err
	}
	grant.RunID = ""
	return s.tryGrant(ctx, grant, past)
}

// tryGrant reads the arguments that an abridged copy lacks only where they decide, and one call at a time.
func (s *Service) tryGrant(ctx context.Context, grant *models.Grant, abridged []*models.Operation) (calls []PastCall, _ error) {
	read := 0
	for _, op := range abridged {
		if op.Erased || op.Decision != models.Block || !appliesTo(grant, op) || !slices.Contains(op.Grantors, grant.Grantor) {
			calls = append(calls, PastCall{Operation: op})
			continue
		}
		raw := op.Arguments
		if raw == nil && read >= grantPreviewBytes {
			break
		} else if raw == nil {
			whole, err := models.FindOperation(s.db.Read(ctx).Omit("summary", "result"), op.Workspace, op.ID)
			if err != nil {
				return nil, err
			}
			raw, read = whole.Arguments, read+len(whole.Arguments)
		}
		arguments, err := arguments.Parse(raw)
		calls = append(calls, PastCall{op, err == nil && withinBounds(grant, op, arguments)})
	}
	return calls, nil
}
