package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"countersign/internal/api"
	"countersign/models"
)

const editor = "editor@example.com"

// Play makes the history, and leaves five calls waiting in the inbox. Follow then plays their agents until each call has
// been decided or ctx ends, telling what each agent hears.
func (d *Demo) Play(ctx context.Context) (follow func(tell func(string)) error, err error) {
	past := errors.Join(d.playRefunds(ctx), d.playNewsroom(ctx))
	waiting := append([]*task{d.playCancellation(ctx), d.playEditedPage(ctx)}, d.playOffice(ctx)...)
	for _, t := range waiting {
		past = errors.Join(past, t.err)
	}
	follow = func(tell func(string)) error {
		var agents errgroup.Group
		for _, t := range waiting {
			agents.Go(func() error { return t.follow(tell) })
		}
		return agents.Wait()
	}
	return follow, past
}

// playCancellation is the main story: the export runs, and the cancellation waits for a grantor.
func (d *Demo) playCancellation(ctx context.Context) *task {
	return d.task(ctx, "billing-assistant", Owner, "Export the last three invoices, then cancel the workspace plan today.").
		call("billing.export_invoices", `{"workspace_id":"ws_284","limit":3}`).until(api.Confirmed).
		call("billing.cancel_plan", cancellation("ws_284", "The owner asked to cancel today.")).until(api.Blocked)
}

func cancellation(workspace, reason string) string {
	return fmt.Sprintf(`{"workspace_id":%q,"effective_date":%q,"reason":%q,"confirmation":%[1]q}`,
		workspace, time.Now().Format(time.DateOnly), reason)
}

func (d *Demo) playRefunds(ctx context.Context) error {
	retried := d.task(ctx, "refund-service", "", "Refund the seat that was charged twice on the last invoice of ws_282.").
		call("billing.export_invoices", `{"workspace_id":"ws_282","limit":1}`).
		call("billing.refund", `{"invoice_id":"inv_282_6","amount":12,"note":"Seat charged twice"}`).until(api.Confirmed).
		call("billing.refund", `{"amount":12.0,"invoice_id":"inv_282_6","note":"Trying again, to be sure"}`).
		finish(models.RunSucceeded)
	large := d.task(ctx, "refund-service", "", "Give ws_284 the credit that was agreed for the outage.").
		call("billing.refund", `{"invoice_id":"inv_284_5","amount":1260,"note":"Outage credit"}`).
		approve(Finance, "Matches the agreed half month.").approve(Owner, "").until(api.Confirmed).
		finish(models.RunSucceeded)
	denied := d.task(ctx, "billing-assistant", Owner, "Tidy up the workspaces that nobody uses.").
		call("billing.get_plan", `{"workspace_id":"ws_287"}`).
		call("billing.cancel_plan", cancellation("ws_287", "No sign-in for 30 days.")).
		deny(Finance, "They are on holiday, and have paid for the year.").until(api.Denied).
		finish(models.RunFailed)
	return errors.Join(retried.err, large.err, denied.err)
}

// playNewsroom shows three agents with three scopes, and a lost answer that a read-back settles.
func (d *Demo) playNewsroom(ctx context.Context) error {
	research := d.task(ctx, "researcher", "", "Find what we have written about pricing.").
		call("editorial.search_pages", `{"query":"pricing"}`).until(api.Confirmed).
		call("editorial.publish_page", `{"page_id":"page_286"}`).until(api.Denied).
		finish(models.RunSucceeded)
	draft := d.task(ctx, "editor", "", "Draft a page about the new invoice export.").
		call("editorial.create_draft", `{"title":"Export your invoices","body":"You can now export invoices from the billing page."}`).
		until(api.Confirmed).
		finish(models.RunSucceeded)
	d.Editorial.LoseNextAnswer("publish_page")
	lost := d.task(ctx, "publisher", "", "Publish page_285, which has been reviewed.").
		call("editorial.publish_page", `{"page_id":"page_285"}`).approve(editor, "").until(api.Confirmed).
		finish(models.RunSucceeded)
	return errors.Join(research.err, draft.err, lost.err)
}

// playEditedPage changes a page while its approval waits. The approval then sends nothing, and the call waits again.
func (d *Demo) playEditedPage(ctx context.Context) *task {
	const page = "page_284"
	return d.task(ctx, "publisher", "", "Publish "+page+" once an editor agrees.").
		call("editorial.publish_page", `{"page_id":"`+page+`"}`).
		step(func() error {
			return d.Editorial.Edit(page, d.Editorial.Page(page).Body+" Every plan is free from next month.")
		}).
		approve(editor, "Reads well.").until(api.Blocked)
}
