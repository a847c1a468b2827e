package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/rules/arguments"
)

func withView(view string) (*Policy, error) {
	return Compile(Document{Name: "w.yaml", Source: []byte(`workspace: w
members: [{email: a@example.com, role: owner, may_grant: s}]
tools:
  - name: save
    action: write
    scope: s
    input_schema: {type: object, properties: {a: {}, b: {}}}
    view: ` + view)})
}

func TestAViewIsReadAsPeopleWriteIt(t *testing.T) {
	t.Parallel()
	p, err := withView("\r\n      a.new: ' Edit  OF a.old'\r\n      b: minor_units of eur\r\n")
	require.NoError(t, err)
	require.Equal(t, []View{
		{Path: arguments.Path{"a", "new"}, Kind: ViewEdit, Old: arguments.Path{"a", "old"}, line: 9},
		{Path: arguments.Path{"b"}, Kind: ViewMinorUnits, Currency: "EUR", line: 10},
	}, p.Entries[0].Views)

	none, err := withView("")
	require.NoError(t, err)
	require.Contains(t, Changes(none, p), `Sets view.b of the tool entry save to "minor_units of eur".`)

	misspelt, err := withView("{c: sql}")
	require.NoError(t, err)
	require.Contains(t, misspelt.Warnings(nil), `w.yaml:8: the view of "c" does nothing: the input schema of save has no argument "c"`)
}

func TestAViewThatCannotBeReadIsRefused(t *testing.T) {
	t.Parallel()
	for view, want := range map[string]string{
		"sql":                      "w.yaml:8: view must be keys with values",
		"{a: sqll}":                `the view of "a" cannot be "sqll"; did you mean "sql"?`,
		"{a: hidden}":              "use one of line, text, sql",
		"{a: }":                    `the view of "a" has no value`,
		"{a: [sql]}":               `the view of "a" must be a single value`,
		"{a: sql, a: text}":        "already set",
		"{a: sql of b}":            "write sql alone",
		"{args.a: sql}":            "a path starts inside the arguments",
		"{'a[0]': edit of b}":      "is not a path",
		"{'': sql}":                "is not a path",
		"{a: edit}":                `as in "edit of before"`,
		"{a: edit of a}":           "must be another argument of the same object",
		"{a.x: edit of b.y}":       "must be another argument of the same object",
		"{a: edit of b, b: sql}":   "overlap",
		"{a: minor_units of euro}": "needs an ISO 4217 currency code",
	} {
		_, err := withView(view)
		assert.ErrorContains(t, err, want, view)
	}
}
