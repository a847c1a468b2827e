package views

import (
	"fmt"
	"strconv"
	"time"

	"countersign/internal/api"
	"countersign/internal/operations"
	"countersign/models"
)

// What a standing grant can allow of an argument.
const (
	BoundFixed  = "fixed"
	BoundCapped = "capped"
	BoundFree   = "free"
)

// Span is a length of time that a form offers.
type Span struct {
	Value, Label string
	Length       time.Duration
}

// GrantSpans are how long a grant can last. The first is for the run, however long that takes.
var GrantSpans = []Span{
	{"run", "For this run", 0},
	{"1h", "For an hour", time.Hour},
	{"8h", "For 8 hours", 8 * time.Hour},
	{"1d", "For a day", 24 * time.Hour},
	{"7d", "For 7 days", 7 * 24 * time.Hour},
	{"30d", "For 30 days", operations.MaxGrantLife},
}

// GrantForm is a standing grant as it has been filled in, and the past calls that it would have covered.
type GrantForm struct {
	Action
	Terms     GrantTerms
	Past      []operations.PastCall
	Problem   string
	Previewed bool // the terms make sense, and Past is theirs
}

// GrantTerms are the form's fields, as they were typed.
type GrantTerms struct {
	Bounds     []GrantBound
	Span, Uses string
}

// GrantBound is the form's row for one argument.
type GrantBound struct {
	Argument  string
	Numeric   bool
	Kind, Cap string
}

// Signature tells whether the terms that are posted are those that were previewed.
func (t GrantTerms) Signature() string {
	return models.PayloadDigest(nil, fmt.Appendf(nil, "%#v", t))
}

// BoundField names a field of an argument's row by position, since an argument's name can hold anything.
func BoundField(name string, i int) string { return name + "." + strconv.Itoa(i) }

// tally keeps the calls that wait apart from the past ones: a grant votes only on calls that are proposed after it.
func (f GrantForm) tally() (covered, past, waiting int) {
	for _, call := range f.Past {
		switch {
		case call.Operation.State == api.Blocked:
			waiting++
		case call.Covered:
			covered++
		}
	}
	return covered, len(f.Past) - waiting, waiting
}

// forList leaves out arguments that are too long for a list.
func forList(op *models.Operation) *models.Operation {
	row := *op
	if len(row.Arguments) > models.MaxRowArguments {
		row.Arguments = nil
	}
	return &row
}
