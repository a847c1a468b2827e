package policy

import (
	"slices"
	"strings"

	"golang.org/x/text/currency"

	"countersign/internal/rules/arguments"
)

// ViewKind is what an argument is shown as.
type ViewKind string

// The kinds, as the file spells them.
const (
	ViewLine       ViewKind = "line"
	ViewText       ViewKind = "text"
	ViewSQL        ViewKind = "sql"
	ViewShell      ViewKind = "shell"
	ViewPatch      ViewKind = "patch"
	ViewEdit       ViewKind = "edit"
	ViewCents      ViewKind = "cents"
	ViewMinorUnits ViewKind = "minor_units"
)

var viewKinds = []string{"line", "text", "sql", "shell", "patch", "edit", "cents", "minor_units"}

// View says how one argument is shown. It has no part in any decision, nor in what an approval covers.
type View struct {
	Path     arguments.Path
	Kind     ViewKind
	Old      arguments.Path // for an edit: the argument beside it that holds the old text
	Currency string         // for minor units, if the call names none
	line     int
}

func (c *compiler) views(written pairs) (views []View) {
	for _, pair := range written.Value {
		view := c.view(pair.name, pair.value)
		for _, other := range views {
			if view.Old != nil && (other.Old.Equal(view.Old) || other.Path.Equal(view.Old)) || other.Old != nil && other.Old.Equal(view.Path) {
				c.addf(view.line, "the views of %q and %q overlap: the old text of an edit can have no other view", other.Path, view.Path)
			}
		}
		views = append(views, view)
	}
	return views
}

// view reads a kind, which "of" and one more word may follow.
func (c *compiler) view(path, written text) View {
	words := strings.Fields(written.Value)
	view := View{Path: c.path(path), Kind: ViewKind(strings.ToLower(words[0])), line: written.Line}
	var of string
	if len(words) > 2 && strings.EqualFold(words[1], "of") {
		of = strings.Join(words[2:], " ")
	}
	switch {
	case !slices.Contains(viewKinds, string(view.Kind)):
		c.addf(view.line, "the view of %q cannot be %q%s", path.Value, written.Value, suggestOrList(string(view.Kind), viewKinds))
	case view.Kind == ViewEdit:
		view.Old = c.oldText(view, of)
	case view.Kind == ViewMinorUnits && len(words) > 1:
		unit, err := currency.ParseISO(of)
		if err != nil {
			c.addf(view.line, `the view of %q needs an ISO 4217 currency code, as in "minor_units of EUR"`, path.Value)
		}
		view.Currency = unit.String()
	case len(words) > 1:
		c.addf(view.line, "the view of %q cannot be %q: write %s alone", path.Value, written.Value, view.Kind)
	}
	return view
}

// oldText takes the old text's key, or its whole path.
func (c *compiler) oldText(view View, of string) arguments.Path {
	if of == "" {
		c.addf(view.line, `the view of %q must name the argument with the old text, as in "edit of before"`, view.Path)
		return nil
	}
	old := c.path(text{of, view.line})
	if old == nil || view.Path == nil {
		return nil
	}
	parent := view.Path[:len(view.Path)-1]
	if len(old) == 1 {
		old = slices.Concat(parent, old)
	}
	if !parent.Equal(old[:len(old)-1]) || old.Equal(view.Path) {
		c.addf(view.line, "the old text of %q must be another argument of the same object, and %q is not", view.Path, of)
	}
	return old
}

// checkViews speaks of a path that none of the entry's tools has, since its view then does nothing.
func (w *warner) checkViews(entry *Entry) {
	for _, view := range entry.Views {
		for _, path := range []arguments.Path{view.Path, view.Old} {
			if path != nil && w.lacks(entry, path) {
				w.addf(view.line, "the view of %q does nothing: the input schema of %s has no argument %q",
					view.Path, strings.Join(entry.Names, ", "), path)
			}
		}
	}
}
