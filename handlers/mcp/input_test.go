package mcp_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/api/rawjson"
	"countersign/internal/dev/testkit/stack"
	"countersign/models"
)

const (
	elicits = `{"elicitation":{}}`
	named   = `{"action":"accept","content":{"name":"Reader"}}`
)

func dialEliciting(t *testing.T, s *stack.Stack, actor, revision string) *wire {
	w := dial(t, s, actor, "/mcp/app", revision)
	w.capabilities = elicits
	if revision != stateless {
		w.initialize(elicits)
	}
	return w
}

// asked makes a request up to its server's question. The function that it returns answers through another client.
func (w *wire) asked(method, params string) (answer func(*wire) reply) {
	w.t.Helper()
	if w.revision != stateless {
		next := w.stream(http.MethodPost, w.message(method, params, ""))
		question := next()
		require.Equal(w.t, "elicitation/create", question.Text("method"))
		return func(through *wire) reply {
			through.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, question.Get("id"), named))
			return replyOf(next().Bytes())
		}
	}
	r := w.ask(method, params)
	require.Equal(w.t, "input_required", r.Result.Text("resultType"), r.Body)
	require.NotContains(w.t, r.Body, "half-done", "the server's state stays with the gateway")
	responses := rawjson.Object{}.With(r.Result.Object("inputRequests")[0].Name, []byte(named))
	retry := rawjson.Split([]byte(params)).With("inputResponses", responses.Bytes()).With("requestState", r.Result.Get("requestState"))
	return func(through *wire) reply { return through.ask(method, string(retry.Bytes())) }
}

func runEvents(t *testing.T, s *stack.Stack, kinds ...models.EventKind) (events []*models.Event) {
	require.NoError(t, s.DB.Gorm.Where("workspace = ? AND kind IN ? AND run_id <> ''", s.Workspace, kinds).Order("seq").Find(&events).Error)
	return events
}

func TestInputReachesTheServerThroughAnyNode(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, client, server string) {
		tools := startLibrary(t, server)
		s, second := stack.ShareTwo(t, fmt.Sprintf(workspace, "url: "+tools.URL+exposeAll))
		w := dialEliciting(t, s, "worker", client)
		other := w.on(second)

		answer := w.asked("tools/call", callOf("write", `{"n":1}`))
		done := answer(other)
		require.Contains(t, done.text(), "Hello, Reader", done.Body)
		require.Equal(t, 1, s.Operation(done.operation().ID).Attempts)
		rounds := map[string]int{handshake: 1, stateless: 2}[server]
		if client == stateless {
			require.Contains(t, answer(w).text(), "Replayed", "answering twice sends nothing")
		}
		require.Contains(t, w.call("write", `{"n":1}`).text(), "Duplicate")
		require.Len(t, tools.Received("write"), rounds)

		events := runEvents(t, s, models.EventInputAsked, models.EventInputGiven)
		require.Len(t, events, 2)
		require.Contains(t, string(events[0].Payload.Arguments), "Who is it?")
		require.Contains(t, string(events[1].Payload.Result), "Reader")
		require.NotContains(t, events[0].DetailJSON+events[1].DetailJSON, "Reader")

		require.Contains(t, w.asked("tools/call", callOf("read", "{}"))(other).text(), "Hello, Reader")
		require.Contains(t, w.asked("prompts/get", `{"name":"greet"}`)(other).Body, "Hello, Reader")
	})
}

func TestInputNeedsAuthorityUntilItLeaves(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, client, server string) {
		tools := startLibrary(t, server)
		file := fmt.Sprintf(workspace, "url: "+tools.URL+exposeAll)
		s := stack.Share(t, file)
		require.NotContains(t, dialEliciting(t, s, "plain", client).call("read", "{}").Body, "Who is it?")

		w := dialEliciting(t, s, "worker", client)
		id := w.call("gated", "{}").operation().ID
		s.Approve(stack.Owner, id)
		require.NotContains(t, w.await(id).Body, "Who is it?", "nothing is added to what was approved")
		require.Len(t, tools.Received("gated"), 1)

		answer := w.asked("tools/call", callOf("write", "{}"))
		s.Apply(file + "rules: [{name: frozen, tools: app.write, deny: Frozen.}]\n")
		require.NotContains(t, answer(w).Body, "Hello")
		require.Len(t, tools.Received("write"), 1)
		require.Empty(t, runEvents(t, s, models.EventInputGiven))
		require.Equal(t, []string{"Frozen."},
			runEvents(t, s, models.EventUseDenied)[len(runEvents(t, s, models.EventUseDenied))-1].Payload.Reasons)
	})
}

func TestARetryCannotChangeOrResendAWrite(t *testing.T) {
	t.Parallel()
	tools := startLibrary(t, stateless)
	s := stack.Share(t, fmt.Sprintf(workspace, "url: "+tools.URL+exposeAll))
	w := dialEliciting(t, s, "worker", stateless)

	require.Equal(t, api.Unknown, w.call("write_stateless", "{}").operation().State)
	require.Len(t, tools.Received("write_stateless"), 1)

	state := w.call("write", `{"amount":10}`).Result.Get("requestState")
	retry := func(w *wire, arguments, responses string) reply {
		return w.ask("tools/call",
			fmt.Sprintf(`{"name":"write","arguments":%s,"requestState":%s,"inputResponses":%s}`, arguments, state, responses))
	}
	responses := `{"who":` + named + `}`
	require.Equal(t, -32602, retry(w, `{"amount":1000}`, responses).Error.Code)
	require.Equal(t, -32602, retry(dialEliciting(t, s, "worker for support@example.com", stateless), `{"amount":10}`, responses).Error.Code)
	require.Equal(t, "input_required", retry(w, `{"amount":10}`, `{"else":{}}`).Result.Text("resultType"))
	require.Len(t, tools.Received("write"), 1)
	require.Contains(t, retry(w, `{"amount":10.0}`, responses).text(), "Hello")
	require.Equal(t, `{"amount":10}`, string(tools.Received("write")[1].Arguments))
}

func TestAQuestionThatEchoesASecretIsRecordedMasked(t *testing.T) {
	t.Parallel()
	s := stack.Share(t, fmt.Sprintf(workspace, "url: "+startLibrary(t, handshake).URL+exposeAll))
	w := dialEliciting(t, s, "worker", handshake)
	require.Contains(t, w.asked("tools/call", callOf("write", `{"password":"Who is it?","token":"Reader"}`))(w).text(), "Hello, Reader")
	events := runEvents(t, s, models.EventInputAsked, models.EventInputGiven)
	require.Len(t, events, 2)
	require.NotContains(t, string(events[0].PayloadJSON), "Who is it?")
	require.NotContains(t, string(events[1].PayloadJSON), "Reader")
}
