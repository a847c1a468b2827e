package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/labstack/echo/v4"

	"countersign/internal/api"
	"countersign/internal/ledger"
	"countersign/models"
	"countersign/views"
)

func outcomesPath(c echo.Context, ids []string) string {
	return at(c, "/review/outcomes?"+url.Values{"id": ids}.Encode())
}

// showOutcomes says what has become of calls that were approved together.
func (h *Console) showOutcomes(c echo.Context) error {
	ids, err := selection(c.QueryParams()["id"])
	if err != nil {
		return h.backToSelection(c, err)
	}
	ops, err := h.loadOutcomes(c, ids)
	if err != nil {
		return err
	} else if len(ops) == 0 {
		return models.ErrNotFound
	}
	page := views.Page{Title: "What became of each call", Section: views.InboxSection, Following: following(outcomesPath(c, ids), ops...)}
	page.Following.Outcomes = true
	return h.render(c, http.StatusOK, page, views.OutcomesPage(ops))
}

func (h *Console) loadOutcomes(c echo.Context, ids []string) ([]*models.Operation, error) {
	ops, err := models.AbridgedOperations(accessOf(c).Reader.OperationsNamed(h.db(c), ids))
	if err == nil {
		_, err = h.veilOf(c, nil, ops...)
	}
	return ops, err
}

// awaitOutcomes gives calls that were just approved the same while to end as one that is approved alone.
func (h *Console) awaitOutcomes(c echo.Context, ids []string) {
	changed, stop := h.Ledger.Watch(accessOf(c).Workspace, ledger.AnyTopic)
	defer stop()
	ctx, cancel := context.WithTimeout(c.Request().Context(), outcomeWait)
	defer cancel()
	for {
		ops, err := accessOf(c).Reader.Standings(h.db(c), ids)
		if err != nil || !slices.ContainsFunc(ops, aboutToChange) {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// aboutToChange reports whether Countersign is sending a call. One that is held has a reason.
func aboutToChange(op *models.Operation) bool {
	return !op.AgentExecuted && (op.State == api.Sent || op.State == api.Prepared && len(op.ReasonCodes) == 0)
}
