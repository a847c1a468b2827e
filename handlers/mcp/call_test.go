package mcp_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
)

func TestEachOutcomeInEachRevision(t *testing.T) {
	t.Parallel()
	s, server := startWith(t, toolserver.Tool{Name: "read", Schema: `{"type":"object","required":["n"]}`},
		toolserver.Tool{Name: "gated"}, toolserver.Tool{Name: "forbidden"})
	shift := map[string]int{stateless: 1000}
	for i, revision := range revisions {
		w, arguments := dial(t, s, "worker", "/mcp", revision), fmt.Sprintf(`{"n":%d}`, i)
		if revision != stateless {
			require.Equal(t, revision, w.initialize("{}").Result.Text("protocolVersion"))
		}
		require.Equal(t, []string{"app.gated", "app.read"}, w.toolNames())

		ran := w.call("app.read", arguments)
		require.Equal(t, "application/json", ran.Header.Get("Content-Type"))
		require.Equal(t, arguments, string(ran.Result.Get("structuredContent")))
		require.Equal(t, api.Confirmed, ran.operation().State)
		require.Equal(t, revision == stateless, ran.Result.Text("resultType") == "complete")

		invalid := w.call("app.read", "{}")
		require.True(t, invalid.Result.Has("isError"))
		require.Contains(t, invalid.text(), "missing input: n")

		denied, unknown := w.call("app.forbidden", "{}"), w.call("app.nothing", "{}")
		require.Equal(t, []int{200, -32001 + shift[revision]}, []int{denied.Status, denied.Error.Code})
		require.Equal(t, "AUTHORIZATION_DENIED", denied.Error.Data["gpars_code"])
		require.Equal(t, -32602, unknown.Error.Code)

		blocked := w.call("app.gated", arguments)
		id := blocked.operation().ID
		require.True(t, blocked.Result.Has("isError"))
		require.Nil(t, blocked.Result.Get("structuredContent"))
		require.Contains(t, blocked.text(), s.URL+"/w/"+s.Workspace+"/operations/"+id)
		require.Len(t, server.Calls("gated"), i)
		s.Approve(stack.Owner, id)
		require.Equal(t, arguments, string(w.await(id).Result.Get("structuredContent")))
		require.Len(t, server.Calls("gated"), i+1)
	}
	server.Stop()
	for _, revision := range revisions {
		down := dial(t, s, "worker", "/mcp/app", revision).call("read", `{"n":1}`)
		require.Equal(t, -32002+shift[revision], down.Error.Code, down.Body)
		require.Equal(t, "SERVER_UNAVAILABLE", down.Error.Data["gpars_code"])
	}
	require.Empty(t, server.Received("forbidden"))
}

func TestRetriesAndRepeats(t *testing.T) {
	t.Parallel()
	s, server := startWith(t, toolserver.Tool{Name: "pay"}, toolserver.Tool{Name: "gated"}, toolserver.Tool{Name: "read"},
		toolserver.Tool{Name: "lossy"})
	w := dial(t, s, "worker", "/mcp/app", handshake)
	const key, otherKey = `{"countersign/key":"a"}`, `{"countersign/key":"b"}`

	paid := w.call("pay", `{"amount":5,"to":"x"}`, key).operation()
	replayed := w.call("pay", `{"amount":5,"to":"x"}`, key)
	require.Contains(t, replayed.text(), "Replayed:")
	require.False(t, replayed.Result.Has("isError"))
	require.Equal(t, paid.ID, replayed.operation().ID)
	require.Equal(t, "key_reused", w.call("pay", `{"amount":1000}`, key).Error.Data["code"])
	duplicate := w.call("pay", `{"to":"x","amount":5.0}`)
	require.True(t, duplicate.Result.Has("isError"))
	require.Regexp(t, `Duplicate:.*amount`, duplicate.text())
	require.Len(t, server.Calls("pay"), 1)

	repeat := w.call("countersign_repeat", fmt.Sprintf(`{"id":%q}`, paid.ID)).operation()
	s.Approve(stack.Owner, repeat.ID)
	require.Equal(t, api.Confirmed, w.await(repeat.ID).operation().State)
	require.Len(t, server.Calls("pay"), 2)

	waiting := w.call("gated", "{}", `{"countersign/key":"c"}`).operation()
	require.True(t, w.call("gated", "{}").operation().Replayed)
	require.True(t, w.call("gated", "{}", otherKey).operation().Duplicate)
	require.Contains(t, w.call("countersign_wait", "{}").text(), waiting.ID)
	require.Equal(t, api.Cancelled, w.call("countersign_withdraw", fmt.Sprintf(`{"id":%q}`, waiting.ID)).operation().State)
	require.Empty(t, server.Received("gated"))

	server.Fail("lossy", 1, toolserver.DropAfter)
	lost := w.call("lossy", `{"a":1,"b":2}`).operation()
	require.Equal(t, api.Unknown, lost.State)
	require.Equal(t, lost.ID, w.call("lossy", `{"b":2,"a":1}`, `{"countersign/key":"fresh"}`).operation().ID)
	require.Len(t, server.Received("lossy"), 1)

	require.NotEqual(t, w.call("read", "{}").operation().ID, w.call("read", "{}").operation().ID)
}

