package rest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/handlers/common"
	"countersign/handlers/rest"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/stack"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func TestBadRequestsNameTheirCauseAndSendNothing(t *testing.T) {
	t.Parallel()
	s := stack.ShareBilling(t)
	agent := s.Token("refunder")
	for _, c := range []struct {
		method, path, body string
		status             int
		cause              string
	}{
		{"POST", "/operations", `{"tool":"billing.refund","arguments":{"password":"hunter2"`, 400, "malformed JSON: it ends too early"},
		{"POST", "/operations", `{"tool":"billing.refund"} {}`, 400, "malformed JSON at byte"},
		{"POST", "/operations", "{\"tool\":\"\xff\"}", 400, "invalid UTF-8"},
		{"POST", "/operations", ``, 400, "body is required"},
		{"POST", "/operations", `{"tool":"a","tool":"b"}`, 422, `duplicate key "tool"`},
		{"POST", "/operations", `{"tool":"billing.refund","arguments":{"amount":1,"amount":"hunter2"}}`, 422,
			`duplicate key "amount" at /arguments/amount`},
		{"POST", "/operations", `{"tool":"billing.refund","approved":true}`, 422, `unknown key "approved"`},
		{"POST", "/operations", `{"Tool":"billing.refund"}`, 422, `unknown key "Tool"`},
		{"POST", "/operations", `{"tool":7}`, 422, "/tool must be a string"},
		{"POST", "/operations", `[]`, 422, "the document must be an object"},
		{"POST", "/operations", `{}`, 422, "names no tool"},
		{"POST", "/operations", `{"tool":"` + strings.Repeat("a", common.MaxBody) + `"}`, 413, fmt.Sprint("the limit is ", common.MaxBody)},
		{"POST", "/runs", `{"budget":{"calls":1}}`, 422, `unknown key "calls" at /budget/calls`},
		{"POST", "/runs", `{"budget":{"tool_calls":1.5}}`, 422, "/budget/tool_calls must be a whole number"},
		{"POST", "/runs", `{"deadline":"soon"}`, 422, "/deadline: it must be a length of time"},
		{"POST", "/operations/op_1/cancel", `{"force":true}`, 422, `unknown key "force"`},
		{"POST", "/operations/op_1/approve", ``, 404, "no such endpoint"},
		{"GET", "/operations/op_1?wait=soon", ``, 422, "query.wait"},
		{"GET", "/operations/op_1?wait=NaN", ``, 422, "wait"},
		{"GET", "/operations?state=confirmed", ``, 422, "query.state"},
		{"GET", "/operations?tool=a", ``, 422, "query.tool"},
	} {
		reply := agent.Do(c.method, c.path, c.body)
		about := fmt.Sprintf("%s %s %.80s: %s", c.method, c.path, c.body, reply.Body)
		require.Equal(t, c.status, reply.Status, about)
		require.Contains(t, reply.Detail, c.cause, about)
		require.Equal(t, "application/problem+json", reply.Header.Get("Content-Type"), about)
		require.NotContains(t, reply.Body, "hunter2")
	}
	require.Empty(t, s.Tools.Received(""))
}

func TestABadTokenIsRefused(t *testing.T) {
	t.Parallel()
	s := stack.ShareBilling(t)
	for _, token := range []string{"", "cs_nothing", s.Token("reader").ID} {
		reply := s.Agent(token).Propose("billing.get_plan", `{"workspace_id":"ws_284"}`)
		require.Equal(t, http.StatusUnauthorized, reply.Status)
		require.Contains(t, reply.Header.Get("WWW-Authenticate"), "Bearer")
	}
}

func TestARestartedAgentFindsItsWork(t *testing.T) {
	t.Parallel()
	s := stack.ShareBilling(t)
	done := s.Token("assistant").Keyed("export").Propose("billing.export_invoices", stack.ExportArguments)
	waiting := s.Token("assistant").Keyed("cancel").Propose("billing.cancel_plan", stack.CancelArguments)
	restarted := s.Token("assistant")
	for query, ids := range map[string][]string{
		"state=open": {waiting.ID}, "state=open&key=cancel": {waiting.ID}, "state=open&key=export": nil, "key=export": {done.ID},
		"key=other": nil, "after=" + waiting.ID: nil,
	} {
		var found []string
		for _, op := range stack.Into[rest.OperationList](t, restarted.Get("/operations?"+query)).Operations {
			found = append(found, op.ID)
		}
		require.Equal(t, ids, found, query)
	}
	require.Empty(t, stack.Into[rest.OperationList](t, s.Token("reader").Get("/operations?key=cancel")).Operations)
}

func TestTheAPIDescribesItself(t *testing.T) {
	t.Parallel()
	s := stack.ShareBilling(t)
	type endpoint struct {
		Responses map[string]struct{ Description string }
	}
	description := stack.Into[struct {
		OpenAPI string
		Paths   map[string]map[string]endpoint
	}](t, s.Agent("").Get("/openapi.json"))
	require.Equal(t, "3.1.0", description.OpenAPI)
	require.Equal(t, "Open", description.Paths["/api/v1/operations"]["post"].Responses["202"].Description)
	require.Contains(t, description.Paths, "/api/v1/runs/{id}/resume")
}
