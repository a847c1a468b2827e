package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/api/rawjson"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/models"
)

const aboutNote = `{"uri":"` + noteURI + `"}`

func (w *wire) introduction() string {
	if w.revision == stateless {
		return w.ask("server/discover", "{}").Body
	}
	return w.initialize("{}").Body
}

func TestResourcesAreClosedUnlessOpened(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, client, server string) {
		tools := startLibrary(t, server)
		s := stack.Share(t, fmt.Sprintf(workspace, "url: "+tools.URL))
		w, lacking := dial(t, s, "worker", "/mcp/app", client), dial(t, s, "plain", "/mcp/app", client)
		require.NotContains(t, w.introduction(), "resources")
		require.Equal(t, -32601, w.ask("resources/read", aboutNote).Error.Code)

		s.Apply(fmt.Sprintf(workspace, "url: "+tools.URL+exposeAll))
		require.Regexp(t, `"resources".*Mind the shelves`, w.introduction())
		require.NotRegexp(t, `"resources"|Mind the shelves`, lacking.introduction())
		require.Contains(t, w.ask("resources/read", aboutNote).Body, "the first note")
		require.Equal(t, "AUTHORIZATION_DENIED", lacking.ask("resources/read", aboutNote).Error.Data["gpars_code"])

		events := runEvents(t, s, models.EventUsed, models.EventUseAnswered, models.EventUseDenied)
		require.Len(t, events, 3)
		require.JSONEq(t, aboutNote, string(events[0].Payload.Arguments))
		require.Contains(t, string(events[1].Payload.Result), "the first note")
		require.Equal(t, "agent:plain", events[2].Author)

		missing := w.ask("resources/read", `{"uri":"note://none"}`).Error
		require.Equal(t, map[string]int{handshake: -32002, stateless: -32602}[client], missing.Code)
		require.Nil(t, missing.Data["gpars_code"])
		require.Equal(t, -32601, dial(t, s, "worker", "/mcp", client).ask("prompts/list", "{}").Error.Code)

		tools.Stop()
		require.Equal(t, "SERVER_UNAVAILABLE", w.ask("prompts/list", "{}").Error.Data["gpars_code"])
		require.NoError(t, s.Authority.SetPaused(t.Context(), s.Operator(), "worker", true))
		require.Contains(t, w.ask("prompts/list", "{}").Error.Message, "paused")
	})
}

func TestChangesReachAStreamOnAnyNode(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, client, server string) {
		tools := startLibrary(t, server)
		file := fmt.Sprintf(workspace, "url: "+tools.URL+exposeAll)
		s, second := stack.ShareTwo(t, file)
		w := dial(t, s, "worker", "/mcp/app", client)
		w.toolNames()
		var next func() rawjson.Object
		if client == stateless {
			next = w.on(second).stream(http.MethodPost, w.message("subscriptions/listen",
				`{"notifications":{"toolsListChanged":true,"promptsListChanged":true,"resourceSubscriptions":["`+noteURI+`"]}}`, ""))
			require.Contains(t, string(next().Get("params")), noteURI)
		} else {
			w.initialize("{}")
			next = w.on(second).stream(http.MethodGet, "")
			require.Zero(t, w.ask("resources/subscribe", aboutNote).Error.Code)
		}
		await := func(method string) {
			for message := next(); message.Text("method") != method; message = next() {
				require.NotNil(t, message, "the stream ended before %s", method)
			}
		}
		changing, stop := context.WithCancel(t.Context())
		defer stop()
		go func() { // until the gateway's own subscriptions are in place
			for ; changing.Err() == nil; time.Sleep(50 * time.Millisecond) {
				_ = tools.server.ResourceUpdated(changing, &sdk.ResourceUpdatedNotificationParams{URI: noteURI})
				tools.server.AddPrompt(&sdk.Prompt{Name: "new"}, nil)
			}
		}()
		await("notifications/resources/updated")
		await("notifications/prompts/list_changed")
		stop()

		s.Apply(stack.Edit(t, file, "app.read*, action: read, scope: use", "app.read*, action: read, scope: admin"))
		await("notifications/tools/list_changed")
		s.Apply(stack.Edit(t, file, "  - {name: worker,", "  - {name: successor,"))
		for next() != nil { //nolint:revive // the stream of a token that has died must end
		}
	})
}

