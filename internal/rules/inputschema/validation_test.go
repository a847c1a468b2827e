package inputschema

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/short"
	"countersign/internal/rules/arguments"
)

const cannotBeChecked = "The arguments cannot be checked against the tool's schema: "

func problemsOf(t *testing.T, schema *Schema, args string) string {
	t.Helper()
	var texts []string
	for _, problem := range schema.Validate(parsed(t, args)) {
		texts = append(texts, problem.Text)
	}
	return strings.Join(texts, "|")
}

// joined makes count texts from a format, in which <i> stands for the index and <next> for the one after.
func joined(count int, format string) string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = strings.NewReplacer("<i>", fmt.Sprint(i), "<next>", fmt.Sprint(i+1)).Replace(format)
	}
	return strings.Join(texts, ",")
}

// filterSchemas are the usual ways to describe {"op":"and"|"or"|"not","of":[…]} and {"op":"text","text":"…"}.
func filterSchemas() map[string]string {
	const self = `{"$ref":"#/$defs/filter"}`
	branches := func(tag, rest string) string {
		var all []string
		for _, op := range []string{"and", "or", "not"} {
			all = append(all, `{"type":"object","required":["op","of"],"properties":{"of":{"type":"array","items":`+self+`},"op":`+fmt.Sprintf(tag, op)+`}`+rest+`}`)
		}
		return "[" + strings.Join(all, ",") + `,{"required":["op","text"],"properties":{"text":{"type":"string"},"op":` + fmt.Sprintf(tag, "text") + `}` + rest + `}]`
	}
	tagged, untagged := branches(`{"const":%q}`, ""), branches(`{"pattern":"^%s$"}`, "")
	with := func(filter string) string {
		return `{"properties":{"filter":` + self + `},"$defs":{"filter":` + filter + `}}`
	}
	anchored := func(anchor, reference string) string {
		return `{"$id":"urn:filter",` + anchor + `,"oneOf":` + strings.ReplaceAll(untagged, self, reference) + `}`
	}
	const below = `{"properties":{"of":{"items":` + self + `}}}`
	return map[string]string{
		"oneOf":        with(`{"oneOf":` + tagged + `}`),
		"anyOf":        with(`{"anyOf":` + branches(`{"enum":[%q]}`, "") + `}`),
		"closed":       with(`{"oneOf":` + branches(`{"const":%q}`, `,"additionalProperties":false`) + `}`),
		"with no tags": with(`{"oneOf":` + untagged + `}`),
		"unevaluated":  with(`{"unevaluatedProperties":false,"oneOf":` + untagged + `}`),
		"nullable":     with(`{"anyOf":[{"type":"null"},{"allOf":[{"oneOf":` + untagged + `}]}]}`),
		"with a base":  with(`{"allOf":[` + below + `,{"oneOf":` + tagged + `}]}`),
		"if":           with(`{"properties":{"text":{"type":"string"}},"if":` + below + `,"then":` + below + `,"else":false}`),
		"$dynamicRef":  with(anchored(`"$dynamicAnchor":"f"`, `{"$dynamicRef":"#f"}`)),
		"$recursiveRef": `{"$schema":"https://json-schema.org/draft/2019-09/schema",` +
			with(anchored(`"$recursiveAnchor":true`, `{"$recursiveRef":"#"}`))[1:],
		"draft 7": `{"$schema":"http://json-schema.org/draft-07/schema#",` +
			strings.ReplaceAll(with(`{"oneOf":` + untagged + `}`)[1:], "$defs", "definitions"),
	}
}

func nestedFilter(depth int, text string) string {
	filter := `{"op":"text","text":` + text + `}`
	for i := range depth {
		filter = `{"op":"` + []string{"and", "or", "not"}[i%3] + `","of":[` + filter + `]}`
	}
	return filter
}

func TestARecursiveFilterIsJudgedAtAnyDepth(t *testing.T) {
	t.Parallel()
	for name, raw := range filterSchemas() {
		schema := compiledSchema(t, raw)
		for _, depth := range []int{1, 12, arguments.MaxDepth/2 - 1} {
			require.Empty(t, problemsOf(t, schema, `{"filter":`+nestedFilter(depth, `"a"`)+`}`), name)
			require.Contains(t, problemsOf(t, schema, `{"filter":`+nestedFilter(depth, "5")+`}`), `The input "filter`, name)
		}
		require.Empty(t, problemsOf(t, schema, `{"filter":{"op":"or","of":[`+joined(50, nestedFilter(5, `"<i>"`))+`]}}`), name)
	}
}

// doubling applies its last subschema 2^60 times to one value.
func doubling(last string) string {
	return `"$defs":{` + joined(60, `"d<i>":{"allOf":[{"$ref":"#/$defs/d<next>"},{"$ref":"#/$defs/d<next>"}]}`) + `,"d60":` + last + `}`
}

