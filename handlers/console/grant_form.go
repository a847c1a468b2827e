package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/shopspring/decimal"

	"countersign/internal/operations"
	"countersign/internal/rules/arguments"
	"countersign/views"
)

const defaultGrantUses = "10"

// plainNumber has no separators, which mean different things in different places.
var plainNumber = regexp.MustCompile(`^\d{1,30}(\.\d{1,30})?$`)

// grantForm previews a grant's terms. It creates the grant only on a POST of terms that have been previewed.
func (h *Console) grantForm(c echo.Context) error {
	ctx, posted := c.Request().Context(), c.Request().PostForm
	form, err := h.loadGrantForm(c)
	if err != nil {
		return err
	}
	order, refusal := grantOrder(form.Terms)
	if refusal == nil {
		form.Past, refusal = h.Operations.PreviewGrant(ctx, accessOf(c), form.ID, order)
	}
	if refusal != nil && explain(c, refusal).Status != http.StatusUnprocessableEntity {
		return h.operationPage(c, refusal)
	}
	form.Previewed = refusal == nil
	if form.Previewed && posted.Get("decision") == "grant" {
		refusal = h.createGrant(c, form, order)
		if refusal == nil {
			h.noteApproval(c)
			return h.done(c, at(c, "/operations/"+form.ID), "The standing grant is in force.")
		}
	}
	status := http.StatusOK
	if refusal != nil {
		failure := explain(c, refusal)
		status, form.Problem = failure.Status, failure.Message
	}
	page := views.Page{Title: "Allow more like it", Section: views.GrantsSection, Following: following(c.Request().URL.Path, form.Operation)}
	return h.render(c, status, page, views.GrantFormPage(form))
}

func (h *Console) loadGrantForm(c echo.Context) (form views.GrantForm, err error) {
	op, err := h.findOperation(c)
	if err != nil {
		return form, err
	}
	args, err := arguments.Parse(op.Arguments)
	if err != nil {
		return form, invalid("This call has no arguments that a grant could be made from.")
	}
	form.Terms = grantTerms(args, c.Request().PostForm)
	form.Action, err = h.loadAction(c, op)
	return form, err
}

func (h *Console) createGrant(c echo.Context, form views.GrantForm, order operations.GrantOrder) error {
	ctx, posted := c.Request().Context(), c.Request().PostForm
	if posted.Get("previewed") != form.Terms.Signature() {
		return echo.NewHTTPError(http.StatusConflict, "You changed the terms, so nothing was approved yet. "+
			"Check what they would have covered, and press the button again.")
	}
	review := operations.Review{OperationID: form.ID, Digest: posted.Get("digest"), Patience: outcomeWait}
	_, err := h.Operations.ApproveAndGrant(ctx, accessOf(c).Person, review, order)
	return err
}

// grantTerms reads the form. What is left out is as narrow as it can be.
func grantTerms(args *arguments.Arguments, posted url.Values) views.GrantTerms {
	terms := views.GrantTerms{
		Span: cmp.Or(posted.Get("span"), views.GrantSpans[0].Value),
		Uses: cmp.Or(posted.Get("uses"), defaultGrantUses),
	}
	for i, name := range slices.Sorted(maps.Keys(args.Value())) {
		_, numeric := args.NumberAt(arguments.Path{name})
		terms.Bounds = append(terms.Bounds, views.GrantBound{
			Argument: name, Numeric: numeric,
			Kind: cmp.Or(posted.Get(views.BoundField("bound", i)), views.BoundFixed),
			Cap:  strings.TrimSpace(posted.Get(views.BoundField("cap", i))),
		})
	}
	return terms
}

func grantOrder(terms views.GrantTerms) (operations.GrantOrder, error) {
	span, err := chosenSpan(views.GrantSpans, terms.Span)
	order := operations.GrantOrder{Caps: map[string]decimal.Decimal{}, ThisRun: span.Length == 0, For: span.Length}
	order.MaxUses = wholeNumber(terms.Uses) // Other text gives 0, which the service refuses.
	for _, bound := range terms.Bounds {
		switch {
		case bound.Kind == views.BoundCapped && plainNumber.MatchString(bound.Cap):
			order.Caps[bound.Argument] = decimal.RequireFromString(bound.Cap)
		case bound.Kind == views.BoundCapped:
			return order, invalid("Write the most for %s as a plain number, such as 250 or 99.50.", bound.Argument)
		case bound.Cap != "":
			return order, invalid("You gave a most for %s: choose “From 0 up to”, or clear it.", bound.Argument)
		case bound.Kind == views.BoundFree:
			order.Free = append(order.Free, bound.Argument)
		}
	}
	return order, err
}
