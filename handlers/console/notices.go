package console

import (
	"errors"

	"github.com/labstack/echo/v4"

	"countersign/models"
	"countersign/views"
)

func (h *Console) showNotices(c echo.Context) error {
	overview, err := h.Notify.Overview(c.Request().Context(), accessOf(c))
	if err != nil {
		return err
	}
	return h.show(c, views.NoticesSection, "Notices", views.Notices(overview))
}

func (h *Console) retryNotices(c echo.Context) error {
	err := h.Notify.Retry(c.Request().Context(), accessOf(c), c.FormValue("delivery"))
	if errors.Is(err, models.ErrNotFound) {
		return h.warn(c, at(c, "/notices"), "Nothing was queued: what you chose is no longer failing.")
	} else if err != nil {
		return err
	}
	return h.done(c, at(c, "/notices"), "Queued again. Reload in a moment to see how it went.")
}
