package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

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
	switch {
	case len(ids) == 0:
		return nil, invalid("No call is selected. Tick the calls that you want to review, and then press Review selected.")
	case len(ids) > listLength:
		return nil, invalid("One review holds at most %d calls. Select fewer.", listLength)
	}
	return ids, nil
}

// backToSelection answers a selection that cannot be reviewed with a hint in the inbox, under the filter that it was made in.
func (h *Console) backToSelection(c echo.Context, refusal error) error {
	failure := explain(c, refusal)
	if failure.Status != http.StatusUnprocessableEntity {
		return refusal
	}
	inbox := at(c, "")
	if from, err := url.Parse(c.Request().Referer()); err == nil && strings.TrimSuffix(from.Path, "/") == inbox {
		inbox = ownPage(from.RequestURI())
	}
	return h.warn(c, inbox, failure.Message)
}

func (h *Console) showReview(c echo.Context) error {
	ids, err := selection(c.QueryParams()["id"])
	if err != nil {
		return h.backToSelection(c, err)
	}
	actions, err := h.loadActions(c, ids)
	if err != nil {
		return h.backToSelection(c, err)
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
