package inputschema

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/short"
	"countersign/internal/rules/arguments"
)

// schemaMaker writes random schemas and values from a few names, so that they often meet.
type schemaMaker struct{ *rand.Rand }

func (m schemaMaker) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

// In a keyword, @ stands for a subschema.
var randomKeywords = []string{
	`"type":"object"`, `"type":["array","integer"]`, `"const":1`, `"enum":["a",1.0,[1],null]`, `"minimum":1`, `"multipleOf":2`,
	`"pattern":"^a"`, `"maxLength":1`, `"format":"date"`, `"required":["a"]`, `"minItems":2`, `"uniqueItems":true`, `"maxContains":1`,
	`"properties":{"a":@,"b":@}`, `"properties":{"a":{"const":1},"c":@}`, `"patternProperties":{"b|c":@}`, `"additionalProperties":@`,
	`"propertyNames":@`, `"unevaluatedProperties":@`, `"dependentSchemas":{"a":@}`, `"dependencies":{"a":["b"],"c":@}`,
	`"dependentRequired":{"b":["c"]}`, `"items":@`, `"prefixItems":[@]`, `"contains":@`, `"unevaluatedItems":@`,
	`"allOf":[@,@]`, `"anyOf":[@,@]`, `"oneOf":[@,@,@]`, `"not":@`, `"if":@,"then":@,"else":@`,
	`"const":[[],[]]`, `"enum":[{"a":{},"c":[]},2]`, `"oneOf":[{"const":1},{"enum":[1.0,"a",2]},@]`,
	`"anyOf":[{"const":"a"},{"const":2,"not":@}]`,
	`"oneOf":[{"properties":{"a":{"const":1},"c":@}},{"allOf":[@,{"properties":{"a":{"enum":["a",2]},"d":@}}]}]`,
	`"$ref":"#"`, `"$ref":"#/$defs/d"`, `"items":{"$ref":"#/$defs/d"}`, `"additionalProperties":{"$ref":"#"}`,
}

func (m schemaMaker) schema(depth int) string {
	if depth == 0 || m.IntN(8) == 0 {
		return m.pick("true", "false", "{}", `{"type":"number"}`, `{"type":"string"}`)
	}
	var keywords []string
	for range 1 + m.IntN(3) {
		keyword := m.pick(randomKeywords...)
		name, _, _ := strings.Cut(keyword, ":")
		if strings.Contains(strings.Join(keywords, ""), name) {
			continue
		}
		for strings.Contains(keyword, "@") {
			keyword = strings.Replace(keyword, "@", m.schema(depth-1), 1)
		}
		keywords = append(keywords, keyword)
	}
	return "{" + strings.Join(keywords, ",") + "}"
}

// value pads some objects and lists, so that they are not folded and their parts are.
func (m schemaMaker) value(depth int) string {
	padding := strings.Repeat(" ", []int{0, 0, 0, 3 << 10}[m.IntN(4)])
	switch shape := m.IntN(4); {
	case depth == 0 || shape == 0:
		return m.pick("1", "1.0", "2", "0.5", `"a"`, `"bc"`, "null", "[]", "{}")
	case shape == 1:
		more := []int{0, 1, 1, 40}[m.IntN(4)] // some are worth remembering
		return "[" + padding + strings.Repeat(m.value(depth-1)+",", more) + m.value(depth-1) + "]"
	}
	return fmt.Sprintf(`{%s%q:%s,%q:%s}`, padding, m.pick("a", "b"), m.value(depth-1), m.pick("c", "d"), m.value(depth-1))
}

func TestVerdictsAreThoseOfTheLibraryAlone(t *testing.T) {
	short.Skip(t, "compiles many random schemas")
	t.Parallel()
	m := schemaMaker{rand.New(rand.NewPCG(15, 1))}
	verdicts := map[bool]int{}
	for range 600 {
		draft := m.pick("https://json-schema.org/draft/2020-12", "https://json-schema.org/draft/2019-09", "http://json-schema.org/draft-07")
		raw := fmt.Sprintf(`{"$schema":"%s/schema","allOf":[%s],"$defs":{"d":%s}}`, draft, m.schema(3), m.schema(2))
		document, err := arguments.Decode([]byte(raw))
		require.NoError(t, err)
		compiler := jsonschema.NewCompiler()
		require.NoError(t, compiler.AddResource(schemaURL, document))
		plain, ours := compiler.MustCompile(schemaURL), compiledSchema(t, raw)
		for range 10 {
			text := m.value(3)
			value, err := arguments.Decode([]byte(text))
			require.NoError(t, err)
			fits := plain.Validate(value) == nil
			folded, err := arguments.DecodeFolded([]byte(text))
			require.NoError(t, err)
			require.Equal(t, fits, len(newValidation(ours).run(folded, len(text))) == 0, "%s\n%s", raw, text)
			verdicts[fits]++
		}
	}
	require.Greater(t, min(verdicts[true], verdicts[false]), 1500)
}
