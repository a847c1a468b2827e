package mcp_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/api/mcpwire"
	"countersign/internal/api/rawjson"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

const (
	stateless = "2026-07-28"
	handshake = "2025-11-25"
)

var patient = &http.Client{Timeout: time.Minute}

var revisions = []string{"2025-03-26", "2025-06-18", handshake, stateless}

// workspace takes the rest of a server's entry. Its tools are treated by the start of their names.
const workspace = `workspace: acme
members:
  - {email: owner@example.com, role: owner, may_grant: ["*"]}
  - {email: support@example.com}
  - {email: finance@example.com}
agents:
  - {name: worker, scopes: [use, extras], acts_for: [owner@example.com, support@example.com, finance@example.com]}
  - {name: plain, scopes: [use]}
servers:
  - {name: app, %s}
tools:
  - {name: app.read*, action: read, scope: use}
  - {name: app.gated*, action: destructive, scope: use}
  - {name: app.forbidden*, action: write, scope: admin}
  - {name: app.*, action: write, scope: use}
`

func startWith(t *testing.T, tools ...toolserver.Tool) (*stack.Stack, *toolserver.Server) {
	server := toolserver.Start(t)
	for _, tool := range tools {
		server.Add(tool)
	}
	return stack.Share(t, fmt.Sprintf(workspace, "url: "+server.URL)), server
}

// wire is a client that sends exact bytes.
type wire struct {
	t                    *testing.T
	url, token, revision string
	capabilities         string
	header               http.Header
	hangUp               func() // closes the latest stream
}

func dial(t *testing.T, s *stack.Stack, actor, path, revision string) *wire {
	return &wire{t: t, url: s.URL + path, token: s.Token(actor).Token, revision: revision, capabilities: "{}", header: http.Header{}}
}

// on returns the same client, talking to another node.
func (w wire) on(s *stack.Stack) *wire {
	_, rest, _ := strings.Cut(w.url, "/mcp")
	w.url = s.URL + "/mcp" + rest
	return &w
}

type reply struct {
	Status int
	Header http.Header
	Body   string
	Result rawjson.Object `json:"-"`
	Error  struct {
		Code    int
		Message string
		Data    map[string]any
	}
}

func (r reply) text() string { return string(r.Result.Get("content")) }

func (r reply) operation() (a api.Answer) {
	_ = json.Unmarshal(r.Result.Object("_meta").Get("countersign/operation"), &a)
	return a
}

func (w *wire) open(method, body string) *http.Response {
	w.t.Helper()
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.url, strings.NewReader(body))
	require.NoError(w.t, err)
	request.Header.Set("Authorization", "Bearer "+w.token)
	request.Header.Set("Mcp-Protocol-Version", w.revision)
	if message := rawjson.Split([]byte(body)); w.revision == stateless {
		request.Header.Set("Mcp-Method", message.Text("method"))
		request.Header.Set("Mcp-Name", message.Object("params").Text(mcpwire.NameMember(message.Text("method"))))
	}
	maps.Copy(request.Header, w.header)
	response, err := patient.Do(request)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func (w *wire) post(body string) reply {
	w.t.Helper()
	response := w.open(http.MethodPost, body) //nolint:bodyclose // open does
	data, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	r := replyOf(data)
	r.Status, r.Header = response.StatusCode, response.Header
	return r
}

func replyOf(data []byte) reply {
	r := reply{Body: string(data), Result: rawjson.Split(data).Object("result")}
	_ = json.Unmarshal(rawjson.Split(data).Get("error"), &r.Error)
	return r
}

// message takes params and members of _meta, each as a JSON object.
func (w *wire) message(method, params, meta string) string {
	members := rawjson.Split([]byte(meta))
	if w.revision == stateless {
		members = members.WithText("io.modelcontextprotocol/protocolVersion", stateless).
			With("io.modelcontextprotocol/clientCapabilities", []byte(w.capabilities))
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method,
		rawjson.Split([]byte(params)).With("_meta", members.Bytes()).Bytes())
}

func (w *wire) ask(method, params string) reply {
	w.t.Helper()
	return w.post(w.message(method, params, ""))
}

func callOf(tool, arguments string) string {
	return fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments)
}

func (w *wire) call(tool, arguments string, meta ...string) reply {
	w.t.Helper()
	return w.post(w.message("tools/call", callOf(tool, arguments), strings.Join(meta, "")))
}

func (w *wire) await(id string) reply {
	w.t.Helper()
	return w.call("countersign_wait", fmt.Sprintf(`{"id":%q,"seconds":50}`, id))
}

func (w *wire) toolNames() (names []string) {
	w.t.Helper()
	for _, tool := range rawjson.Elements(w.ask("tools/list", "{}").Result.Get("tools")) {
		if name := rawjson.Split(tool).Text("name"); !strings.HasPrefix(name, "countersign_") {
			names = append(names, name)
		}
	}
	return names
}

// initialize opens a session with some capabilities.
func (w *wire) initialize(capabilities string) reply {
	w.t.Helper()
	r := w.ask("initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s}`, w.revision, capabilities))
	w.header.Set("Mcp-Session-Id", r.Header.Get("Mcp-Session-Id"))
	return r
}

// stream sends a request and returns a function that reads its stream's next message, or nil at its end.
func (w *wire) stream(method, body string) func() rawjson.Object {
	w.t.Helper()
	response := w.open(method, body) //nolint:bodyclose // open does
	require.Equal(w.t, "text/event-stream", response.Header.Get("Content-Type"))
	w.hangUp = func() { _ = response.Body.Close() }
	lines := bufio.NewScanner(response.Body)
	return func() rawjson.Object {
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				return rawjson.Split([]byte(data))
			}
		}
		return nil
	}
}
