package console

import (
	"errors"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"countersign/internal/api"
	"countersign/internal/api/spell"
	"countersign/models"
	"countersign/views"
)

const (
	// shortListLength keeps unknown outcomes from pushing the waiting calls out of sight.
	shortListLength = 10
	maxFilterTools  = 200
	maxCorrections  = 5
	// correctionsShownFor is long enough to outlast a weekend.
	correctionsShownFor = 3 * 24 * time.Hour
)

var inboxStates = []api.State{api.Unknown, api.Blocked, api.Prepared}

func (h *Console) showInbox(c echo.Context) error {
	filter, err := inboxFilter(c)
	if err != nil {
		return err
	}
	inbox := views.Inbox{Filter: filter}
	for _, state := range inboxStates {
		list, err := h.inboxList(c, filter, state)
		if err != nil {
			return err
		}
		inbox.Lists = append(inbox.Lists, list)
	}
	if inbox.Tools, err = filter.Reader.OpenTools(h.db(c), maxFilterTools); err != nil {
		return err
	}
	if err := h.loadBanners(c, &inbox); err != nil {
		return err
	}
	page := views.Page{Title: inbox.Title(), Section: views.InboxSection, OwnBanners: true}
	return h.render(c, http.StatusOK, page, views.InboxPage(inbox))
}

func inboxFilter(c echo.Context) (filter views.InboxFilter, err error) {
	access := accessOf(c)
	filter.Inbox = models.Inbox{
		Reader: access.Reader, SettlesAll: access.Owner(), Mine: c.QueryParam("mine") != "", ByRun: c.QueryParam("group") == "run",
		Agent: spell.Out(c.QueryParam("agent")), Tool: spell.Out(c.QueryParam("tool")),
	}
	filter.Only = api.State(c.QueryParam("state"))
	switch filter.Only {
	case "":
	case api.Unknown, api.Blocked, api.Prepared:
		filter.After, err = cursorParam(c, "after")
	default:
		err = invalid("The inbox lists only blocked, prepared and unknown calls. The history has the rest.")
	}
	return filter, err
}

func (h *Console) inboxList(c echo.Context, filter views.InboxFilter, state api.State) (list views.InboxList, err error) {
	list.State = state
	list.Total, err = filter.Count(h.db(c), state)
	if err != nil || list.Total == 0 || filter.Only != "" && filter.Only != state {
		return list, err
	}
	length := listLength
	if state != api.Blocked && filter.Only == "" {
		length = shortListLength
	}
	list.Operations, err = filter.List(h.db(c), state, filter.After, length+1)
	list.More = len(list.Operations) > length
	list.Operations = list.Operations[:min(len(list.Operations), length)]
	if err == nil {
		_, err = h.veilOf(c, nil, list.Operations...)
	}
	return list, err
}

func (h *Console) loadBanners(c echo.Context, inbox *views.Inbox) error {
	access, db := accessOf(c), h.db(c)
	connected, err := models.HasCredentials(db, access.Workspace)
	changed, toolsErr := models.CountToolsAwaitingOwner(db, access.Workspace, serverNames(access))
	failing, noticesErr := h.Notify.Failing(c.Request().Context(), access)
	inbox.NeverConnected, inbox.ChangedTools, inbox.FailedNotices = !connected, changed, failing
	inbox.Overload = h.Quotas.RecentOverload(access.Workspace)
	err = errors.Join(err, toolsErr, noticesErr)
	if err == nil && access.Owner() {
		inbox.Corrections, err = models.Corrections(db, access.Workspace, time.Now().Add(-correctionsShownFor), maxCorrections)
	}
	return err
}
