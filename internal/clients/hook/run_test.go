package hook_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/clients/hook"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
	"countersign/models"
)

func TestMain(m *testing.M) { dbtest.MainOutsideCore(m) }

const (
	through = "{}\n"
	patient = 2 * time.Minute
	brief   = 5 * time.Second
)

// session plays a host, with the input that its documentation gives.
type session struct {
	*stack.Stack
	hook hook.Hook
}

func start(t *testing.T, host string, edits ...string) *session {
	t.Helper()
	t.Parallel()
	s := stack.Start(t, stack.Edit(t, string(presetFile()), edits...))
	return &session{s, hook.Hook{Host: hook.Hosts[host], Client: hook.Client{URL: s.URL, Token: s.Token("coder").Token}, Home: home,
		TempDir: t.TempDir()}}
}

func (s *session) event(name, id, line, rest string) string {
	common := fmt.Sprintf(`"session_id":"s1","transcript_path":null,"cwd":%q,"hook_event_name":%q`, project, name)
	input := fmt.Sprintf(`{"command":%q,"description":"worded anew for %s"}`, line, id)
	if s.hook.Host.Name == "gemini" {
		return fmt.Sprintf(`{%s,"timestamp":"2027-01-02T08:00:00Z","tool_name":"run_shell_command","tool_input":%s%s}`, common, input, rest)
	}
	return fmt.Sprintf(`{%s,"permission_mode":"default","tool_name":"Bash","tool_input":%s,"tool_use_id":%q%s}`, common, input, id, rest)
}

func (s *session) send(timeout time.Duration, event string) string {
	h, out := s.hook, &bytes.Buffer{}
	h.Timeout = timeout
	if err := h.Run(s.T.Context(), strings.NewReader(event), out); err != nil {
		s.T.Errorf("the hook failed: %v", err)
	}
	return out.String()
}

func (s *session) before(timeout time.Duration, id, line string) string {
	if s.hook.Host.Name == "gemini" {
		return s.send(timeout, s.event("BeforeTool", id, line, ""))
	}
	return s.send(timeout, s.event("PreToolUse", id, line, ""))
}

func (s *session) operations() []*models.Operation {
	var ops []*models.Operation
	err := s.DB.Gorm.Where("workspace = ?", s.Workspace).Order("id DESC").Find(&ops).Error
	require.NoError(s.T, err)
	return ops
}

func (s *session) waiting() (id string) {
	require.Eventually(s.T, func() bool {
		if ops := s.operations(); len(ops) > 0 && ops[0].State == api.Blocked {
			id = ops[0].ID
		}
		return id != ""
	}, patient, 20*time.Millisecond)
	return id
}

// reason checks that an answer is the host's form of a denial, with no other field.
func (s *session) reason(answer string) string {
	s.T.Helper()
	form := `^\{"hookSpecificOutput":\{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":(".*")\}\}\n$`
	if s.hook.Host.Name == "gemini" {
		form = `^\{"decision":"deny","reason":(".*")\}\n$`
	}
	require.Regexp(s.T, form, answer)
	var reason string
	require.NoError(s.T, json.Unmarshal([]byte(regexp.MustCompile(form).FindStringSubmatch(answer)[1]), &reason))
	return reason
}

func TestAnUnansweredCallIsDeniedWithItsLinkAndTheRetryFindsTheApproval(t *testing.T) {
	t.Parallel()
	for host, after := range map[string]string{"claude-code": "PostToolUse", "codex": "PostToolUse", "gemini": "AfterTool"} {
		t.Run(host, func(t *testing.T) {
			s := start(t, host)
			reason := s.reason(s.before(brief, "1", "git push"))
			id := s.waiting()
			require.Contains(t, reason, s.URL+"/w/acme/operations/"+id)
			require.Contains(t, reason, "make exactly the same call again")

			s.Approve(stack.Owner, id)
			require.Equal(t, through, s.before(patient, "2", "git push"))
			require.Equal(t, through, s.send(patient, s.event(after, "2", "git push", `,"tool_response":"a secret"`)))
			require.Len(t, s.operations(), 1)
			require.Equal(t, api.Confirmed, s.Operation(id).State)
			require.Equal(t, api.ByReport, s.Operation(id).Settlement)
			require.NotContains(t, string(s.Operation(id).Result), "a secret")

			require.NotContains(t, s.reason(s.before(brief, "3", "git push")), id, "an approval is spent once")
		})
	}
}

