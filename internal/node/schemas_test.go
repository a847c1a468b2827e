package node_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
)

const searchFile = `workspace: search
members:
  - {email: owner@example.com, role: owner, may_grant: [search]}
agents:
  - {name: seeker, scopes: [search]}
  - {name: trainee, may_request: [search]}
  - {name: outsider}
servers:
  - {name: index, url: %q}
tools:
  - {name: index.find, action: read, scope: search, target: "{{args.shelf}}"}
`

const findSchema = `{"type":"object","properties":{
	"shelf":{"type":"string"},
	"filter":{"$ref":"#/$defs/filter"},
	"ids":{"type":"array","items":{"type":"string"}},
	"tags":{"anyOf":[{"type":"array","items":{"type":"string"}},{"type":"null"}]},
	"costly":{"not":{"$ref":"#/$defs/d0"}}},
"$defs":{%s"d60":{"minLength":1},"filter":{"oneOf":[
	{"properties":{"op":{"const":"and"},"of":{"items":{"$ref":"#/$defs/filter"}}},"required":["op","of"]},
	{"properties":{"op":{"const":"or"},"of":{"items":{"$ref":"#/$defs/filter"}}},"required":["op","of"]},
	{"properties":{"op":{"const":"not"},"of":{"items":{"$ref":"#/$defs/filter"}}},"required":["op","of"]},
	{"properties":{"op":{"const":"text"},"text":{"type":"string"}},"required":["op","text"]}]}}}`

func startSearch(t *testing.T) (*stack.Stack, *toolserver.Server) {
	var doubling strings.Builder
	for i := range 60 {
		fmt.Fprintf(&doubling, `"d%d":{"allOf":[{"$ref":"#/$defs/d%[2]d"},{"$ref":"#/$defs/d%[2]d"}]},`, i, i+1)
	}
	tools := toolserver.Start(t)
	tools.Add(toolserver.Tool{Name: "find", Schema: fmt.Sprintf(findSchema, &doubling)})
	return stack.Start(t, fmt.Sprintf(searchFile, tools.URL)), tools
}

func filterCall(depth int, text string) string {
	return `{"shelf":"a","filter":` + strings.Repeat(`{"op":"not","of":[`, depth) + `{"op":"text","text":` + text + `}` + strings.Repeat("]}", depth) + `}`
}

func TestADeepFilterIsJudgedAtBothDoors(t *testing.T) {
	short.Skip(t, "uses up all the work that a check of arguments may take")
	t.Parallel()
	s, tools := startSearch(t)
	seeker := s.Token("seeker")
	for arguments, cause := range map[string]string{
		filterCall(12, "5"): "must be of type string, not number",
		filterCall(60, "5"): "must be of type string, not number",
		`{"shelf":"a","costly":"` + strings.Repeat("a", 10_000) + `"}`: "cannot be checked against the tool",
	} {
		reply := seeker.Propose("index.find", arguments)
		require.Equal(t, []string{"invalid_arguments"}, reply.ReasonCodes)
		require.Contains(t, reply.Reasons[0], cause)
		require.Contains(t, callOverMCP(seeker, "index.find", arguments).body, cause)
	}
	require.Empty(t, tools.Received("find"))

	for _, depth := range []int{12, 60} {
		require.Equal(t, api.Confirmed, seeker.Propose("index.find", filterCall(depth, `"a"`)).State)
		callOverMCP(seeker, "index.find", filterCall(depth, `"b"`))
	}
	require.Len(t, tools.Calls("find"), 4)
}

func TestACallThatNoScopeCouldAllowIsNotValidated(t *testing.T) {
	t.Parallel()
	s, tools := startSearch(t)
	outsider := s.Token("outsider")
	require.Contains(t, s.Token("trainee").Propose("index.find", filterCall(12, "5")).ReasonCodes, "invalid_arguments")

	reply := outsider.Propose("index.find", filterCall(12, "5"))
	require.Equal(t, []string{"missing scope: search"}, reply.Reasons)
	require.Equal(t, "a", s.Operation(reply.ID).Target, "the record still says what was tried")
	require.Equal(t, []string{"missing scope: search"}, outsider.Propose("index.find", `{"ids":[1]}`).Reasons, "it has no shelf for the target")
	require.Contains(t, callOverMCP(outsider, "index.find", filterCall(13, "5")).body, `"reason_codes":["missing_scope"]`)
	require.Empty(t, tools.Received("find"))
}

func TestALargeListOfWrongItemsTakesLittleMoreMemoryThanItsValues(t *testing.T) {
	short.Skip(t, "works on many megabytes")
	s, tools := startSearch(t)
	seeker := s.Token("seeker")
	const size = mib
	for _, name := range []string{"ids", "tags"} {
		arguments := `{"shelf":"a","` + name + `":[` + strings.Repeat("1,", size/2) + `1]}`
		_, held := memoryOf(func() {
			require.Equal(t, http.StatusUnprocessableEntity, seeker.Propose("index.find", arguments).Status)
		})
		require.Less(t, held, 64*size, name)
	}
	require.Empty(t, tools.Received("find"))
}