func TestWorkPastALimitIsRefusedEvenUnderNot(t *testing.T) {
	short.Skip(t, "uses up all the work that a check of arguments may take")
	t.Parallel()
	const first = `{"$ref":"#/$defs/d0"}`
	for _, c := range []struct{ schema, definitions, value, want string }{
		{first, doubling(`{"minLength":1}`), `"` + strings.Repeat("a", 10_000) + `"`, "steps"},
		{first, doubling(`{"multipleOf":3}`), `3e999`, "steps"},
		{first, doubling(`{"uniqueItems":true}`), `[1e999,2e999]`, "steps"},
		{first, `"$defs":{` + joined(1500, `"d<i>":{"allOf":[{"$ref":"#/$defs/d<next>"}]}`) + `,"d1500":true}`, `1`, "deeper than the limit"},
		{`{"pattern":"` + strings.Repeat("[ab]{1000}", 50) + `c"}`, `"$defs":{}`, `"` + strings.Repeat("a", 200_000) + `"`, "took longer"},
		{`{"pattern":"^(?!x)(?:a?|b){2000000000}c"}`, `"$defs":{}`, `"a"`, "matching the pattern"},
	} {
		schema := compiledSchema(t, `{"properties":{"a":{"not":`+c.schema+`}},`+c.definitions+`}`)
		problems := problemsOf(t, schema, `{"a":`+c.value+`}`)
		require.Contains(t, problems, cannotBeChecked)
		require.Contains(t, problems, c.want)
		require.Empty(t, problemsOf(t, schema, `{}`), "the next call starts afresh")
	}
}

func TestAListOfWrongItemsIsReadOnlyAsFarAsItsLastReportedProblem(t *testing.T) {
	arguments := parsed(t, `{"a":[`+strings.Repeat("1,", 200_000)+`1]}`)
	schema := compiledSchema(t, `{"properties":{"a":{"items":{"type":"string"}}}}`)
	allocations := testing.AllocsPerRun(1, func() { require.Len(t, schema.Validate(arguments), maxProblems) })
	require.Less(t, allocations, 2000.0)
}

func TestItemsThatHashAlikeAreToldApartQuickly(t *testing.T) {
	t.Parallel()
	var items []string
	for shape := range 1 << 15 { // each has the same lists in the same order, nested in another way
		item, open := "[", 1
		for bit := range 15 {
			if item += "["; shape>>bit&1 == 0 {
				item += "],"
			} else {
				open++
			}
		}
		items = append(items, item+"0"+strings.Repeat("]", open))
	}
	schema, list := compiledSchema(t, `{"properties":{"a":{"uniqueItems":true}}}`), strings.Join(items, ",")
	require.Empty(t, problemsOf(t, schema, `{"a":[`+list+`]}`))
	require.Equal(t, `The input "a" must not hold the same item twice.`, problemsOf(t, schema, `{"a":[{"b":1,"c":2},{"c":2.0,"b":1}]}`))
}

func TestADynamicReferenceLeadsToTheOutermostAnchor(t *testing.T) {
	t.Parallel()
	schema := compiledSchema(t, `{"properties":{"a":{"oneOf":[{"$ref":"urn:texts"},{"$ref":"urn:numbers"}]}},"$defs":{
		"table":{"$id":"urn:table","items":{"items":{"$dynamicRef":"#cell"}},"$defs":{"cell":{"$dynamicAnchor":"cell"}}},
		"texts":{"$id":"urn:texts","$ref":"urn:table","$defs":{"cell":{"$dynamicAnchor":"cell","type":"string"}}},
		"numbers":{"$id":"urn:numbers","$ref":"urn:table","$defs":{"cell":{"$dynamicAnchor":"cell","type":"number"}}}}}`)
	require.Empty(t, problemsOf(t, schema, `{"a":[[`+joined(200, "<i>")+`]]}`), "a row's verdict under one anchor does not hold under the other")
	require.NotEmpty(t, problemsOf(t, schema, `{"a":[[`+joined(200, "<i>")+`,""]]}`))
}

func TestPatternsOfOtherLanguagesAreRead(t *testing.T) {
	t.Parallel()
	schema := compiledSchema(t, `{"propertyNames":{"pattern":"^(?!\\.)[\\w-.]+\\@\\p{Greek}$"}}`)
	require.Empty(t, problemsOf(t, schema, `{"a-b@α":1}`))
	require.Equal(t, `The input ".a@α" has a name that the schema does not allow.`, problemsOf(t, schema, `{".a@α":1}`))
}

func TestCallsThatShareASchemaKeepTheirOwnVerdicts(t *testing.T) {
	t.Parallel()
	schema := compiledSchema(t, filterSchemas()["with no tags"])
	var callers sync.WaitGroup
	for i := range 8 {
		arguments := parsed(t, `{"filter":`+nestedFilter(12, []string{`"a"`, "5"}[i%2])+`}`)
		callers.Go(func() {
			for range 20 {
				assert.Len(t, schema.Validate(arguments), i%2)
			}
		})
	}
	callers.Wait()
}

func TestASchemaThatIsTooCostlyToCompileIsRefused(t *testing.T) {
	t.Parallel()
	for want, raw := range map[string]string{
		"values":     `{"required":[` + strings.Repeat("1,", maxSchemaValues) + `1]}`,
		"subschemas": `{"anyOf":[` + joined(maxSubschemas, "{}") + `]}`,
		"references": `{"anyOf":[` + joined(maxSchemaNames+1, `{"$ref":"#/x/<i>"}`) + `]}`,
		"long names": `{"properties":{"` + strings.Repeat("a", 1<<20) + `":{"anyOf":[` + joined(10, "{}") + `]}}}`,
		"an enum":    `{"enum":[` + joined(5000, "[<i>]") + `]}`,
		"patterns":   `{"anyOf":[` + joined(400, `{"pattern":"a{1000}<i>"}`) + `]}`,
	} {
		_, err := Compile([]byte(raw))
		require.ErrorContains(t, err, "the schema is too large")
		require.ErrorContains(t, err, want)
	}
}
