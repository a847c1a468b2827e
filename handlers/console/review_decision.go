package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"countersign/internal/authority"
	"countersign/internal/operations"
	"countersign/internal/ops/room"
	"countersign/models"
	"countersign/views"
)

type decision func(context.Context, authority.Person, operations.Review) (*models.Operation, error)

// decideTogether decides each call separately. Those that are refused are shown again, and the others stand.
func (h *Console) decideTogether(c echo.Context) error {
	form := c.Request().PostForm
	ids, err := selection(form["id"])
	if err != nil {
		return h.backToSelection(c, err)
	}
	var refused refusals
	switch form.Get("decision") {
	case "deny":
		refused = decideEach(c, ids, h.Operations.Deny)
		if refused.first == nil {
			return h.done(c, at(c, ""), fmt.Sprintf("Denied %d of %[1]d.", len(ids)))
		}
	case "approve":
		offered := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !form.Has("digest." + id) })
		refused = decideEach(c, offered, h.Operations.Approve)
		h.awaitOutcomes(c, offered)
		if refused.first == nil {
			return c.Redirect(http.StatusSeeOther, outcomesPath(c, ids))
		}
	default:
		return errNoDecision
	}
	return h.showRefused(c, ids, refused)
}

// refusals are the calls on which a decision was not taken.
type refusals struct {
	ids      []string
	messages map[string]string // by id
	first    error
}

func decideEach(c echo.Context, ids []string, decide decision) refusals {
	refused := refusals{messages: map[string]string{}}
	for _, id := range ids {
		review := postedReview(c)
		review.OperationID, review.Digest = id, c.Request().PostForm.Get("digest."+id)
		review.InBulk, review.Patience = true, 0
		ctx, release := room.Again(c.Request().Context()) // A large call's memory is released before the next is read.
		_, err := decide(ctx, accessOf(c).Person, review)
		release()
		if err != nil {
			refused.ids, refused.first = append(refused.ids, id), cmp.Or(refused.first, err)
			refused.messages[id] = explain(c, err).Message
		}
	}
	return refused
}

// showRefused says what became of the other calls, and then shows the refused ones again.
func (h *Console) showRefused(c echo.Context, ids []string, refused refusals) error {
	actions, err := h.loadActions(c, refused.ids)
	if err != nil {
		return refused.first
	}
	others, err := h.loadOutcomes(c, slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(refused.ids, id) }))
	if err != nil {
		return refused.first
	}
	review := views.Review{Actions: actions, Problems: refused.messages, Input: decisionInput(c)}
	body := templ.Join(views.Outcomes(others), views.ReviewPage(review))
	if !slices.ContainsFunc(actions, func(a views.Action) bool { return accessOf(c).Can(a.Operation).Deny }) {
		body = templ.Join(body, views.UnrecordedNote(review.Input.Note))
	}
	page := reviewPage(c, actions)
	page.Problem = fmt.Sprintf("Your decision was not taken on %d of %d, for the reason shown with each.", len(refused.ids), len(ids))
	return h.render(c, explain(c, refused.first).Status, page, body)
}