func TestAWaitingHookHearsTheDecision(t *testing.T) {
	s := start(t, "claude-code")
	answers := make(chan string)
	go func() { answers <- s.before(patient, "1", "git push") }()
	s.Approve(stack.Owner, s.waiting())
	require.Equal(t, through, <-answers)

	go func() { answers <- s.before(patient, "2", "npm publish") }()
	review := s.Review(s.waiting())
	review.Note = "Not before the audit."
	_, err := s.Operations.Deny(t.Context(), s.Member(stack.Owner), review)
	require.NoError(t, err)
	require.Contains(t, s.reason(<-answers), review.Note)
	require.Contains(t, s.reason(s.before(patient, "3", "countersign token list")), "not for the agent")
}

func TestFreeCommandsRepeatAtWill(t *testing.T) {
	s := start(t, "claude-code")
	require.Equal(t, through, s.before(patient, "declined", "go test ./..."), "and no event follows")
	var hooks sync.WaitGroup
	answers := make([]string, 4)
	for i := range answers {
		hooks.Go(func() { answers[i] = s.before(patient, fmt.Sprint(i), "go test ./...") })
	}
	hooks.Wait()
	for i, answer := range answers {
		require.Equal(t, through, answer)
		s.send(patient, s.event("PostToolUse", fmt.Sprint(i), "go test ./...", ""))
	}
	var states []api.State
	for _, op := range s.operations() {
		states = append(states, op.State)
	}
	require.Equal(t, []api.State{api.Confirmed, api.Confirmed, api.Confirmed, api.Confirmed, api.Sent}, states)
}

func TestOneApprovalLetsOneOfTwoIdenticalCallsThrough(t *testing.T) {
	s := start(t, "codex")
	s.reason(s.before(brief, "0", "git push"))
	s.Approve(stack.Owner, s.waiting())
	answers := make(chan string, 2)
	for i := range 2 {
		go func() { answers <- s.before(brief, fmt.Sprint(i+1), "git push") }()
	}
	first, second := <-answers, <-answers
	require.NotEqual(t, first == through, second == through, first+second)
}

func TestAnApprovalCoversOneFolder(t *testing.T) {
	s := start(t, "codex")
	s.reason(s.before(brief, "1", "git push"))
	s.Approve(stack.Owner, s.waiting())
	s.reason(s.send(brief, strings.Replace(s.event("PreToolUse", "2", "git push", ""), project, home+"/other", 1)))
}

func TestAFinishedCallThatIsNotHarmlessIsPutAsARepeat(t *testing.T) {
	s := start(t, "claude-code", "duplicate_window: 0s", "duplicate_window: 1h")
	require.Equal(t, through, s.before(patient, "1", "ls"))
	require.Contains(t, s.reason(s.before(patient, "2", "ls")), "has no outcome yet")
	s.send(patient, s.event("PostToolUse", "1", "ls", ""))
	require.Contains(t, s.reason(s.before(brief, "3", "ls")), "it repeats op_")
	s.Approve(stack.Owner, s.waiting())
	require.Equal(t, through, s.before(patient, "4", "ls"))
}

func TestAToolThatThePresetDoesNotNameNeedsApproval(t *testing.T) {
	s := start(t, "claude-code")
	s.reason(s.send(brief,
		`{"hook_event_name":"PreToolUse","cwd":"/home/dev/app","tool_name":"mcp__db__drop","tool_input":{"id":9007199254740993}}`))
	op := s.Operation(s.waiting())
	require.Equal(t, "host.mcp__db__drop", op.Tool)
	require.Contains(t, string(op.Arguments), `{"id":9007199254740993,"countersign":{"cwd":"/home/dev/app"`)
}

func TestOutcomesAreReportedAsTheHostTellsThem(t *testing.T) {
	s := start(t, "claude-code")
	for i, row := range []struct {
		host, event, rest string
		state             api.State
		result            string
	}{
		{"claude-code", "PostToolUse", `"tool_response":{"stdout":"\ud83d","interrupted":false}`, api.Confirmed, "succeeded"},
		{"claude-code", "PostToolUseFailure", `"error":"Exit code 3\nboom","is_interrupt":false`, api.Failed, "status 3"},
		{"claude-code", "PostToolUseFailure", `"error":"stopped","is_interrupt":true`, api.Sent, ""},
		{"claude-code", "PermissionDenied", `"reason":"denied"`, api.Failed, "did not run"},
		{"codex", "PostToolUse", `"tool_response":"boom\n"`, api.Confirmed, "does not report its exit status"},
		{"gemini", "AfterTool", `"tool_response":{"llmContent":"Output: ok\nProcess Group PGID: 7"}`, api.Confirmed, "succeeded"},
		{"gemini", "AfterTool", `"tool_response":{"llmContent":"Output: boom\nExit Code: 2"}`, api.Failed, "status 2"},
		{"gemini", "AfterTool", `"tool_response":{"llmContent":"","error":{"message":"x"}}`, api.Failed, "failed"},
	} {
		s.hook.Host = hook.Hosts[row.host]
		id, line := fmt.Sprint(i), fmt.Sprint("ls ", i)
		require.Equal(t, through, s.before(patient, id, line))
		require.Equal(t, through, s.send(patient, s.event(row.event, id, line, ","+row.rest)))
		op := s.Operation(s.operations()[0].ID)
		require.Equal(t, row.state, op.State, row)
		require.Contains(t, string(op.Result), row.result)
	}
}

