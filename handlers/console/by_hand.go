package console

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"countersign/views"
)

// doneByHand takes "I did it myself". That is final, so only the form of the page that asks for confirmation closes the call.
func (h *Console) doneByHand(c echo.Context) error {
	ctx, person, review := c.Request().Context(), accessOf(c).Person, postedReview(c)
	if c.Request().PostForm.Get("confirmed") == "yes" {
		if _, err := h.Operations.Perform(ctx, person, review); err != nil {
			return h.operationPage(c, err)
		}
		return h.done(c, at(c, "/operations/"+review.OperationID), "Recorded as done by you. Nothing was sent.")
	}
	op, err := h.Operations.PreviewPerform(ctx, accessOf(c), review)
	if err != nil {
		return h.operationPage(c, err)
	}
	action, err := h.loadAction(c, op)
	if err != nil {
		return err
	}
	page := views.Page{Title: "Did you do it yourself?", Section: views.InboxSection, Following: following(at(c, "/operations/"+op.ID), op)}
	return h.render(c, http.StatusOK, page, views.ByHandPage(action, review.Note))
}
