package authority_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/rules/policy"
	"countersign/models"
)

// restless is a shop whose server has pay, look, and some tools that a test defines anew for each round.
type restless struct {
	*stack.Stack
	front  *toolserver.Front
	clerk  *stack.Agent
	server *mcp.Server
	listed atomic.Pointer[[]*mcp.Tool]
}

func startRestless(t *testing.T, others []*mcp.Tool) *restless {
	t.Parallel()
	s := &restless{server: mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)}
	for _, name := range []string{"pay", "look"} {
		s.server.AddTool(described(name, ""), func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{}, nil
		})
	}
	s.server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "tools/list" {
				return &mcp.ListToolsResult{Tools: *s.listed.Load()}, nil
			}
			return next(ctx, method, request)
		}
	})
	s.front = toolserver.Wrap(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.server }, nil))
	s.Stack = stack.Start(t, fmt.Sprintf(shop.Template, s.front.URL))
	s.clerk = s.Token("clerk")
	s.offer("", others)
	return s
}

func described(name, description string) *mcp.Tool {
	return &mcp.Tool{Name: name, Description: description, InputSchema: json.RawMessage(`{"type":"object"}`)}
}

func manyTools(count int, prefix, description string) (tools []*mcp.Tool) {
	for i := range count {
		tools = append(tools, described(fmt.Sprint(prefix, i), description))
	}
	return tools
}

// offer changes the list, and makes a write. One that was approved is sent only after its server has been asked afresh.
func (s *restless) offer(look string, others []*mcp.Tool) {
	s.listed.Store(new(slices.Concat(others, []*mcp.Tool{described("pay", ""), described("look", look)})))
	trainee := s.Token("trainee")
	call := expect.Blocked(s.T, shop.Pay(trainee, len(s.front.Calls("pay"))))
	s.Approve(stack.Owner, call.ID)
	trainee.Await(call.ID, api.Confirmed)
}

func (s *restless) number(query string) (n int) {
	require.NoError(s.T, s.DB.Gorm.Raw(query).Scan(&n).Error)
	return n
}

const (
	countChanges = "SELECT count(*) FROM events WHERE kind = 'tool_changed'"
	// lastWrite is the latest transaction that wrote a tool.
	lastWrite = "SELECT max(xmin::text::bigint) FROM tool_definitions"
)

func TestAServerWhoseDescriptionsKeepChangingStopsWriting(t *testing.T) {
	short.Skip(t, "works on many megabytes")
	round := func(i int) []*mcp.Tool { return manyTools(1000, "t", strings.Repeat(fmt.Sprint(i), 2000)) }
	s := startRestless(t, round(0))
	s.offer("", round(1))
	written := s.number(lastWrite)
	for i := 2; i < 5; i++ {
		s.offer("", round(i))
	}
	require.Equal(t, written, s.number(lastWrite))
	require.Equal(t, 1, s.number(countChanges))
	require.Contains(t, s.SignIn(stack.Owner).Get("/w/shop/activity").Body, "found that 1,000 tools of the server shop are new or have changed")
	expect.Confirmed(t, s.clerk.Propose("shop.look", `{}`))

	s.offer("first", round(5))
	s.offer("second", round(6))
	expect.Denied(t, s.clerk.Propose("shop.look", `{}`), "tool_changed")
	require.Equal(t, 2, s.number(countChanges), "a change that stops a tool is stored at once")

	for _, want := range []api.State{api.Denied, api.Confirmed} {
		stored, err := models.ToolDefinitions(s.DB.Gorm.Where("name = 'look'"), s.Workspace)
		require.NoError(t, err)
		require.NoError(t, s.Authority.AcceptTool(t.Context(), s.Member(stack.Owner), "shop.look", stored[0].OfferedDigest))
		require.Equal(t, want, s.clerk.Propose("shop.look", `{}`).State, "accepting the first does not let the second be called")
	}
	require.Len(t, s.front.Calls("look"), 2)
}

func TestAServerThatKeepsRenamingItsToolsLeavesNoRows(t *testing.T) {
	short.Skip(t, "makes hundreds of calls or commits")
	s := startRestless(t, nil)
	for round := range 4 {
		s.offer("", manyTools(50, fmt.Sprint("round", round, "_"), ""))
	}
	require.Equal(t, 52, s.number("SELECT count(*) FROM tool_definitions"))
	require.Equal(t, 4, s.number(countChanges))
}

func TestAServerThatChangesBackAndForthFillsNoLog(t *testing.T) {
	short.Skip(t, "makes hundreds of calls or commits")
	s := startRestless(t, manyTools(20, "t", "0"))
	for round := 1; round <= 12; round++ {
		s.offer("", manyTools(20, "t", fmt.Sprint(round%2)))
	}
	require.InDelta(t, 100, s.number(countChanges), 3)
	expect.Confirmed(t, s.clerk.Propose("shop.look", `{}`))
}

func TestAStoredSchemaThatIsTooLargeStopsOnlyItsOwnTool(t *testing.T) {
	s := shop.StartAlone(t)
	clerk := s.Token("clerk")
	large := stack.Edit(t, s.File, "{type: object}", "{anyOf: ["+strings.Repeat("true,", 20_000)+"true]}, mask: [card]")
	_, err := policy.Compile(policy.Document{Name: "countersign.yaml", Source: []byte(large)})
	require.ErrorContains(t, err, "input_schema: the schema is too large")

	require.NoError(t, s.DB.Gorm.Exec("UPDATE policy_versions SET source = ?", large).Error)
	s.Stop()
	s.Stack = s.Another()
	clerk = s.Agent(clerk.Token)
	require.Contains(t, expect.Denied(t, clerk.Propose("host.run", `{}`), "tool_unusable").Reasons[0], "the schema is too large")
	expect.Confirmed(t, clerk.Propose("shop.look", `{}`))
	s.Apply(s.File)
	require.True(t, clerk.Propose("host.run", `{}`).Claimable)
}
