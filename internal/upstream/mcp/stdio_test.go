package mcp_test

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/upstream"
	mcpclient "countersign/internal/upstream/mcp"
)

func TestStdioFindsTheRevision(t *testing.T) {
	t.Parallel()
	for role, revisions := range map[string][]string{
		"newest":            {"2026-07-28"},
		"older":             {"2025-11-25"},
		"ignores the probe": {"2025-11-25"},
		"dies of the probe": {"2025-11-25"},
		"slow":              {"2026-07-28", "2025-11-25"},
	} {
		t.Run(role, func(t *testing.T) {
			if role == "slow" || role == "ignores the probe" {
				short.Skip(t, "waits out a timer of several seconds")
			}
			t.Parallel()
			client := connect(t, childConfig(role))
			info, err := client.Info(t.Context())
			require.NoError(t, err)
			assert.Contains(t, revisions, info.Revision)
			assert.Equal(t, "child", info.ServerName)
			assert.Contains(t, string(call(t, client, "echo", `{"n":9007199254740993}`).Result), "9007199254740993")
			callAtOnce(t, client, 50)
		})
	}
}

func TestChildEnvironmentIsClean(t *testing.T) {
	t.Parallel()
	for variable := range strings.SplitSeq(texts(t, call(t, connect(t, childConfig("newest")), "env", `{}`))[0], "\n") {
		name, _, _ := strings.Cut(variable, "=")
		assert.Contains(t, []string{"PATH", "HOME", roleVariable}, name)
	}
}

func pidFrom(t *testing.T, out upstream.Outcome) int {
	pid, err := strconv.Atoi(texts(t, out)[0])
	require.NoError(t, err)
	return pid
}

func requireEnds(t *testing.T, pid int) {
	require.Eventually(t, func() bool {
		stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
	}, patience, tick)
}

func TestDeadChildIsRestarted(t *testing.T) {
	t.Parallel()
	client := connect(t, childConfig("newest"))
	grandchild := pidFrom(t, call(t, client, "spawn", `{}`))

	out := call(t, client, "die", `{}`)
	requireFate(t, upstream.NoAnswer, out)
	assert.ErrorContains(t, out.Err, "exit status 1")
	requireEnds(t, grandchild)

	second := pidFrom(t, call(t, client, "pid", `{}`))
	require.NoError(t, syscall.Kill(second, syscall.SIGKILL))
	require.Eventually(t, func() bool { return syscall.Kill(second, 0) != nil }, patience, tick)
	assert.NotEqual(t, second, pidFrom(t, call(t, client, "pid", `{}`)))
}

func TestCloseEndsTheProcessGroup(t *testing.T) {
	t.Parallel()
	client := connect(t, childConfig("stubborn"))
	child, grandchild := pidFrom(t, call(t, client, "pid", `{}`)), pidFrom(t, call(t, client, "spawn", `{}`))
	client.Close()
	assert.Error(t, syscall.Kill(child, 0))
	requireEnds(t, grandchild)
	requireFate(t, upstream.NeverLeft, call(t, client, "pid", `{}`))
}

func TestChildDoesNotOutliveUs(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can end a child that ignores the end of its input")
	}
	parent := exec.CommandContext(t.Context(), childConfig("").Command[0])
	parent.Env = []string{roleVariable + "=parent"}
	output, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	answer, err := bufio.NewReader(output).ReadBytes('\n')
	require.NoError(t, err)

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	requireEnds(t, pidFrom(t, upstream.Outcome{Fate: upstream.Answered, Result: answer}))
}

func TestFailedStartIsExplained(t *testing.T) {
	t.Parallel()
	config := childConfig("broken")
	config.Env["API_KEY"] = "secret-key"
	out := call(t, connect(t, config), "pid", `{}`)
	requireFate(t, upstream.NeverLeft, out)
	assert.ErrorContains(t, out.Err, "(exit status 3) after writing: starting | the key [hidden] was not accepted")

	_, err := connect(t, upstream.Config{Command: []string{"no-such-command"}}).Tools(t.Context())
	assert.ErrorContains(t, err, "no-such-command")
}

func TestFailedStartsBackOff(t *testing.T) {
	t.Parallel()
	const calls = 200
	starts := filepath.Join(t.TempDir(), "starts")
	client := connect(t, upstream.Config{Command: []string{"sh", "-c", `printf x >> "$0"`, starts}})
	for range calls {
		requireFate(t, upstream.NeverLeft, call(t, client, "pid", `{}`))
	}
	marks, err := os.ReadFile(starts)
	require.NoError(t, err)
	assert.Less(t, len(marks), calls/10)
}

func TestStdioLimits(t *testing.T) {
	short.Skip(t, "waits out a timer of several seconds")
	t.Parallel()
	client := connect(t, childConfig("newest"))
	child := pidFrom(t, call(t, client, "pid", `{}`))

	assert.True(t, client.Call(t.Context(), upstream.Request{Tool: "large", MaxResult: 1000}).Cut)
	assert.Len(t, texts(t, call(t, client, "large", `{}`))[0], 3<<20)
	requireFate(t, upstream.NeverLeft, client.Call(t.Context(), upstream.Request{Tool: "die", StartBy: time.Now()}))
	assert.Equal(t, child, pidFrom(t, call(t, client, "pid", `{}`)))

	// A child that stops reading in the middle of a call is replaced.
	require.NoError(t, syscall.Kill(child, syscall.SIGSTOP))
	tooLargeForThePipe := []byte(`{"a":"` + strings.Repeat("x", 2<<20) + `"}`)
	out := client.Call(t.Context(), upstream.Request{Tool: "echo", Arguments: tooLargeForThePipe, StartBy: time.Now().Add(4 * time.Second)})
	requireFate(t, upstream.NoAnswer, out)
	assert.NotEqual(t, child, pidFrom(t, call(t, client, "pid", `{}`)))
	client.Close()
	assert.Error(t, syscall.Kill(child, 0))
}

func TestStdioAnnouncesToolChanges(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"newest", "older"} {
		var count atomic.Int64
		var client *mcpclient.Client
		config := childConfig(role)
		config.OnToolsChanged = func() {
			tools, _ := client.Tools(t.Context())
			count.Store(int64(len(tools)))
		}
		client = connect(t, config)
		before, err := client.Tools(t.Context())
		require.NoError(t, err)
		requireFate(t, upstream.Answered, call(t, client, "shrink", `{}`))
		require.Eventually(t, func() bool { return count.Load() == int64(len(before)-1) }, patience, tick)
	}
}

func TestServerRequestsAreAnswered(t *testing.T) {
	t.Parallel()
	server := testServer()
	front := toolserver.Wrap(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	for _, config := range []upstream.Config{childConfig("older"), {URL: front.URL}} {
		client := connect(t, config)
		assert.Equal(t, []string{"pong"}, texts(t, call(t, client, "ping", `{}`)))

		// The tool had started, so our refusal must not come back as the server's.
		out := call(t, client, "roots", `{}`)
		requireFate(t, upstream.NoAnswer, out)
		assert.EqualValues(t, -32601, out.RPCError.Code)
	}
}
