package operations_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
)

func TestValuesStayExact(t *testing.T) {
	s := shop.Start(t, shop.Rule(`{name: odd, when: "has(args.id) && args.id == 9007199254740993", approvals: 1}`)...)
	clerk := s.Token("clerk")
	even := expect.Confirmed(t, clerk.Propose("shop.pay", `{"id":9007199254740992}`))
	odd := expect.Blocked(t, clerk.Propose("shop.pay", `{"id":9007199254740993}`))
	require.NotEqual(t, even.ID, odd.ID)
	s.Approve(stack.Owner, odd.ID)
	done := clerk.Await(odd.ID, api.Confirmed)
	require.Equal(t, `{"id":9007199254740993}`, string(done.Arguments))
	require.Contains(t, string(done.Result), `"structuredContent":{"id":9007199254740993}`)

	const spelled = `{"z":1.10,"a":"<\u00e9>\u2028","huge":1e400}`
	require.Equal(t, spelled, string(expect.Confirmed(t, clerk.Propose("shop.pay", spelled)).Arguments))
	require.Equal(t, spelled, string(s.Tools.Calls("pay")[2].Arguments))
}

func TestDefaultsAreNeverFilledIn(t *testing.T) {
	s := shop.StartWith(t, []toolserver.Tool{{Name: "pay", Schema: `{"type":"object","properties":{"amount":{},"currency":{"default":"USD"}}}`}})
	trainee := s.Token("trainee")
	call := expect.Blocked(t, shop.Pay(trainee, 5))
	s.Approve(stack.Owner, call.ID)
	trainee.Await(call.ID, api.Confirmed)
	for _, arguments := range [][]byte{call.Arguments, s.Operation(call.ID).Arguments, s.Tools.Calls("pay")[0].Arguments} {
		require.Equal(t, `{"amount":5}`, string(arguments))
	}
}

func TestAmbiguousAndInvalidArgumentsAreRefusedByName(t *testing.T) {
	s := shop.StartWith(t, []toolserver.Tool{{Name: "pay", Schema: `{"type":"object","required":["name"],
		"properties":{"name":{"type":"string"},"env":{"type":"object"}}}`}})
	clerk := s.Token("clerk")
	for arguments, cause := range map[string]string{
		`{"name":"a","amount":1,"amount":2}`: "amount",
		`{"name":"a","Name":"b"}`:            "Name",
		`{"name":7}`:                         "name",
		`{}`:                                 "missing input: name",
		`[1]`:                                "object",
	} {
		reply := clerk.Propose("shop.pay", arguments)
		require.Equal(t, http.StatusUnprocessableEntity, reply.Status, reply.Body)
		require.Contains(t, fmt.Sprint(reply.Reasons, reply.Detail), cause)
	}
	require.Empty(t, s.Tools.Received("pay"))
	expect.Confirmed(t, clerk.Propose("shop.pay", `{"name":"a","env":{"http_proxy":"x","HTTP_PROXY":"y"}}`))
}

func TestNULHarmsNeitherItsCallNorItsBatch(t *testing.T) {
	s := shop.Start(t, shop.PayWith(`target: "{{args.text}}", consequence: "Says {{args.text}}"`)...)
	clerk, _ := s.Token("clerk").OpenRun(`{"intent":"a\u0000b"}`)
	for _, reply := range stack.AtOnce(20, func(i int) stack.Reply { return clerk.Propose("shop.pay", fmt.Sprintf(`{"text":"%d\u0000"}`, i)) }) {
		require.Contains(t, string(expect.Confirmed(t, reply).Result), `\u0000`)
		require.Contains(t, s.Operation(reply.ID).Target, "\x00")
	}
	expect.Problem(t, clerk.Post("/operations", `{"tool":"shop.\u0000"}`), http.StatusUnprocessableEntity, "invalid_tool_name")
	expect.Problem(t, clerk.Post("/operations", `{"tool":"shop.look","run_id":"\u0000"}`), http.StatusNotFound, "not_found")
	expect.Problem(t, clerk.Get("/operations/%00"), http.StatusNotFound, "not_found")
}

func TestForbiddenUnknownAndBrokenToolsAreToldApart(t *testing.T) {
	s := shop.StartWith(t, []toolserver.Tool{{Name: "wipe"}, {Name: "broken", Schema: `{"type":"object","properties":{"a":{"$ref":"#/nowhere"}}}`}},
		"{name: shop.look,", "{name: [shop.look, shop.broken, shop.gone],")
	clerk := s.Token("clerk")
	for tool, code := range map[string]string{
		"shop.wipe": "tool_not_permitted", "shop.gone": "unknown_tool", "shop.nothing": "unknown_tool", "nothing": "unknown_tool", "shop.broken": "tool_unusable",
	} {
		reply := expect.Denied(t, clerk.Propose(tool, `{}`), code)
		require.Contains(t, reply.Reasons[0], tool)
		require.Equal(t, []string{code}, s.Operation(reply.ID).ReasonCodes)
	}
	expect.Confirmed(t, clerk.Propose("shop.look", `{}`))
	require.Len(t, s.Tools.Received(""), 1)
}

func TestARuleThatCannotBeEvaluatedStopsTheCall(t *testing.T) {
	s := shop.Start(t, shop.Rule(`{name: large, tools: shop.pay, when: args.amount > 100, approvals: 1}`)...)
	clerk := s.Token("clerk")
	expect.Denied(t, clerk.Propose("shop.pay", `{"amount":"5000"}`), "rule_error")
	expect.Denied(t, clerk.Propose("shop.pay", `{}`), "rule_error")
	require.Empty(t, s.Tools.Received("pay"))
}

func TestSentencesHoldNoSecretAndCannotBeBlankedByOne(t *testing.T) {
	s := shop.Start(t, shop.PayWith(`mask: [card], consequence: 'Pays {{args.to}} {{money(args.card.limit, "USD")}} with {{args.password}}.', `+
		`link: "https://bank.example.com/to/{{args.to}}"`)...)
	call := expect.Blocked(t, s.Token("trainee").Propose("shop.pay", `{"to":"a/../b c","password":"a/../b c","card":{"limit":1234}}`))
	require.Equal(t, "Pays a/../b c •••••• with ••••••.", call.Consequence)
	require.Equal(t, "https://bank.example.com/to/a%2F..%2Fb%20c", s.Operation(call.ID).Link)
}
