package views

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"countersign/internal/api"
	"countersign/internal/ops/quotas"
	"countersign/models"
)

// Inbox lists what needs a person now.
type Inbox struct {
	Filter InboxFilter
	Lists  []InboxList
	Tools  []string // to filter by

	NeverConnected bool
	ChangedTools   int64
	FailedNotices  int64
	Overload       *quotas.Overload
	Corrections    []*models.Event
}

// InboxFilter is the inbox's query.
type InboxFilter struct {
	models.Inbox
	Only  api.State // page through this list alone
	After string
}

// InboxList is a page of the operations in one state.
type InboxList struct {
	State      api.State
	Total      int64
	Operations []*models.Operation
	More       bool
}

var inboxTitles = map[api.State]string{
	api.Unknown:  "Unknown outcomes",
	api.Blocked:  "Waiting for a decision",
	api.Prepared: "Approved, not yet sent",
}

// Title leads with how many calls need a person, for the browser's tab.
func (i Inbox) Title() string {
	var total int64
	for _, list := range i.Lists {
		if list.State != api.Prepared {
			total += list.Total
		}
	}
	if total == 0 {
		return "Inbox"
	}
	return "(" + humanize.Comma(total) + ") Inbox"
}

func (i Inbox) empty() bool { return !i.has(func(*models.Operation) bool { return true }) }

func (i Inbox) selectable(ctx context.Context) bool {
	return i.has(func(op *models.Operation) bool { return selectable(ctx, op) })
}

func (i Inbox) has(wanted func(*models.Operation) bool) bool {
	return slices.ContainsFunc(i.Lists, func(list InboxList) bool { return slices.ContainsFunc(list.Operations, wanted) })
}

func selectable(ctx context.Context, op *models.Operation) bool {
	return op.State == api.Blocked && accessOf(ctx).Can(op).Deny
}

func (f InboxFilter) narrowed() bool { return f.Mine || f.Agent != "" || f.Tool != "" || f.Only != "" }

func (f InboxFilter) path(ctx context.Context, only api.State, after string) string {
	return withQuery(at(ctx, ""), map[string]string{
		"agent": f.Agent, "tool": f.Tool, "state": string(only), "after": after,
		"mine": onlyIf(f.Mine, "1"), "group": onlyIf(f.ByRun, "run"),
	})
}

func (l InboxList) next(ctx context.Context, f InboxFilter) PageLink {
	if !l.More {
		return PageLink{}
	}
	return PageLink{"Later calls", f.path(ctx, l.State, l.Operations[len(l.Operations)-1].ID)}
}

func (l InboxList) first(ctx context.Context, f InboxFilter) PageLink {
	return LinkIf(f.Only != "", "Back to the start", f.path(ctx, "", ""))
}

func agentNames(ctx context.Context) (names []string) {
	for _, agent := range accessOf(ctx).Policy.Agents {
		names = append(names, agent.Name)
	}
	return names
}

func voteTally(op *models.Operation) string {
	return fmt.Sprintf("%d of %s", len(op.Votes), count(op.ApprovalsNeeded, "approval"))
}
