package main

import (
	"context"
	stdjson "encoding/json"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// roles are the other processes of a run, which are this program again.
var roles = map[string]func(args []string){
	"serve-proxy": func(args []string) { serveProxy(args[0], args[1]) },
	"serve-tools": func(args []string) { serveTools(args[0], args[1], must(strconv.Atoi(args[2]))) },
	"serve-agent": func(args []string) { serveAgent(args[0]) },
	"serve-stdio": func([]string) { check(sdkServer(0).Run(context.Background(), &mcp.StdioTransport{})) },
}

const (
	paymentSchema = `{"type":"object","required":["account","amount"],"additionalProperties":false,"properties":{` +
		`"account":{"type":"string","minLength":1},"amount":{"type":"number","minimum":0},"memo":{"type":"string"}}}`
	// slowTool is how long the tool of the sizing case takes.
	slowTool = 200 * time.Millisecond
	// hangingTool outlasts a measurement, and is within the default timeout.
	hangingTool = 25 * time.Second
)

func listen(address string, handler http.Handler) {
	check(http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/readyz" {
			handler.ServeHTTP(w, r)
		}
	})))
}

// serveProxy is the yardstick: the standard library's reverse proxy, with idle connections kept.
func serveProxy(address, to string) {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(to)))
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 10_000, DisableCompression: true}
	listen(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Or a long answer can close the request's body before the transport has seen its end, which breaks the connection.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}))
}

func toolNames(extra int) []string {
	names := []string{"pay", "cancel", "slow", "hang"}
	for i := range extra {
		names = append(names, fmt.Sprint("pay_", i))
	}
	return names
}

// serveTools answers each call with its own arguments, at once.
func serveTools(address, kind string, extra int) {
	switch kind {
	case "minimal":
		listen(address, minimalServer(extra))
	case "sdk":
		listen(address, sdkHandler(extra))
	default:
		failf("there is no tool server %q", kind)
	}
}

func sdkHandler(extra int) http.HandlerFunc {
	server := sdkServer(extra)
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, MaxRequestBodyBytes: 16 << 20}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
	return func(w http.ResponseWriter, r *http.Request) {
		// Keep to the revision that the proxy's clients speak, so that a call is the same work here whoever sends it.
		if r.Header.Get("Mcp-Protocol-Version") >= sessionlessSince {
			http.Error(w, "unsupported protocol version", http.StatusBadRequest)
			return
		}
		handler.ServeHTTP(w, r)
	}
}

func echo(tool string, arguments []byte) string {
	switch tool {
	case "slow":
		time.Sleep(slowTool)
	case "hang":
		time.Sleep(hangingTool)
	}
	return string(arguments)
}

func sdkServer(extra int) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "bank", Version: "1"}, nil)
	for _, name := range toolNames(extra) {
		server.AddTool(&mcp.Tool{Name: name, Description: "Moves money.", InputSchema: stdjson.RawMessage(paymentSchema)},
			func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: echo(name, request.Params.Arguments)}}}, nil
			})
	}
	server.AddResourceTemplate(&mcp.ResourceTemplate{Name: "statement", URITemplate: "bank://statements/{account}"},
		func(_ context.Context, request *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: request.Params.URI, Text: "Nothing is owed."}}}, nil
		})
	return server
}

// minimalServer does the least that an MCP server can, which makes the proxy as hard to match as it can be.
func minimalServer(extra int) http.HandlerFunc {
	var listing []byte
	for _, name := range toolNames(extra) {
		listing = fmt.Appendf(listing, `,{"name":%q,"description":"Moves money.","inputSchema":%s}`, name, paymentSchema)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     jsontext.Value `json:"id"`
			Method string         `json:"method"`
			Params struct {
				Name      string         `json:"name"`
				Arguments jsontext.Value `json:"arguments"`
			} `json:"params"`
		}
		if r.Method != http.MethodPost || json.UnmarshalRead(r.Body, &request) != nil {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		} else if request.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		answer := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,`, request.ID)
		switch request.Method {
		case "tools/call":
			answer = append(answer, `"result":{"content":[{"type":"text","text":`...)
			answer, _ = jsontext.AppendQuote(answer, echo(request.Params.Name, request.Params.Arguments))
			answer = append(answer, `}]}}`...)
		case "tools/list":
			answer = fmt.Appendf(answer, `"result":{"tools":[%s]}}`, listing[1:])
		case "initialize":
			answer = append(answer, `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},`+
				`"serverInfo":{"name":"bank","version":"1"}}}`...)
		default:
			answer = append(answer, `"error":{"code":-32601,"message":"Method not found"}}`...)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer)
	}
}

// serveAgent is a remote agent, on A2A's Go SDK.
func serveAgent(address string) {
	card := &a2a.AgentCard{Name: "Specialist", Version: "1", SupportedInterfaces: []*a2a.AgentInterface{
		a2a.NewAgentInterface("http://"+address+"/rpc", a2a.TransportProtocolJSONRPC),
	}}
	mux := http.NewServeMux()
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(card))
	mux.Handle("/rpc", a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(instantAgent{}, a2asrv.WithLogger(slog.New(slog.DiscardHandler)))))
	listen(address, mux)
}

// instantAgent completes each task at once.
type instantAgent struct{ a2asrv.AgentExecutor }

func (instantAgent) Execute(_ context.Context, task *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		done := a2a.NewArtifactEvent(task, a2a.NewTextPart("Done: "+task.Message.Parts[0].Text()))
		completed := a2a.NewStatusUpdateEvent(task, a2a.TaskStateCompleted, nil)
		for _, event := range []a2a.Event{a2a.NewSubmittedTask(task, task.Message), done, completed} {
			if !yield(event, nil) {
				return
			}
		}
	}
}
