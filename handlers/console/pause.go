package console

import (
	"cmp"

	"github.com/labstack/echo/v4"
)

func (h *Console) pause(c echo.Context) error {
	if err := h.Authority.SetPaused(c.Request().Context(), accessOf(c).Person, c.Request().PostForm.Get("agent"), true); err != nil {
		return err
	}
	return h.done(c, pageOfPauseForm(c), "Paused, on every node.")
}

// resume lifts one pause. An agent can be held by two: its own, and that of all agents.
func (h *Console) resume(c echo.Context) error {
	ctx, person, agent := c.Request().Context(), accessOf(c).Person, c.Request().PostForm.Get("agent")
	if err := h.Authority.SetPaused(ctx, person, agent, false); err != nil {
		return err
	}
	now, err := h.Authority.Access(ctx, person)
	switch {
	case err != nil:
		return err
	case agent != "" && now.PauseOn(agent) != nil:
		return h.warn(c, pageOfPauseForm(c), "The agent's own pause is lifted, but it stays paused with all the others.")
	case agent == "" && len(now.Pauses) > 0:
		return h.warn(c, pageOfPauseForm(c), "Resumed, but an agent that was paused by name stays paused.")
	}
	return h.done(c, pageOfPauseForm(c), "Resumed.")
}

func pageOfPauseForm(c echo.Context) string {
	return cmp.Or(ownPage(c.Request().PostForm.Get("back")), at(c, ""))
}
