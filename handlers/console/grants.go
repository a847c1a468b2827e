package console

import (
	"cmp"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/labstack/echo/v4"

	"countersign/internal/api"
	"countersign/models"
	"countersign/views"
)

func (h *Console) showGrants(c echo.Context) error {
	grants, newest, older, err := newestFirst(c, func(before string, limit int) ([]*models.Grant, error) {
		return accessOf(c).Reader.StandingGrants(h.db(c), before, limit)
	}, func(grant *models.Grant) string { return grant.ID })
	if err == nil {
		err = h.Audit.MaskGrants(c.Request().Context(), accessOf(c).Reader.Workspace, grants)
	}
	if err != nil {
		return err
	}
	listed, err := h.listGrants(c, grants)
	if err != nil {
		return err
	}
	return h.show(c, views.GrantsSection, "Standing grants", views.GrantsPage(listed, newest, older))
}

func (h *Console) listGrants(c echo.Context, grants []*models.Grant) (listed []views.ListedGrant, _ error) {
	access := accessOf(c)
	var firstCalls []string
	for _, grant := range grants {
		firstCalls = append(firstCalls, grant.OperationID)
	}
	calls, callsErr := access.Reader.Standings(h.db(c), firstCalls)
	endedRuns, runsErr := models.EndedRunsOf(h.db(c), access.Workspace, grants)
	for _, grant := range grants {
		runEnded := slices.Contains(endedRuns, grant.RunID)
		listed = append(listed, views.ListedGrant{
			Grant: grant, Ending: access.GrantEnding(grant, runEnded), RunEnded: runEnded, FirstCallUnsent: firstCallUnsent(grant, calls),
		})
	}
	return listed, cmp.Or(callsErr, runsErr)
}

func firstCallUnsent(grant *models.Grant, calls []*models.Operation) bool {
	return slices.ContainsFunc(calls, func(op *models.Operation) bool { return op.ID == grant.OperationID && op.State == api.Prepared })
}

// revokeGrant says what became of the calls that the grant had approved, and of the one that it was made from.
func (h *Console) revokeGrant(c echo.Context) error {
	access := accessOf(c)
	if err := h.Authority.RevokeGrant(c.Request().Context(), access.Person, c.Param("id")); err != nil {
		return err
	}
	grant, err := models.FindGrant(h.db(c), access.Workspace, c.Param("id"))
	if err != nil {
		return err
	}
	calls, err := access.Reader.Standings(h.db(c), append(grant.UsedBy, grant.OperationID))
	if err != nil {
		return err
	}
	waiting := 0
	for _, op := range calls {
		if op.ID != grant.OperationID && op.State == api.Blocked {
			waiting++
		}
	}
	path, message := at(c, views.GrantsSection.Path), "The grant is revoked."
	if waiting > 0 {
		message += " " + english.Plural(waiting, "call that it had approved now needs", "calls that it had approved now need") + " a person."
	}
	if firstCallUnsent(grant, calls) {
		return h.warn(c, path, message+" The call that it was made from keeps its own approval, and is still to be sent. "+
			"To stop that, open the call and press Revoke.")
	}
	return h.done(c, path, message)
}
