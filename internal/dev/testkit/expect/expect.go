// Package expect checks what a node answered.
package expect

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/stack"
)

// Eventually waits for a condition, with patience enough for a busy machine.
func Eventually(t testing.TB, met func() bool) {
	t.Helper()
	require.Eventually(t, met, time.Minute, 10*time.Millisecond)
}

// State checks a reply's status and state, and its reason codes if any are given.
func State(t testing.TB, reply stack.Reply, status int, state api.State, codes ...string) stack.Reply {
	t.Helper()
	require.Equal(t, status, reply.Status, reply.Body)
	require.Equal(t, state, reply.State, reply.Body)
	if codes != nil {
		require.Equal(t, codes, reply.ReasonCodes, reply.Body)
	}
	return reply
}

// Confirmed checks that a call has run.
func Confirmed(t testing.TB, reply stack.Reply) stack.Reply {
	t.Helper()
	return State(t, reply, http.StatusOK, api.Confirmed)
}

// Blocked checks that a call waits for a person.
func Blocked(t testing.TB, reply stack.Reply) stack.Reply {
	t.Helper()
	return State(t, reply, http.StatusAccepted, api.Blocked)
}

// Denied checks that a call was denied, and its reason codes if any are given.
func Denied(t testing.TB, reply stack.Reply, codes ...string) stack.Reply {
	t.Helper()
	return State(t, reply, http.StatusForbidden, api.Denied, codes...)
}

// Problem checks a refusal over REST.
func Problem(t testing.TB, reply stack.Reply, status int, code string) {
	t.Helper()
	require.Equal(t, status, reply.Status, reply.Body)
	require.Equal(t, code, reply.Code, reply.Body)
	require.Equal(t, "application/problem+json", reply.Header.Get("Content-Type"))
}

// Refused checks a refusal from a service.
func Refused(t testing.TB, err error, code string) {
	t.Helper()
	refusal, ok := errors.AsType[*api.Refusal](err)
	require.True(t, ok, "wanted the refusal %s, got: %v", code, err)
	require.Equal(t, code, refusal.Code, refusal.Message)
}

// DuplicateOf checks that a reply is a duplicate of an earlier operation.
func DuplicateOf(t testing.TB, earlier, reply stack.Reply) {
	t.Helper()
	require.Equal(t, http.StatusConflict, reply.Status, reply.Body)
	require.True(t, reply.Duplicate)
	require.Equal(t, earlier.ID, reply.ID)
}

// ReplayOf checks that a reply is an earlier operation, replayed.
func ReplayOf(t testing.TB, earlier, reply stack.Reply) {
	t.Helper()
	require.True(t, reply.Replayed, reply.Body)
	require.Equal(t, earlier.ID, reply.ID)
}
