package inputschema

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/short"
)

func TestLongHonestCallsPass(t *testing.T) {
	short.Skip(t, "works on many megabytes")
	t.Parallel()
	list := func(count int, item string) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }
	codes := joined(2000, `{"const":"C<i>","title":"Country <i>"}`)
	tagged := joined(250, `{"properties":{"k":{"const":<i>}}}`) + `,{"type":"null"}`
	conditions := joined(100, `{"if":{"properties":{"k":{"const":"k<i>"}}},"then":{"required":["k"]}}`)
	for schema, value := range map[string]string{
		`{"items":{"oneOf":[` + codes + `]}}`:      list(50_000, `"C200"`),
		`{"items":{"anyOf":[` + tagged + `]}}`:     list(10_000, `{"k":249}`),
		`{"items":{"allOf":[` + conditions + `]}}`: list(3000, `{"k":"k7"}`),
		`{"pattern":"^(?:(?!<script).|\\n)*$"}`:    `"` + strings.Repeat("abc ", 250_000) + `"`,
	} {
		require.Empty(t, problemsOf(t, compiledSchema(t, `{"properties":{"v":`+schema+`}}`), `{"v":`+value+`}`), "%.80s", schema)
	}
}

func TestAFaultIsNamedWithinTheFormThatATagPicks(t *testing.T) {
	t.Parallel()
	schema := compiledSchema(t, filterSchemas()["oneOf"])
	const noForm = `The input "filter" does not fit exactly one of the forms that the schema allows.`
	for filter, want := range map[string]string{
		nestedFilter(1, "5"): `The input "filter.of.0.text" must be of type string, not number.`,
		`{"op":"and"}`:       `The input "filter.of" is required and missing.`,
		`{"op":"xor"}`:       noForm,
		`{}`:                 noForm,
	} {
		require.Equal(t, want, problemsOf(t, schema, `{"filter":`+filter+`}`))
		require.Equal(t, want, problemsOf(t, schema, `{"filter":`+filter+`,"long":"`+strings.Repeat("a", 4<<10)+`"}`), "when it is folded")
	}
}

func TestAConstantIsComparedWithAllOfALongValue(t *testing.T) {
	t.Parallel()
	rows := "[" + joined(500, `{"n":<i>}`) + "]"
	schema := compiledSchema(t, `{"properties":{"same":{"const":`+rows+`},"other":{"not":{"enum":[`+rows+`]}}}}`)
	require.Empty(t, problemsOf(t, schema, `{"same":`+rows+`,"other":[]}`))
	require.Equal(t, `The input "other" is not allowed by the schema.`, problemsOf(t, schema, `{"other":`+rows+`}`))
}
