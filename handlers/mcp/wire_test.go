package mcp_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/handlers/common"
	"countersign/internal/api"
	"countersign/internal/api/rawjson"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/node"
)

func TestBadInputIsNamedAndNothingIsSent(t *testing.T) {
	t.Parallel()
	s, server := startWith(t, toolserver.Tool{Name: "pay", Schema: `{"type":"object","properties":{"name":{"type":"string"}}}`})
	w := dial(t, s, "worker", "/mcp/app", handshake)
	call := func(params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`
	}
	for _, c := range []struct {
		body   string
		status int
		says   string
	}{
		{``, 400, "the body is empty"},
		{`{"jsonrpc":`, 400, "malformed JSON"},
		{call(`{"name":"pay","arguments":{"a":}}`), 400, "malformed JSON"},
		{call(`{"name":"pay"}`) + "{}", 400, "more follows"},
		{`7`, 400, "must be a JSON object"},
		{call(`[]`), 400, "params must be a JSON object"},
		{`{"id":1,"method":"ping"}`, 400, "jsonrpc"},
		{`{"jsonrpc":"2.0","id":null,"method":"ping"}`, 400, "the id must be"},
		{`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"pay"}}`, 400, "needs an id"},
		{`[` + call(`{"name":"pay"}`) + `]`, 400, "has batches"},
		{call(`{"name":"read","n\u0061me":"pay"}`), 400, `duplicate key \"name\"`},
		{call(`{"name":"pay","_meta":{"countersign/key":"a","countersign/key":"b"}}`), 400, "duplicate key"},
		{call(`{"name":"pay","_meta":{"countersign/key":7}}`), 200, "must be a string"},
		{call(`{"name":"pay","_meta":{"countersign/kye":"a"}}`), 200, "unknown key"},
		{call(`{}`), 200, "names no tool"},
		{call(`{"name":"pay","arguments":[]}`), 200, "must be a JSON object"},
		{call(`{"name":"pay","arguments":{"amount":1,"amount":2}}`), 200, "amount"},
		{call(`{"name":"pay","arguments":{"name":"a","Name":"b"}}`), 200, "Name"},
		{call(`{"name":"pay","arguments":{"name":"` + strings.Repeat("x", common.MaxBody) + `"}}`), 413, "too large"},
	} {
		r := w.post(c.body)
		require.Equal(t, c.status, r.Status, r.Body)
		require.Contains(t, r.Body, c.says)
		require.True(t, r.Error.Code != 0 || r.Result.Has("isError"), r.Body)
	}
	require.Empty(t, server.Received(""))
}

func TestTheDoorItself(t *testing.T) {
	t.Parallel()
	s, server := startWith(t, toolserver.Tool{Name: "read"})
	status := func(path, revision, header, value string) int {
		w := dial(t, s, "worker", path, revision)
		w.header.Set(header, value)
		return w.ask("tools/list", "{}").Status
	}
	require.Equal(t, 200, status("/mcp", handshake, "Origin", s.URL))
	require.Equal(t, 403, status("/mcp", handshake, "Origin", "https://example.com"))
	require.Equal(t, 403, status("/mcp", handshake, "Origin", "null"))
	require.Equal(t, 400, status("/mcp", "2099-01-01", "Accept", "*/*"))
	require.Equal(t, 400, status("/mcp", stateless, "Mcp-Method", "tools/call"))
	require.Equal(t, 400, status("/mcp?names=short", handshake, "Accept", "*/*"))
	require.Equal(t, 404, status("/mcp/other", handshake, "Accept", "*/*"))

	agent := s.Token("worker")
	w := dial(t, s, "worker", "/mcp", handshake)
	w.token = agent.Token
	require.Equal(t, api.Confirmed, w.call("app.read", "{}").operation().State)
	require.Empty(t, server.Calls("read")[0].Header.Get("Authorization"))
	require.NoError(t, s.Authority.RevokeToken(t.Context(), s.Operator(), agent.ID))
	for _, token := range []string{agent.Token, "", "nonsense"} {
		w.token = token
		r := w.call("app.read", "{}")
		require.Equal(t, http.StatusUnauthorized, r.Status)
		require.Contains(t, r.Header.Get("WWW-Authenticate"), "Bearer")
	}
	require.Len(t, server.Received(""), 1)
}

