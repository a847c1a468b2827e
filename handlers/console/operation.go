package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/labstack/echo/v4"

	"countersign/internal/api"
	"countersign/internal/api/spell"
	"countersign/internal/audit/cases"
	"countersign/internal/rules/masking"
	"countersign/models"
	"countersign/views"
)

const (
	maxTimelineEvents = 200
	maxRelated        = 5
)

func (h *Console) findOperation(c echo.Context) (*models.Operation, error) {
	return accessOf(c).Reader.FindOperation(h.db(c), c.Param("id"))
}

func (h *Console) showOperation(c echo.Context) error { return h.operationPage(c, nil) }

// goToOperation is for the address of a form's answer, which a person may open again.
func goToOperation(c echo.Context) error {
	return c.Redirect(http.StatusSeeOther, at(c, "/operations/"+url.PathEscape(c.Param("id"))))
}

// operationPage shows an action as it is now, with why a decision on it was refused if one was.
func (h *Console) operationPage(c echo.Context, refusal error) error {
	return h.operationPageSaying(c, views.Page{}, refusal)
}

// operationPageSaying starts from a page's banners, and keeps what was entered in the form that it answers.
func (h *Console) operationPageSaying(c echo.Context, page views.Page, refusal error) error {
	p, err := h.loadActionPage(c)
	if err != nil {
		return cmp.Or(refusal, err)
	}
	p.Input = decisionInput(c)
	page.Title, page.Section = spell.Out(p.Tool), views.InboxSection
	page.Following = views.Following{Address: at(c, "/operations/"+p.ID), Calls: []*models.Operation{p.Operation}, Outcomes: true}
	if !fromScript(c.Request()) && h.takeCookie(c, approvedCookie) == p.ID {
		page.Done, page.Warning = views.AfterApproval(accessOf(c), p.Action)
	}
	return h.renderForm(c, refusal, page, views.OperationPage(p))
}

func (h *Console) loadActionPage(c echo.Context) (p views.ActionPage, err error) {
	op, err := h.findOperation(c)
	if err != nil {
		return p, err
	}
	if p.Action, err = h.loadAction(c, op); err != nil {
		return p, err
	}
	p.Events, err = models.EventsOf(h.db(c), op.Workspace, []*models.Operation{op}, maxTimelineEvents)
	return p, err
}

func (h *Console) loadAction(c echo.Context, op *models.Operation) (a views.Action, err error) {
	db, reader := h.db(c), accessOf(c).Reader
	a.Operation = op
	var runHides bool
	if a.Run, runHides, err = models.FindRunAndWhetherItHides(db, op.Workspace, op.RunID); err != nil {
		return a, err
	}
	if a.Token, err = models.FindCredential(db, op.Workspace, op.CredentialID); err != nil {
		return a, err
	}
	if a.RunSoFar, err = reader.OthersInRun(db, op, maxRelated); err != nil {
		return a, err
	}
	if a.WrittenSince, err = models.WriteSinceRepeatAsked(db, op); err != nil {
		return a, err
	}
	if a.Precedents, err = reader.Precedents(db, op, a.WrittenSince); err != nil {
		return a, err
	}
	if a.Identical, err = reader.IdenticalBefore(db, op, maxRelated); err != nil {
		return a, err
	}
	if op.Decision == models.Block {
		if a.Denied, err = h.deniedBefore(c, op); err != nil {
			return a, err
		}
	}
	listed := slices.Concat(a.RunSoFar, a.Precedents, a.Identical, []*models.Operation{a.Denied})
	if a.Veil, err = h.veilInRun(c, op, runHides, listed); err != nil {
		return a, err
	}
	a.Call = views.ReadCall(accessOf(c), op, a.Veil)
	a.Findings = h.Operations.Findings(c.Request().Context(), accessOf(c), op, a.Run, a.Veil)
	return a, nil
}

func (h *Console) veilInRun(c echo.Context, op *models.Operation, runHides bool, listed []*models.Operation) (*masking.Veil, error) {
	if runHides {
		return h.veilOf(c, op, listed...)
	}
	// Only the calls of other runs can need masking, and most pages list none.
	listed = slices.DeleteFunc(listed, func(other *models.Operation) bool { return other == nil || other.RunID == op.RunID })
	_, err := h.veilOf(c, nil, listed...)
	return accessOf(c).Veil(op, nil), err
}

// veilOf makes the viewer's veil for an operation, which may be nil. It also masks the operations that are listed beside it,
// apart from those that the viewer may decide.
func (h *Console) veilOf(c echo.Context, op *models.Operation, listed ...*models.Operation) (*masking.Veil, error) {
	access := accessOf(c)
	shownWhole := func(each *models.Operation) bool { return each == nil || access.Mask(each).ShowSecrets }
	run, err := h.Audit.MaskAround(c.Request().Context(), op, slices.DeleteFunc(slices.Clone(listed), shownWhole)...)
	if err != nil || op == nil {
		return nil, err
	}
	return access.Veil(op, run), nil
}

// goToNext goes on through the reader's waiting calls, and starts again after the last.
func (h *Console) goToNext(c echo.Context) error {
	current, err := cursorParam(c, "after")
	if err != nil {
		return err
	}
	mine := models.Inbox{Reader: accessOf(c).Reader, Mine: true}
	for _, after := range []string{current, ""} {
		next, err := mine.List(h.db(c), api.Blocked, after, 1)
		if err != nil {
			return err
		} else if len(next) > 0 && next[0].ID != current {
			return c.Redirect(http.StatusSeeOther, at(c, "/operations/"+next[0].ID))
		}
	}
	return h.done(c, at(c, ""), "No other call is yours to decide.")
}

// downloadCase masks as an export does, even for a grantor, since a case is made to be committed.
func (h *Console) downloadCase(c echo.Context) error {
	op, err := h.findOperation(c)
	if err != nil {
		return err
	}
	run, err := h.Audit.MaskAround(c.Request().Context(), op)
	if err != nil {
		return err
	}
	file, err := cases.FromOperation(c.Request().Context(), h.DB.Gorm, op, run)
	switch {
	case errors.Is(err, cases.ErrErased):
		return echo.NewHTTPError(http.StatusGone, "This action's arguments have been erased, so it cannot become a case.")
	case errors.Is(err, cases.ErrAbridged):
		return echo.NewHTTPError(http.StatusGone, "This action's arguments were too long to keep whole, so it cannot become a case.")
	case err != nil:
		return err
	}
	c.Response().Header().Set(echo.HeaderContentDisposition, `attachment; filename="`+op.ID+`.json"`)
	return c.JSONBlob(http.StatusOK, file)
}
