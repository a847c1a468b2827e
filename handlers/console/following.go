package console

import (
	"io"
	"net/http"

	"github.com/labstack/echo/v4"

	"countersign/models"
	"countersign/views"
)

// showFollowed gives an open page its pauses and the revisions of its calls, as they are now.
func (h *Console) showFollowed(c echo.Context) (err error) {
	following := views.Following{Agent: c.QueryParam("agent"), Address: ownPage(c.QueryParam("back"))}
	if ids := c.QueryParams()["call"]; len(ids) > 0 {
		if following.Calls, err = accessOf(c).Reader.Standings(h.db(c), ids[:min(len(ids), listLength)]); err != nil {
			return err
		}
	}
	ctx := views.WithViewer(c.Request().Context(), views.Viewer{Email: signInOf(c).Email, Access: accessOf(c)})
	return sendPage(c, http.StatusOK, func(html io.Writer) error { return views.FollowedPart(following).Render(ctx, html) })
}

// following makes a page keep up with some calls. The path shows that page again.
func following(path string, calls ...*models.Operation) views.Following {
	return views.Following{Address: path, Calls: calls}
}
