package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/upstream"
	"countersign/internal/upstream/mcp"
)

func TestBytesPassExactly(t *testing.T) {
	inEveryMode(t, func(t *testing.T, server *toolserver.Server) {
		client := connect(t, upstream.Config{URL: server.URL, Headers: map[string]string{"authorization": "Bearer open-sesame"}})
		const arguments = `{"z": 9007199254740993,"a":1.50,"s":"\u0000<é>"}`
		meta := `{"trace": 9007199254740993, "io.modelcontextprotocol/protocolVersion": "1999-01-01"}`

		out := client.Call(t.Context(), upstream.Request{Tool: "echo", Arguments: []byte(arguments), Meta: []byte(meta)})

		requireFate(t, upstream.Answered, out)
		assert.Contains(t, string(out.Result), `"structuredContent":{"z":9007199254740993,"a":1.50,`)
		calls := server.Received("echo")
		require.Len(t, calls, 1)
		assert.Equal(t, arguments, string(calls[0].Arguments))
		assert.Contains(t, string(calls[0].Meta), `"trace":9007199254740993`)
		assert.NotContains(t, string(calls[0].Meta), "1999")
		assert.Equal(t, "Bearer open-sesame", calls[0].Header.Get("Authorization"))
	})
}

func TestInfoAndTools(t *testing.T) {
	inEveryMode(t, func(t *testing.T, server *toolserver.Server) {
		const onMoreThanOnePage = 1100
		for i := range onMoreThanOnePage {
			server.Add(toolserver.Tool{Name: fmt.Sprint("tool", i), Schema: `{"type":"object","maximum":9007199254740993}`})
		}
		client := connect(t, upstream.Config{URL: server.URL})

		info, err := client.Info(t.Context())
		require.NoError(t, err)
		revision := map[bool]string{true: "2026-07-28", false: "2025-11-25"}[strings.Contains(t.Name(), "stateless")]
		assert.Equal(t, []string{revision, "toolserver", "1.0.0"}, []string{info.Revision, info.ServerName, info.ServerVersion})
		assert.JSONEq(t, `{"tools":{"listChanged":true}}`, string(info.Capabilities))

		tools, err := client.Tools(t.Context())
		require.NoError(t, err)
		require.Len(t, tools, onMoreThanOnePage+1)
		assert.Equal(t, "tool0", tools[1].Name)
		assert.Contains(t, string(tools[1].Definition), "9007199254740993")
	})
}

func TestFaultsAreNeverResent(t *testing.T) {
	inEveryMode(t, func(t *testing.T, server *toolserver.Server) {
		client := connect(t, upstream.Config{URL: server.URL, Headers: map[string]string{"Idempotency-Key": "tempts net/http"}})
		for i, c := range []struct {
			fault toolserver.Fault
			fate  upstream.Fate
			runs  int
		}{
			{toolserver.DropBefore, upstream.NoAnswer, 0},
			{toolserver.Refuse, upstream.Refused, 0},
			{toolserver.DropAfter, upstream.NoAnswer, 1},
			{toolserver.HalfAnswer, upstream.NoAnswer, 1},
			{toolserver.Status500After, upstream.NoAnswer, 1},
			{toolserver.InternalError, upstream.NoAnswer, 1},
		} {
			tool := fmt.Sprint("write", i)
			server.Add(toolserver.Tool{Name: tool})
			server.Fail(tool, 1, c.fault)
			requireFate(t, upstream.Answered, call(t, client, "echo", `{}`)) // so that a connection is reused

			requireFate(t, c.fate, call(t, client, tool, `{}`))
			assert.Len(t, server.Received(tool), 1)
			assert.Len(t, server.Calls(tool), c.runs)
		}
	})
}

func TestToolErrorsAndUnknownTools(t *testing.T) {
	inEveryMode(t, func(t *testing.T, server *toolserver.Server) {
		server.Add(toolserver.Tool{Name: "fail", Handle: func(json.RawMessage) toolserver.Result {
			return toolserver.Result{Text: "no funds", IsError: true}
		}})
		client := connect(t, upstream.Config{URL: server.URL})

		out := call(t, client, "fail", `{}`)
		assert.Equal(t, []string{"no funds"}, texts(t, out))
		assert.True(t, out.IsError)

		out = call(t, client, "naïve\n", `{}`)
		requireFate(t, upstream.Refused, out)
		assert.EqualValues(t, -32602, out.RPCError.Code)
	})
}

func TestServerDownThenBack(t *testing.T) {
	inEveryMode(t, func(t *testing.T, server *toolserver.Server) {
		client := connect(t, upstream.Config{URL: server.URL})
		for range 5 {
			server.Stop()
			requireFate(t, upstream.NeverLeft, call(t, client, "echo", `{}`))
			server.Restart()
			requireFate(t, upstream.Answered, call(t, client, "echo", `{}`))
			server.Restart() // which leaves us a dead idle connection
			requireFate(t, upstream.Answered, call(t, client, "echo", `{}`))
		}
		assert.Len(t, server.Calls("echo"), 10)
	})
}

func TestForgottenSessionRunsEachCallOnce(t *testing.T) {
	t.Parallel()
	server := toolserver.Start(t)
	server.Add(toolserver.Tool{Name: "echo"})
	client := connect(t, upstream.Config{URL: server.URL})
	requireFate(t, upstream.Answered, call(t, client, "echo", `{}`))

	server.ForgetSessions()
	callAtOnce(t, client, 20)

	sessions := map[string]bool{}
	for _, ran := range server.Calls("echo") {
		sessions[ran.Header.Get("Mcp-Session-Id")] = true
	}
	assert.Len(t, server.Calls("echo"), 21)
	assert.Len(t, sessions, 2)
}