func TestBatchesInTheOldestRevision(t *testing.T) {
	t.Parallel()
	s, _ := startWith(t, toolserver.Tool{Name: "read"})
	w := dial(t, s, "worker", "/mcp", revisions[0])
	answers := rawjson.Elements([]byte(w.post(`[{"jsonrpc":"2.0","method":"notifications/initialized"},` +
		w.message("tools/call", callOf("app.read", `{"a":1}`), `{"progressToken":1}`) + `,7]`).Body))
	require.Len(t, answers, 2)
	require.Equal(t, api.Confirmed, replyOf(answers[0]).operation().State)
	require.Equal(t, -32600, replyOf(answers[1]).Error.Code)
}

func TestValuesStayExactAndTheOperationCannotBeForged(t *testing.T) {
	t.Parallel()
	const (
		arguments = `{"n":9007199254740993,"d":1.10,"s":"a\u0000<\u00e9"}`
		members   = `"content":[{"type":"text","text":"\u0000\ud83d","x":1e400}],"structuredContent":{"n":9007199254740993},"novel":[1.0]`
	)
	server := scripted(t, func(string, rawjson.Object) string {
		return `{` + members +
			`,"_META":{"countersign/operation":1},"\u005fmeta":{"Countersign/operation":{"id":"forged"},"theirs":9007199254740993}}`
	})
	s := stack.Share(t, fmt.Sprintf(workspace, "url: "+server.URL))
	for _, revision := range revisions {
		r := dial(t, s, "worker", "/mcp/app", revision).call("read", arguments, `{"traceparent":"00-1","other":1}`)
		require.Contains(t, r.Body, fmt.Sprintf(`{%s,"_meta":{"theirs":9007199254740993,"countersign/operation":{"id":%q,`+
			`"state":"confirmed"}}`, members, r.operation().ID))
	}
	call := server.Calls("read")[0]
	require.Equal(t, arguments, string(call.Arguments))
	require.Contains(t, string(call.Meta), `"traceparent":"00-1"`)
	require.NotContains(t, string(call.Meta), "other")

	w := dial(t, s, "worker", "/mcp/app", handshake)
	blocked := w.call("gated", arguments).operation()
	require.Equal(t, arguments, string(blocked.Arguments))
	require.NotEqual(t, blocked.ID, w.call("gated", strings.Replace(arguments, "993", "992", 1)).operation().ID)
	s.Approve(stack.Owner, blocked.ID)
	require.Contains(t, w.await(blocked.ID).Body, members)
	require.Contains(t, w.call("gated", arguments).text(), `\u0000\ud83d`, "a duplicate holds the earlier result")
}

func TestNewerResultsAreTranslated(t *testing.T) {
	t.Parallel()
	server := scripted(t, func(string, rawjson.Object) string {
		return `{"resultType":"complete","content":[{"type":"resource_link","uri":"a://b","name":"b"}],"structuredContent":[1]}`
	})
	s := stack.Share(t, fmt.Sprintf(workspace, "url: "+server.URL))
	for _, revision := range revisions {
		r := dial(t, s, "worker", "/mcp/app", revision).call("read", "{}")
		require.Contains(t, r.text(), "a://b")
		require.Equal(t, revision == revisions[0], strings.Contains(r.text(), `"type":"text"`))
		require.Equal(t, revision == stateless, r.Result.Has("structuredContent"))
		require.Equal(t, revision == stateless, r.Result.Has("resultType"))
	}
}

