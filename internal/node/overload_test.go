package node_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/handlers"
	"countersign/internal/api"
	"countersign/internal/api/rawjson"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/node"
)

func requireOverload(t *testing.T, got answer, status int, code string) {
	t.Helper()
	require.Equal(t, status, got.status, got.body)
	require.NotEmpty(t, got.header.Get("Retry-After"))
	message := rawjson.Split([]byte(got.body))
	require.Equal(t, "2.0", message.Text("jsonrpc"))
	require.Equal(t, "-32603", string(message.Object("error").Get("code")))
	require.Equal(t, code, message.Object("error").Object("data").Text("code"))
}

func TestOverloadOverMCPIsAnErrorThatSaysWhenToRetry(t *testing.T) {
	t.Parallel()
	s := billingWith(t, func(o *node.Options) { o.Quotas.WaitingCalls = 1 }, "{name: billing, url:", "{name: billing, max_concurrent: 1, url:")
	owner, assistant, refunder := s.SignIn(stack.Owner), s.Token("assistant"), s.Token("refunder")
	require.NotContains(t, owner.Get("/w/acme").Text, "turned away")

	require.Equal(t, api.Blocked, assistant.Propose("billing.refund", stack.Refund(1, "1")).State)
	requireOverload(t, callOverMCP(assistant, "billing.refund", stack.Refund(1, "2")), http.StatusTooManyRequests, "too_many_cards")
	require.Contains(t, owner.Get("/w/acme").Text, "turned away within the last minute: the agent assistant has its limit of 1 calls waiting")

	release, done := s.Tools.Hold("refund"), make(chan stack.Reply, 1)
	go func() { done <- refunder.Propose("billing.refund", stack.Refund(2, "1")) }()
	require.Eventually(t, func() bool { return len(s.State.Refunds()) == 1 }, time.Minute, 10*time.Millisecond)
	requireOverload(t, callOverMCP(refunder, "billing.refund", stack.Refund(2, "2")), http.StatusServiceUnavailable, "server_busy")
	release()
	require.Equal(t, api.Confirmed, (<-done).State)
	require.Len(t, s.Tools.Received("refund"), 1)
}

// begin sends a request's head and no body.
func begin(t *testing.T, agent *stack.Agent, line, headers string) net.Conn {
	host := strings.TrimPrefix(agent.URL, "http://")
	conn, err := net.Dial("tcp", host)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n%s\r\n", line, host, agent.Token, headers)
	require.NoError(t, err)
	return conn
}

func padded(size int) string {
	const frame = `{"workspace_id":"ws_284","padding":""}`
	return frame[:len(frame)-2] + strings.Repeat("x", size-len(frame)) + `"}`
}

func TestOneWorkspaceCannotUseUpTheRoomForBodies(t *testing.T) {
	t.Parallel()
	s := billingWith(t, func(o *node.Options) { o.BodyRoom = handlers.MinBodyRoom })
	greedy := s.Token("reader")
	s.Change("workspace: acme", "workspace: other")
	large := padded(100 << 10)

	slow := begin(t, greedy, "POST /api/v1/operations", "Expect: 100-continue\r\nContent-Length: 8388608\r\n")
	line, err := bufio.NewReader(slow).ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, line, "100 Continue")

	refused := greedy.Propose("billing.get_plan", large)
	require.Equal(t, http.StatusServiceUnavailable, refused.Status, refused.Body)
	require.Equal(t, "too_many_bodies", refused.Code)
	requireOverload(t, callOverMCP(greedy, "billing.get_plan", large), http.StatusServiceUnavailable, "too_many_bodies")
	undeclared := func(arguments string) int {
		body := io.MultiReader(strings.NewReader(`{"tool":"billing.get_plan","arguments":` + arguments + "}"))
		return send(t, http.MethodPost, s.URL+"/api/v1/operations", body, "Authorization", "Bearer "+greedy.Token).status
	}
	require.Equal(t, http.StatusServiceUnavailable, undeclared(large))
	require.Less(t, undeclared(`{"workspace_id":"ws_284"}`), 500)
	require.NotEmpty(t, s.Token("reader").Propose("billing.get_plan", large).ID)

	require.NoError(t, slow.Close())
	require.Eventually(t, func() bool { return undeclared(large) < 500 }, time.Minute, 20*time.Millisecond)
}

func TestASlowBodyIsCutOffAndLongAnswersAreNot(t *testing.T) {
	short.Skip(t, "waits out a timer of several seconds")
	t.Parallel()
	s := billingWith(t, func(o *node.Options) { o.ClientTimeout = 4 * time.Second })
	agent := s.Token("assistant")
	call := agent.Propose("billing.refund", stack.Refund(1, "1"))
	slow := begin(t, agent, "POST /api/v1/operations", "Content-Length: 100\r\n")
	live, err := s.SignIn(stack.Owner).Client.Get(s.URL + "/w/acme/live")
	require.NoError(t, err)
	defer live.Body.Close()

	release, done := s.Tools.Hold("get_plan"), make(chan stack.Reply, 1)
	go func() { done <- agent.Propose("billing.get_plan", `{"workspace_id":"ws_284"}`) }()
	require.Equal(t, api.Blocked, agent.Get("/operations/"+call.ID+"?wait=5").State)
	release()
	require.Equal(t, api.Confirmed, (<-done).State)

	require.NoError(t, slow.SetDeadline(time.Now().Add(30*time.Second)))
	_, err = io.ReadAll(slow)
	require.NoError(t, err, "the server closes the connection")
	s.Approve(stack.Owner, call.ID)
	_, err = io.ReadFull(live.Body, make([]byte, 2*len("retry: 1000\ndata: changed\n\n")))
	require.NoError(t, err)
}

func TestAuditorsAndTheLogsFollowersUseNoneOfTheConsolesConnections(t *testing.T) {
	short.Skip(t, "waits out a timer of several seconds")
	t.Parallel()
	s := stack.StartBilling(t)
	operator, err := s.Authority.Access(t.Context(), s.Operator())
	require.NoError(t, err)
	token, err := s.Authority.CreateReadToken(t.Context(), operator.Person, "test", 0)
	require.NoError(t, err)
	agent := s.Token("refunder")
	for range s.DB.Pool.Config().MaxConns {
		conn, err := s.DB.Pool.Acquire(t.Context())
		require.NoError(t, err)
		defer conn.Release()
	}
	call := agent.Propose("billing.refund", stack.Refund(1, "1"))
	require.Eventually(t, func() bool {
		found := s.Agent(token).Get("/audit/operations?q=refund").Body
		return strings.Contains(found, call.ID) && !strings.Contains(found, `"behind"`)
	}, time.Minute, 100*time.Millisecond)
}