func TestRunsAndBuiltins(t *testing.T) {
	t.Parallel()
	s, server := startWith(t, toolserver.Tool{Name: "read"}, toolserver.Tool{Name: "gated"})
	_, first := s.Token("worker").OpenRun(`{"intent":"one"}`)
	_, second := s.Token("worker").OpenRun(`{"intent":"two"}`)
	w := dial(t, s, "worker", "/mcp?names=plain", stateless)
	w.header.Set("Countersign-Run", first)

	plan := w.call("countersign_preflight", `{"intent":"Tidy up","calls":[{"tool":"app__read"},{"tool":"app__gated","arguments":{}}]}`)
	require.Regexp(t, `"would_be":"sent".*"would_be":"blocked"`, string(plan.Result.Get("structuredContent")))
	require.Contains(t, w.call("countersign_wait", "null").text(), "Tidy up")
	require.Empty(t, server.Received(""))

	require.Equal(t, first, s.Operation(w.call("app__read", "{}").operation().ID).RunID)
	theirs := w.call("app__read", "{}", fmt.Sprintf(`{"countersign/run":%q}`, second)).operation().ID
	require.Equal(t, second, s.Operation(theirs).RunID)
	require.Contains(t, w.call("app__read", "{}", `{"countersign/run":"run_x"}`).Error.Message, "not found")

	require.Contains(t, dial(t, s, "plain", "/mcp", handshake).await(theirs).text(), "not found")
	require.Contains(t, w.call("countersign_withdraw", fmt.Sprintf(`{"id":%q}`, theirs)).text(), "can no longer be cancelled")
	require.Contains(t, w.call("countersign_wait", `{"timeout":1}`).text(), "unknown key")
	require.Contains(t, w.call("countersign_repeat", `{}`).text(), "id is missing")
}

func TestAResultThatWasOverruledIsNoSuccess(t *testing.T) {
	t.Parallel()
	s, server := startWith(t, toolserver.Tool{Name: "pay"}, toolserver.Tool{Name: "read"})
	s.Apply(stack.Edit(t, fmt.Sprintf(workspace, "url: "+server.URL), "app.*, action: write,",
		`app.*, action: write, read_back: {tool: app.read, landed: is_error},`))
	w := dial(t, s, "worker", "/mcp/app", handshake)
	disputed := w.call("pay", "{}")
	require.Equal(t, api.Unknown, disputed.operation().State)
	require.True(t, disputed.Result.Has("isError"))

	id := disputed.operation().ID
	_, err := s.Operations.Settle(t.Context(), s.Member(stack.Owner), id, false, "The bank shows no payment.")
	require.NoError(t, err)
	settled := w.await(id)
	require.True(t, settled.Result.Has("isError"))
	require.Contains(t, settled.text(), "failed")
}