// callAtOnce checks that concurrent calls of "echo" each get their own answer.
func callAtOnce(t *testing.T, client *mcp.Client, calls int) {
	var all sync.WaitGroup
	for i := range calls {
		all.Go(func() {
			arguments := fmt.Sprintf(`{"n":%d}`, i)
			out := call(t, client, "echo", arguments)
			assert.Contains(t, string(out.Result), arguments, out.Err)
		})
	}
	all.Wait()
}

func TestAnswerMayComeAfterStartBy(t *testing.T) {
	short.Skip(t, "waits out a timer of several seconds")
	inEveryMode(t, func(t *testing.T, server *toolserver.Server) {
		client := connect(t, upstream.Config{URL: server.URL})
		requireFate(t, upstream.Answered, call(t, client, "echo", `{}`))
		startBy := time.Now().Add(4 * time.Second) // long enough to start on a busy machine
		time.AfterFunc(time.Until(startBy)+100*time.Millisecond, server.Hold("echo"))

		requireFate(t, upstream.Answered, client.Call(t.Context(), upstream.Request{Tool: "echo", StartBy: startBy}))
		requireFate(t, upstream.NeverLeft, client.Call(t.Context(), upstream.Request{Tool: "echo", StartBy: startBy}))
		requireFate(t, upstream.Answered, call(t, client, "echo", `{}`))
		assert.Len(t, server.Received("echo"), 3)
	})
}

func TestGivingUpIsNoAnswer(t *testing.T) {
	inEveryMode(t, func(t *testing.T, server *toolserver.Server) {
		client := connect(t, upstream.Config{URL: server.URL})
		server.Hold("echo")
		ctx, giveUp := context.WithCancel(t.Context())
		outcome := make(chan upstream.Outcome)
		go func() { outcome <- client.Call(ctx, upstream.Request{Tool: "echo"}) }()
		require.Eventually(t, func() bool { return len(server.Calls("echo")) == 1 }, patience, tick)

		giveUp()
		requireFate(t, upstream.NoAnswer, <-outcome)
		requireFate(t, upstream.NeverLeft, client.Call(ctx, upstream.Request{Tool: "echo"}))
	})
}

func TestToolChangesAreAnnounced(t *testing.T) {
	inEveryMode(t, func(t *testing.T, server *toolserver.Server) {
		counts := make(chan int, 100)
		var client *mcp.Client
		client = connect(t, upstream.Config{URL: server.URL, OnToolsChanged: func() {
			tools, _ := client.Tools(t.Context())
			counts <- len(tools)
		}})
		await := func(want int) {
			require.Eventually(t, func() bool { return len(counts) > 0 && <-counts == want }, patience, tick)
		}
		_, err := client.Info(t.Context())
		require.NoError(t, err)
		await(1)

		server.Add(toolserver.Tool{Name: "second"})
		await(2)

		server.Stop()
		server.Add(toolserver.Tool{Name: "third"})
		server.Restart()
		await(3)
	})
}

func TestArgumentsAreRepeatedInHeaders(t *testing.T) {
	t.Parallel()
	server := toolserver.Start(t, toolserver.Stateless)
	server.Add(toolserver.Tool{Name: "route", Schema: `{"type":"object","properties":{"any":true,
		"region":{"type":"string","x-mcp-header":"Region"},
		"absent":{"type":"string","x-mcp-header":"Absent"},
		"in":{"properties":{"shard":{"type":"integer","x-mcp-header":"Shard"},"dry":{"type":"boolean","x-mcp-header":"Dry"}}}}}`})
	client := connect(t, upstream.Config{URL: server.URL})
	tools, err := client.Tools(t.Context())
	require.NoError(t, err)

	for _, region := range []string{`"eu"`, `""`, `" é\r\nX: y"`, `"=?base64?eA==?="`} {
		arguments := `{"any":1,"region":` + region + `,"in":{"shard":7.0,"dry":false}}`
		out := client.Call(t.Context(), upstream.Request{Tool: "route", Arguments: []byte(arguments), Definition: tools[0].Definition})
		requireFate(t, upstream.Answered, out) // the server compares them with the body
	}
	assert.Equal(t, "7", server.Calls("route")[0].Header.Get("Mcp-Param-Shard"))
	requireFate(t, upstream.Refused, call(t, client, "route", `{"region":"eu"}`))
}

func TestBadRequestsNeverLeave(t *testing.T) {
	t.Parallel()
	server := toolserver.Start(t)
	client := connect(t, upstream.Config{URL: server.URL})
	for _, arguments := range []string{`[]`, "{\n}", `{"a":`, `{},"name":"other"`, "{\"a\":\"\xff\"}"} {
		requireFate(t, upstream.NeverLeft, call(t, client, "echo", arguments))
	}
	requireFate(t, upstream.NeverLeft, client.Call(t.Context(), upstream.Request{Tool: "echo", Meta: []byte(`1`)}))
	requireFate(t, upstream.NeverLeft, call(t, connect(t, upstream.Config{URL: "localhost/mcp"}), "echo", `{}`))
	client.Close()
	requireFate(t, upstream.NeverLeft, call(t, client, "echo", `{}`))
	assert.Empty(t, server.Received(""))
}
