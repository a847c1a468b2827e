package mcp_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/api/rawjson"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
)

func TestABlockedCallIsATaskOnAnyNode(t *testing.T) {
	t.Parallel()
	server := toolserver.Start(t)
	server.Add(toolserver.Tool{Name: "gated"})
	first := stack.Start(t, fmt.Sprintf(workspace, "url: "+server.URL))
	w := dial(t, first, "worker", "/mcp", stateless)
	require.Equal(t, -32021, w.ask("tasks/get", `{"taskId":"op_1"}`).Error.Code)
	w.capabilities = `{"extensions":{"io.modelcontextprotocol/tasks":{}}}`
	var ids []string
	for n := range 3 {
		task := w.call("app.gated", fmt.Sprintf(`{"n":%d}`, n)).Result
		require.Equal(t, []string{"task", "working"}, []string{task.Text("resultType"), task.Text("status")})
		ids = append(ids, task.Text("taskId"))
	}
	s := first.Another()
	first.Stop()
	w = w.on(s)
	about := func(method string, n int) reply { return w.ask(method, fmt.Sprintf(`{"taskId":%q}`, ids[n])) }
	require.Contains(t, about("tasks/get", 0).Result.Text("statusMessage"), "/operations/"+ids[0])

	s.Approve(stack.Owner, ids[0])
	w.await(ids[0])
	require.Zero(t, about("tasks/cancel", 0).Error.Code)
	done := about("tasks/get", 0).Result
	require.Equal(t, "completed", done.Text("status"))
	require.Equal(t, `{"n":0}`, string(done.Object("result").Get("structuredContent")))

	about("tasks/cancel", 1)
	require.Equal(t, "cancelled", about("tasks/get", 1).Result.Text("status"))

	_, err := s.Operations.Deny(t.Context(), s.Member(stack.Owner), s.Review(ids[2]))
	require.NoError(t, err)
	require.Equal(t, "-31001", string(about("tasks/get", 2).Result.Object("error").Get("code")))
	require.Len(t, server.Received(""), 1)

	w.token = s.Token("plain").Token
	require.Equal(t, -32602, about("tasks/get", 0).Error.Code)
}

func TestAServersTaskIsFollowedToItsEnd(t *testing.T) {
	t.Parallel()
	var polls, updates atomic.Int64
	server := scripted(t, func(method string, params rawjson.Object) string {
		const working = `"status":"working","pollIntervalMs":1}`
		switch id := params.Text("taskId"); {
		case method == "tools/call":
			return `{"resultType":"task","taskId":` + string(params.Object("arguments").Get("end")) + `,` + working
		case method == "tasks/update":
			updates.Add(1)
			return "{}"
		case id == "failed":
			return `{"status":"failed","error":{"code":-32602,"message":"halfway"}}`
		case id == "asks" && updates.Load() == 0:
			return `{"status":"input_required","pollIntervalMs":1,"inputRequests":{"who":{"method":"elicitation/create","params":{}}}}`
		case polls.Add(1) < 3:
			return "{" + working
		}
		return `{"status":"completed","result":{"content":[],"structuredContent":{"n":9007199254740993}}}`
	})
	s := stack.Share(t, fmt.Sprintf(workspace, "url: "+server.URL+exposeAll))
	w := dialEliciting(t, s, "worker", handshake)

	require.Equal(t, `{"n":9007199254740993}`, string(w.call("write", `{"end":"completed"}`).Result.Get("structuredContent")))
	require.Equal(t, api.Unknown, w.call("write", `{"end":"failed"}`).operation().State, "a task that fails had started")
	require.Equal(t, api.Confirmed, w.asked("tools/call", callOf("write", `{"end":"asks"}`))(w).operation().State)
	require.EqualValues(t, 1, updates.Load())
	require.Len(t, server.Received("write"), 3)
}

func TestAnUnansweredQuestionEndsWithItsCall(t *testing.T) {
	short.Skip(t, "waits out a timer of several seconds")
	t.Parallel()
	tools := startLibrary(t, stateless)
	s := stack.Start(t, stack.Edit(t, fmt.Sprintf(workspace, "url: "+tools.URL+exposeAll), "app.*, action: write,",
		"app.*, action: write, "+stack.ShortTimeout+","))
	w := dialEliciting(t, s, "worker", stateless)
	answer := w.asked("tools/call", callOf("write", "{}"))
	require.Eventually(t, func() bool {
		var open int64
		return s.DB.Gorm.Table("questions").Count(&open).Error == nil && open == 0
	}, time.Minute, 50*time.Millisecond)
	require.Equal(t, api.Unknown, answer(w).operation().State)
	require.Len(t, tools.Received("write"), 1)
}
