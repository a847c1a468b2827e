package mcp_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"countersign/internal/dev/testkit/short"
	"countersign/internal/upstream"
	mcpclient "countersign/internal/upstream/mcp"
)

// roleVariable makes the test binary a stdio server of the kind that it names.
const roleVariable = "UPSTREAM_TEST_ROLE"

func TestMain(m *testing.M) {
	switch role := os.Getenv(roleVariable); role {
	case "":
		short.Overlap()
		os.Exit(m.Run())
	case "broken":
		fmt.Fprintln(os.Stderr, "starting\nthe key", os.Getenv("API_KEY"), "was not accepted")
		os.Exit(3)
	case "parent":
		out := mcpclient.New(childConfig("stubborn")).Call(context.Background(), upstream.Request{Tool: "pid"})
		fmt.Println(string(out.Result))
		time.Sleep(patience)
	default:
		serveStdio(role)
	}
}

func childConfig(role string) upstream.Config {
	self, _ := os.Executable()
	return upstream.Config{Command: []string{self}, Env: map[string]string{roleVariable: role}}
}

func serveStdio(role string) {
	input := bufio.NewReader(os.Stdin)
	switch role {
	case "older":
		var id int
		probe, _ := input.ReadString('\n')
		_, _ = fmt.Sscanf(probe, `{"jsonrpc":"2.0","id":%d`, &id)
		fmt.Printf("a stray log\n{\"id\":%d,\"error\":{\"code\":-32601,\"message\":\"no\"}}\r\n", id)
	case "ignores the probe":
		_, _ = input.ReadString('\n')
	case "dies of the probe":
		if start, _ := input.Peek(60); strings.Contains(string(start), "server/discover") {
			os.Exit(1)
		}
	case "slow":
		time.Sleep(3500 * time.Millisecond)
	case "stubborn":
		signal.Ignore(syscall.SIGTERM)
		defer time.Sleep(2 * patience)
	}
	_ = testServer().Run(context.Background(), &mcp.IOTransport{Reader: io.NopCloser(input), Writer: os.Stdout})
}

func testServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "child", Version: "2"}, nil)
	add := func(name string, run func(context.Context, *mcp.CallToolRequest) (any, error)) {
		tool := &mcp.Tool{Name: name, InputSchema: map[string]string{"type": "object"}}
		server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			value, err := run(ctx, req)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(value)}}}, err
		})
	}
	plain := func(name string, run func() any) {
		add(name, func(context.Context, *mcp.CallToolRequest) (any, error) { return run(), nil })
	}
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: map[string]string{"type": "object"}},
		func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{StructuredContent: req.Params.Arguments}, nil
		})
	plain("pid", func() any { return os.Getpid() })
	plain("env", func() any { return strings.Join(os.Environ(), "\n") })
	plain("large", func() any { return strings.Repeat("x", 3<<20) })
	plain("die", func() any { os.Exit(1); return nil })
	plain("shrink", func() any { server.RemoveTools("shrink"); return nil })
	plain("spawn", func() any {
		sleeper := exec.Command("sleep", "60")
		_ = sleeper.Start()
		return sleeper.Process.Pid
	})
	add("ping", func(ctx context.Context, req *mcp.CallToolRequest) (any, error) {
		return "pong", req.Session.Ping(ctx, nil)
	})
	add("roots", func(ctx context.Context, req *mcp.CallToolRequest) (any, error) {
		return req.Session.ListRoots(ctx, nil) //nolint:staticcheck // older servers still ask
	})
	return server
}