func TestAClaimWithNoLaterEventBecomesUnknown(t *testing.T) {
	s := start(t, "claude-code", "timeout: 30m", "timeout: 1s")
	require.Equal(t, through, s.before(patient, "1", "ls"))
	id := s.operations()[0].ID
	s.Agent(s.hook.Client.Token).Await(id, api.Unknown)
	s.send(patient, s.event("PostToolUse", "1", "ls", ""))
	require.Equal(t, api.Confirmed, s.Operation(id).State, "a late report settles it")
}

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic("broken") }

func status(t *testing.T, err error) int {
	t.Helper()
	coded, ok := errors.AsType[interface {
		error
		ExitCode() int
	}](err)
	require.True(t, ok, "%v has no exit status", err)
	return coded.ExitCode()
}

func TestEveryErrorBeforeACallRefusesIt(t *testing.T) {
	s := start(t, "claude-code")
	serve := func(handle http.HandlerFunc) string {
		server := httptest.NewServer(handle)
		t.Cleanup(server.Close)
		return server.URL
	}
	silent, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	good := s.event("PreToolUse", "1", "ls", "")
	for cause, row := range map[string]struct {
		url, token string
		in         io.Reader
	}{
		"did not answer": {url: serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })},
		"check the URL":  {url: serve(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })},
		"answered 302": {url: serve(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, s.URL+r.URL.Path, http.StatusFound)
		})},
		"unknown, revoked":  {token: "wrong"},
		"broke down":        {in: panicking{}},
		"ran out of time":   {in: silent},
		"malformed JSON":    {in: strings.NewReader(good[:20])},
		"no tool_name":      {in: strings.NewReader("{}")},
		"duplicate key":     {in: strings.NewReader(strings.Replace(good, `"command"`, `"command":"git push","command"`, 1))},
		"only the hook may": {in: strings.NewReader(strings.Replace(good, `"command"`, `"countersign":{},"command"`, 1))},
		"not one of":        {in: strings.NewReader(s.event("BeforeTool", "1", "ls", ""))},
	} {
		h, out := s.hook, &bytes.Buffer{}
		h.Timeout = brief
		if row.url != "" {
			h.Client.URL = row.url
		} else if row.token != "" {
			h.Client.Token = row.token
		}
		if row.in == nil {
			row.in = strings.NewReader(good)
		}
		err := h.Run(t.Context(), row.in, out)
		require.ErrorContains(t, err, cause)
		require.Equal(t, 2, status(t, err))
		require.Empty(t, out.String())
	}
	require.Empty(t, s.operations())
}

func TestAReportThatFailsOnlyWarns(t *testing.T) {
	s := start(t, "codex")
	require.Equal(t, through, s.before(patient, "1", "ls"))
	s.hook.Client.Token, s.hook.Timeout = "wrong", patient
	require.Equal(t, 1, status(t, s.hook.Run(t.Context(), strings.NewReader(s.event("PostToolUse", "1", "ls", "")), io.Discard)))
}

// Like a host, this stops listening after five seconds.
func TestTheHookDeniesWithinFiveSeconds(t *testing.T) {
	short.Skip(t, "waits out a timer of several seconds")
	t.Parallel()
	blocked := `{"id":"op_1","state":"blocked","url":"https://countersign.example.com/w/acme/operations/op_1"}`
	for name, handle := range map[string]http.HandlerFunc{
		"nobody answers": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, blocked) },
		"the wait hangs": func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				<-r.Context().Done()
			}
			_, _ = io.WriteString(w, blocked)
		},
		"the server hangs": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
		"the server is down": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(handle)
			defer server.Close()
			h := hook.Hook{Host: hook.Hosts["codex"], Client: hook.Client{URL: server.URL, Token: "t"}, Timeout: brief, Dir: project,
				TempDir: t.TempDir()}
			out, done := &bytes.Buffer{}, make(chan error, 1)
			go func() {
				done <- h.Run(t.Context(), strings.NewReader(`{"tool_name":"Bash","tool_input":{"command":"git push"}}`), out)
			}()
			select {
			case <-time.After(brief):
				t.Fatal("the host would have run the command")
			case err := <-done:
				if strings.HasPrefix(name, "the server") {
					require.Equal(t, 2, status(t, err))
				} else {
					require.NoError(t, err)
					require.Regexp(t, `"deny".*/operations/op_1`, out.String())
				}
			}
		})
	}
}