func TestProgressLogsAndCancellation(t *testing.T) {
	t.Parallel()
	eachPairing(t, func(t *testing.T, client, server string) {
		tools, release, cancelled := startLibrary(t, server), make(chan struct{}), make(chan string, 2)
		for _, name := range []string{"read_slowly", "write_slowly"} {
			tools.server.AddTool(&sdk.Tool{Name: name, InputSchema: anyObject},
				func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
					for _, level := range []sdk.LoggingLevel{"debug", "error"} { //nolint:staticcheck // servers still log
						_ = req.Session.Log(ctx, &sdk.LoggingMessageParams{Level: level, Data: "at work"}) //nolint:staticcheck // as above
					}
					_ = req.Session.NotifyProgress(ctx,
						&sdk.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: 1})
					select {
					case <-release:
					case <-ctx.Done():
						cancelled <- name
					}
					return &sdk.CallToolResult{Content: []sdk.Content{}}, nil
				})
		}
		s := stack.Share(t, fmt.Sprintf(workspace, "url: "+tools.URL))
		w := dial(t, s, "worker", "/mcp/app", client)
		if client != stateless {
			w.initialize("{}")
			w.ask("logging/setLevel", `{"level":"warning"}`)
		}
		startAndLeave := func(tool string) *models.Operation {
			next := w.stream(http.MethodPost,
				w.message("tools/call", callOf(tool, "{}"), `{"progressToken":"mine","io.modelcontextprotocol/logLevel":"warning"}`))
			require.Equal(t, "error", next().Object("params").Text("level"))
			require.Equal(t, "mine", next().Object("params").Text("progressToken"))
			if client == stateless {
				w.hangUp()
			} else {
				w.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
				require.Equal(t, api.Sent, replyOf(next().Bytes()).operation().State)
			}
			var op models.Operation
			require.NoError(t, s.DB.Gorm.Where("workspace = ? AND tool = ?", s.Workspace, "app."+tool).Take(&op).Error)
			return &op
		}
		write, read := startAndLeave("write_slowly"), startAndLeave("read_slowly")
		require.Equal(t, api.Failed, w.await(read.ID).operation().State)
		if server == handshake { // a stateless server of this SDK lets its handler run on
			require.Equal(t, "read_slowly", <-cancelled)
		}
		close(release)
		require.Equal(t, api.Confirmed, w.await(write.ID).operation().State)
	})
}

func TestASlowServerHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	slow, quick := toolserver.Start(t), toolserver.Start(t)
	slow.Add(toolserver.Tool{Name: "read"})
	quick.Add(toolserver.Tool{Name: "read"})
	s := stack.Share(t, stack.Edit(t, fmt.Sprintf(workspace, "url: "+slow.URL),
		"tools:\n", "  - {name: quick, url: "+quick.URL+"}\n  - {name: gone, command: [/nonexistent]}\ntools:\n  - {name: [quick.*, "+
			"gone.*], action: read, scope: use}\n"))
	w, release, finished := dial(t, s, "worker", "/mcp", handshake), slow.Hold("read"), make(chan reply)
	go func() { finished <- dial(t, s, "worker", "/mcp", handshake).call("app.read", "{}") }()
	require.Eventually(t, func() bool { return len(slow.Calls("read")) == 1 }, time.Minute, 10*time.Millisecond)
	require.Equal(t, api.Confirmed, w.call("quick.read", "{}").operation().State)
	require.Equal(t, []string{"app.read", "quick.read"}, w.toolNames())
	require.Equal(t, -32002, w.call("gone.read", "{}").Error.Code)
	release()
	require.Equal(t, api.Confirmed, (<-finished).operation().State)
}
