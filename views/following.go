package views

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"countersign/internal/rules/arguments"
	"countersign/models"
)

// Following is what an open page keeps up with: the pauses that bear on it, and the calls that it shows.
type Following struct {
	Calls []*models.Operation
	Agent string // that of an agent's own page
	// Address shows the page again. Without one, Resume leads to the inbox.
	Address string
	// Outcomes lets the page be read again and replaced, as long as that brings no button that approves.
	Outcomes bool
}

// pauses are those that hold the page's agents or, if it is about none, all.
func (f Following) pauses(ctx context.Context) []*models.Pause {
	return slices.DeleteFunc(slices.Clone(accessOf(ctx).Pauses), func(pause *models.Pause) bool { return !f.heldBy(pause) })
}

func (f Following) heldBy(pause *models.Pause) bool {
	if pause.Agent == "" || f.Agent == "" && len(f.Calls) == 0 {
		return true
	}
	return pause.Agent == f.Agent || slices.ContainsFunc(f.Calls, func(op *models.Operation) bool { return op.Agent == pause.Agent })
}

// source is where the page's script reads the same things as they are now.
func (f Following) source(ctx context.Context) string {
	query := url.Values{"agent": {f.Agent}, "back": {f.Address}}
	for _, op := range f.Calls {
		query.Add("call", op.ID)
	}
	return at(ctx, "/following?"+query.Encode())
}

func pausesRevision(pauses []*models.Pause) (revision string) {
	for _, pause := range pauses {
		revision += fmt.Sprint(pause.Agent, "@", pause.PausedAt.UnixMicro(), " ")
	}
	return revision
}

// offer changes when a button that approves the call would no longer do what the page says.
func offer(ctx context.Context, op *models.Operation) string {
	return fmt.Sprint(op.State, " ", op.Digest, " ", op.ApprovalsNeeded, " ", accessOf(ctx).Can(op).Approve)
}

// revision also changes with the votes, and with whatever else a page says of where the call stands.
func revision(ctx context.Context, op *models.Operation) string {
	standing := fmt.Append(nil, offer(ctx, op), len(op.Votes), op.Grantors, op.ReasonCodes, op.Attempts, op.ReopenedBy)
	return arguments.Sum(standing).String()
}
