package console

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"countersign/internal/operations"
	"countersign/models"
	"countersign/views"
)

// outcomeWait is how long an approval waits for its call, so that the next page can show the outcome.
const outcomeWait = 3 * time.Second

var errNoDecision = echo.NewHTTPError(http.StatusBadRequest, "The form named no decision, so nothing was done.")

func decisionInput(c echo.Context) views.DecisionInput {
	form := c.Request().PostForm
	note := strings.ReplaceAll(form.Get("note"), "\r\n", "\n") // The field counts a line break as one character.
	return views.DecisionInput{Reasons: views.OfferedReasons(form["reason"]), Note: note}
}

func postedReview(c echo.Context) operations.Review {
	input, digest := decisionInput(c), c.Request().PostForm.Get("digest")
	return operations.Review{OperationID: c.Param("id"), Digest: digest, Note: input.Note, Reasons: input.Reasons, Patience: outcomeWait}
}

// decisionOf reads the decision from the path, or else from the button that was pressed.
func decisionOf(c echo.Context) string {
	return cmp.Or(c.Param("decision"), c.Request().PostForm.Get("decision"))
}

// decide takes every button of an action's page.
func (h *Console) decide(c echo.Context) error {
	switch decisionOf(c) {
	case "approve", "deny", "reopen": // The service takes a second one of these as the same act.
		return h.answerDecision(c)
	case "perform":
		return h.once(h.doneByHand)(c)
	}
	return h.once(h.answerDecision)(c)
}

func (h *Console) answerDecision(c echo.Context) error {
	done, warning, err := h.applyDecision(c)
	path := at(c, "/operations/"+c.Param("id"))
	switch {
	case err != nil:
		return h.operationPage(c, err)
	case decisionOf(c) == "check" && decisionInput(c).Note != "": // A redirect would lose the evidence written so far.
		return h.operationPageSaying(c, views.Page{Done: done, Warning: warning}, nil)
	case warning != "":
		return h.warn(c, path, warning)
	}
	return h.done(c, path, done)
}

func (h *Console) applyDecision(c echo.Context) (done, warning string, err error) {
	ctx, person, review := c.Request().Context(), accessOf(c).Person, postedReview(c)
	switch decision := decisionOf(c); decision {
	case "approve":
		if _, err = h.Operations.Approve(ctx, person, review); err == nil {
			h.noteApproval(c)
		}
	case "deny":
		var op *models.Operation
		if op, err = h.Operations.Deny(ctx, person, review); err == nil && !op.RestoredFrom.IsZero() {
			return "", "You denied it, so it will not be sent. It was restored from a backup, and may have run after that was made.", nil
		}
		done = "You denied it. Nothing was sent."
	case "reopen":
		_, err = h.Operations.Reopen(ctx, person, review)
		done = "Reopened. Nothing was sent: the agent has to make the call again."
	case "revoke":
		_, err = h.Operations.Revoke(ctx, person, review)
		done = "The approval is revoked."
	case "check":
		var checked operations.Checked
		checked, err = h.Operations.CheckAgain(ctx, person, review.OperationID)
		done, warning = views.AfterCheck(checked)
	case "happened", "did-not-happen":
		_, err = h.Operations.Settle(ctx, person, review.OperationID, decision == "happened", review.Note)
		done = "Settled on your evidence."
	default:
		err = errNoDecision
	}
	return done, warning, err
}

// noteApproval has the action's page say what came of the approval. That page works it out from the record that it shows.
func (h *Console) noteApproval(c echo.Context) {
	h.setCookie(c, approvedCookie, c.Param("id"), time.Minute)
}
