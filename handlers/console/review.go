package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/labstack/echo/v4"

	"countersign/internal/operations"
	"countersign/internal/ops/room"
	"countersign/internal/rules/arguments"
	"countersign/views"
)

// maxReviewedBytes bounds what one page shows of several calls. Each is shown in full, or the page is refused.
const maxReviewedBytes = arguments.MaxBytes

func reviewPage(c echo.Context, actions []views.Action) views.Page {
	page, query := views.Page{Title: "Review", Section: views.InboxSection}, url.Values{}
	for _, a := range actions {
		page.Following.Calls = append(page.Following.Calls, a.Operation)
		query.Add("id", a.ID)
	}
	page.Following.Address = at(c, "/review?"+query.Encode())
	return page
}

func selection(ids []string) ([]string, error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	if len(ids) == 0 || len(ids) > listLength {
		return nil, invalid("Select from 1 to %d calls in the inbox first.", listLength)
	}
	return ids, nil
}

func (h *Console) showReview(c echo.Context) error {
	ids, err := selection(c.QueryParams()["id"])
	if err != nil {
		return err
	}
	actions, err := h.loadActions(c, ids)
	if err != nil {
		return err
	}
	return h.render(c, http.StatusOK, reviewPage(c, actions), views.ReviewPage(views.Review{Actions: actions}))
}

func (h *Console) loadActions(c echo.Context, ids []string) (actions []views.Action, err error) {
	size := 0
	for _, id := range ids {
		op, err := accessOf(c).Reader.FindOperation(h.db(c).Omit("result"), id)
		if err != nil {
			return nil, err
		}
		size += len(op.Arguments) + len(op.SummaryJSON)
		if size > maxReviewedBytes && len(actions) > 0 {
			return nil, invalid("These calls are too long to show on one page, which holds the first %d. Select fewer.", len(actions))
		}
		a, err := h.loadAction(c, op)
		if err != nil {
			return nil, err
		}
		if a.Denied != nil {
			size += len(a.Denied.Arguments) + len(a.Denied.SummaryJSON) + len(a.Denied.Result)
		}
		actions = append(actions, a)
	}
	return actions, nil
}

// decideTogether decides each call separately. Those that are refused are shown again, and the others stand.
func (h *Console) decideTogether(c echo.Context) error {
	form := c.Request().PostForm
	ids, err := selection(form["id"])
	if err != nil {
		return err
	}
	decide, verb := h.denyOne, "Denied"
	switch form.Get("decision") {
	case "deny":
	case "approve":
		decide, verb = h.approveOne, "Approved"
		ids = slices.DeleteFunc(ids, func(id string) bool { return !form.Has("digest." + id) })
	default:
		return errNoDecision
	}
	review := views.Review{Problems: map[string]string{}, Input: decisionInput(c)}
	var refused []string
	var refusal error
	for _, id := range ids {
		if err := inOwnRoom(c, id, decide); err != nil {
			refused = append(refused, id)
			refusal = cmp.Or(refusal, err)
			review.Problems[id] = explain(c, err).Message
		}
	}
	done := fmt.Sprintf("%s %d of %d.", verb, len(ids)-len(refused), len(ids))
	if refusal == nil {
		return h.done(c, at(c, ""), done)
	}
	if review.Actions, err = h.loadActions(c, refused); err != nil {
		return refusal
	}
	page := reviewPage(c, review.Actions)
	page.Problem = done + " These were refused, each for the reason shown."
	return h.render(c, explain(c, refusal).Status, page, views.ReviewPage(review))
}

// inOwnRoom releases the memory that was reserved for a large call before the next is read.
func inOwnRoom(c echo.Context, id string, decide func(context.Context, echo.Context, string) error) error {
	ctx, release := room.Again(c.Request().Context())
	defer release()
	return decide(ctx, c, id)
}

func (h *Console) denyOne(ctx context.Context, c echo.Context, id string) error {
	_, err := h.Operations.Deny(ctx, accessOf(c).Person, operations.Review{OperationID: id, Note: denial(decisionInput(c))})
	return err
}

func (h *Console) approveOne(ctx context.Context, c echo.Context, id string) error {
	digest := c.Request().PostForm.Get("digest." + id)
	review := operations.Review{OperationID: id, Digest: digest, Note: decisionInput(c).Note, InBulk: true}
	_, err := h.Operations.Approve(ctx, accessOf(c).Person, review)
	return err
}
