package console

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"countersign/internal/signin"
	"countersign/models"
	"countersign/views"
)

func (h *Console) home(c echo.Context) error {
	workspaces, err := models.WorkspacesOf(h.db(c), signInOf(c).Email)
	if err != nil {
		return err
	}
	if len(workspaces) == 1 {
		return c.Redirect(http.StatusSeeOther, views.WorkspacePath(workspaces[0]))
	}
	return h.render(c, http.StatusOK, views.Page{Title: "Workspaces", Narrow: true}, views.Workspaces(workspaces))
}

func (h *Console) showAccount(c echo.Context) error { return h.accountPage(c, http.StatusOK, "") }

func (h *Console) accountPage(c echo.Context, status int, problem string) error {
	current := signInOf(c)
	signIns, err := signin.SignInsOf(h.db(c), current.Email)
	if err != nil {
		return err
	}
	return h.render(c, status, views.Page{Title: "Your sign-ins", Problem: problem}, views.Account(signIns, current.ID))
}

func (h *Console) signOut(c echo.Context) error {
	if err := h.sessions.End(c.Response(), c.Request()); err != nil {
		return err
	}
	return h.signedOut(c, signInOf(c).ID, signInPath, "You are signed out.")
}

func (h *Console) endSignIn(c echo.Context) error {
	err := signin.EndSignIn(h.db(c), signInOf(c).Email, c.Param("id"))
	if errors.Is(err, models.ErrNotFound) {
		return h.accountPage(c, http.StatusNotFound, "That is not one of your sign-ins now. It may have ended already.")
	} else if err != nil {
		return err
	}
	return h.signedOut(c, c.Param("id"), "/account", "That sign-in has ended.")
}

func (h *Console) signedOut(c echo.Context, id, next, message string) error {
	event := models.Event{Kind: models.EventSignedOut, Author: signInOf(c).Email, Detail: models.EventDetail{Subject: id}}
	if err := h.recordEverywhere(c, event); err != nil {
		return err
	}
	return h.done(c, next, message)
}
