package stack

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/runs"
)

// patience is how long a test waits for something that should happen, on a machine that may be busy.
const patience = 60 * time.Second

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: 2 * patience}

// Agent is a client of the REST API.
type Agent struct {
	T         testing.TB
	URL       string
	ID, Token string

	key, run string
}

// Agent returns a client that shows a token to this node.
func (s *Stack) Agent(token string) *Agent { return &Agent{T: s.T, URL: s.URL, Token: token} }

// Keyed returns a copy that sends an idempotency key.
func (a Agent) Keyed(key string) *Agent {
	a.key = key
	return &a
}

// In returns a copy that proposes in a run.
func (a Agent) In(runID string) *Agent {
	a.run = runID
	return &a
}

// Reply is an answer. Its fields are set as far as the body is an operation or a problem.
type Reply struct {
	api.Answer
	Code   string `json:"code"`
	Detail string `json:"detail"`

	Status int         `json:"-"`
	Header http.Header `json:"-"`
	Body   string      `json:"-"`
}

// Into decodes a successful answer.
func Into[T any](t testing.TB, reply Reply) (value T) {
	t.Helper()
	require.Less(t, reply.Status, 300, reply.Body)
	require.NoError(t, json.Unmarshal([]byte(reply.Body), &value))
	return value
}

// Do sends one request to a path under /api/v1.
func (a *Agent) Do(method, endpoint, body string) (reply Reply) {
	a.T.Helper()
	request, err := http.NewRequestWithContext(a.T.Context(), method, a.URL+"/api/v1"+endpoint, strings.NewReader(body))
	require.NoError(a.T, err)
	request.GetBody = nil // or net/http may send a keyed request twice
	request.Header.Set("Authorization", "Bearer "+a.Token)
	request.Header.Set("Content-Type", "application/json")
	if a.key != "" {
		request.Header.Set("Idempotency-Key", a.key)
	}
	response, err := client.Do(request)
	require.NoError(a.T, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	require.NoError(a.T, err)
	_ = json.Unmarshal(data, &reply) // other shapes are read with Into
	reply.Status, reply.Header, reply.Body = response.StatusCode, response.Header, string(data)
	return reply
}

// Get sends a GET.
func (a *Agent) Get(endpoint string) Reply {
	a.T.Helper()
	return a.Do(http.MethodGet, endpoint, "")
}

// Post sends a POST.
func (a *Agent) Post(endpoint, body string) Reply {
	a.T.Helper()
	return a.Do(http.MethodPost, endpoint, body)
}

// Propose proposes a call.
func (a *Agent) Propose(tool, arguments string) Reply {
	a.T.Helper()
	return a.Post("/operations", fmt.Sprintf(`{"tool":%q,"arguments":%s,"run_id":%q}`, tool, arguments, a.run))
}

// OpenRun opens a run, and returns a copy that proposes in it, and its id.
func (a *Agent) OpenRun(body string) (*Agent, string) {
	a.T.Helper()
	run := Into[runs.RunAnswer](a.T, a.Post("/runs", body))
	return a.In(run.ID), run.ID
}

// Await polls until an operation is in a state, and fails if it ends in another.
func (a *Agent) Await(id string, state api.State) Reply {
	a.T.Helper()
	return a.AwaitThat(id, func(reply Reply) bool {
		if reply.State != state && reply.Ended && (reply.State != api.Failed || state != api.Confirmed) {
			require.Failf(a.T, "the operation ended otherwise", "wanted %s: %s", state, reply.Body)
		}
		return reply.State == state
	})
}

// AwaitThat polls until an operation meets a condition.
func (a *Agent) AwaitThat(id string, met func(Reply) bool) Reply {
	a.T.Helper()
	for giveUp := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		reply := a.Get("/operations/" + id)
		require.Equal(a.T, http.StatusOK, reply.Status, reply.Body)
		if met(reply) {
			return reply
		}
		require.True(a.T, time.Now().Before(giveUp), "gave up waiting: %s", reply.Body)
	}
}

// On returns a client with the same token, for another node.
func (a *Agent) On(other *Stack) *Agent { return other.Agent(a.Token) }

// AtOnce runs n requests together.
func AtOnce(n int, request func(i int) Reply) []Reply {
	replies := make([]Reply, n)
	var all sync.WaitGroup
	for i := range replies {
		all.Go(func() { replies[i] = request(i) })
	}
	all.Wait()
	return replies
}

// CountStatus counts the replies that have a status.
func CountStatus(replies []Reply, status int) (count int) {
	for _, reply := range replies {
		if reply.Status == status {
			count++
		}
	}
	return count
}

// Run reads a run.
func (a *Agent) Run(id string) runs.RunAnswer {
	a.T.Helper()
	return Into[runs.RunAnswer](a.T, a.Get("/runs/"+id))
}
