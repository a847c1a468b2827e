package console

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"
	"gorm.io/gorm"

	"countersign/models"
	"countersign/views"
)

// These cookies carry what a form did to the page that follows it.
const (
	doneCookie     = "done"
	warningCookie  = "warning"
	approvedCookie = "approved"
)

// db gives the database, bound to the context of a request.
func (h *Console) db(c echo.Context) *gorm.DB { return h.DB.Gorm.WithContext(c.Request().Context()) }

// at is a path within the request's workspace, such as at(c, "/history").
func at(c echo.Context, path string) string { return views.WorkspacePath(accessOf(c).Workspace) + path }

// render answers with a whole page.
func (h *Console) render(c echo.Context, status int, page views.Page, body templ.Component) error {
	page.AfterClick = c.Request().Referer() != ""
	if page.Following.Address == "" && c.Request().Method == http.MethodGet {
		page.Following.Address = c.Request().URL.RequestURI()
	}
	viewer := views.Viewer{Access: accessOf(c)}
	if signIn := signInOf(c); signIn != nil {
		viewer.Email = signIn.Email
		viewer.Workspaces, _ = models.WorkspacesOf(h.db(c), signIn.Email) // An error page must show without the database.
	}
	if !fromScript(c.Request()) {
		page.Done = strings.TrimSpace(h.takeCookie(c, doneCookie) + " " + page.Done)
		page.Warning = cmp.Or(page.Warning, h.takeCookie(c, warningCookie))
	}
	return sendPage(c, status, func(html io.Writer) error {
		return views.Layout(page, body).Render(views.WithViewer(c.Request().Context(), viewer), html)
	})
}

// show answers with a page of a workspace's section.
func (h *Console) show(c echo.Context, section views.Section, title string, body templ.Component) error {
	return h.render(c, http.StatusOK, views.Page{Title: title, Section: section}, body)
}

// renderForm shows a page with a form: as it is or, after a refusal, again with the reason and its status.
func (h *Console) renderForm(c echo.Context, refusal error, page views.Page, body templ.Component) error {
	if refusal == nil {
		return h.render(c, http.StatusOK, page, body)
	}
	failure := explain(c, refusal)
	page.Problem = failure.Message
	return h.render(c, failure.Status, page, body)
}

// done ends a form that succeeded: it leads to a page, which says what was done.
func (h *Console) done(c echo.Context, path, message string) error {
	h.setCookie(c, doneCookie, message, time.Minute)
	return c.Redirect(http.StatusSeeOther, path)
}

// warn is done for a form that did less than it was asked to.
func (h *Console) warn(c echo.Context, path, message string) error {
	h.setCookie(c, warningCookie, message, time.Minute)
	return c.Redirect(http.StatusSeeOther, path)
}

func (h *Console) setCookie(c echo.Context, name, value string, life time.Duration) {
	c.SetCookie(h.sessions.Cookie(name, url.QueryEscape(value), life))
}

// takeCookie reads what setCookie stored, once.
func (h *Console) takeCookie(c echo.Context, name string) string {
	cookie, err := c.Cookie(h.sessions.CookieName(name))
	if err != nil {
		return ""
	}
	h.setCookie(c, name, "", -time.Second)
	value, _ := url.QueryUnescape(cookie.Value)
	return value
}