func TestPlainNamesAreDistinctAndStable(t *testing.T) {
	t.Parallel()
	long := "read" + strings.Repeat("x", 65)
	server := toolserver.Start(t)
	for _, name := range []string{"read", "read.all", "read_all", "read__all", "read-0123456789ab", long + "1", long + "2"} {
		server.Add(toolserver.Tool{Name: name})
	}
	server.Add(toolserver.Tool{Name: "read_broken", Schema: `{"type":"object","properties":{"a":{"$ref":"#/nowhere"}}}`})
	file := stack.Edit(t, fmt.Sprintf(workspace, "url: "+server.URL), "tools:\n",
		"  - {name: app_, url: "+server.URL+"}\ntools:\n  - {name: app_.*, action: read, scope: use}\n")
	s, second := stack.ShareTwo(t, file)
	w := dial(t, s, "worker", "/mcp?names=plain", stateless)
	names, reached := w.toolNames(), map[string]bool{}
	require.Contains(t, names, "app__read")
	other := w.on(second)
	for _, name := range names {
		require.Regexp(t, `^[A-Za-z0-9_-]{1,64}$`, name)
		reached[s.Operation(other.call(name, "{}").operation().ID).Tool] = true
	}
	require.Len(t, reached, 14)
	require.Len(t, server.Calls(""), 14)
	require.Contains(t, w.call("app__read_broken", "{}").Error.Message, "cannot be used")
}

func TestALongListIsPaged(t *testing.T) {
	t.Parallel()
	var tools []toolserver.Tool
	for i := range 1003 {
		tools = append(tools, toolserver.Tool{Name: fmt.Sprintf("read%04d", i)})
	}
	s, _ := startWith(t, tools...)
	w := dial(t, s, "worker", "/mcp/app", stateless)
	w.call("read0000", "{}") // which waits for the server however long it takes
	first := w.ask("tools/list", "{}").Result
	require.Equal(t, "private", first.Text("cacheScope"))
	last := w.ask("tools/list", fmt.Sprintf(`{"cursor":%s}`, first.Get("nextCursor"))).Result
	require.Len(t, rawjson.Elements(first.Get("tools")), 1000+4)
	require.Len(t, rawjson.Elements(last.Get("tools")), 3)
	require.False(t, last.Has("nextCursor"))
	require.Equal(t, -32602, w.ask("tools/list", `{"cursor":"?"}`).Error.Code)
}

func TestEachMemberCallsWithTheirOwnHeaders(t *testing.T) {
	t.Parallel()
	server := toolserver.Start(t)
	server.Add(toolserver.Tool{Name: "read"})
	server.Add(toolserver.Tool{Name: "gated"})
	file := fmt.Sprintf(workspace, "url: "+server.URL+`, headers: {Authorization: "${shared}", X-Team: acme}, member_headers: [
      {member: Support@example.com, headers: {authorization: "${support}"}}, {member: finance@example.com, headers: {Authorization: "${finance}"}}]`)
	s := stack.Start(t, stack.Edit(t, file, "action: destructive,",
		`action: destructive, precondition: {tool: app.read, holds: "!is_error"},`),
		func(o *node.Options) { o.Getenv = func(name string) (string, bool) { return name, true } })
	sessions := map[string]string{}
	for actor, account := range map[string]string{
		"worker": "shared", "worker for owner@example.com": "shared", "worker for support@example.com": "support",
		"worker for finance@example.com": "finance",
	} {
		before, w := len(server.Calls("")), dial(t, s, actor, "/mcp/app", handshake)
		id := w.call("gated", "{}").operation().ID
		s.Approve(stack.Owner, id)
		require.Equal(t, api.Confirmed, w.await(id).operation().State)
		for _, call := range server.Calls("")[before:] {
			require.Equal(t, []string{account}, call.Header.Values("Authorization"))
			require.Equal(t, "acme", call.Header.Get("X-Team"))
			sessions[call.Header.Get("Mcp-Session-Id")] = account
		}
	}
	require.Len(t, sessions, 3)
}
