package node_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/handlers/common"
	"countersign/internal/api"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/node"
	"countersign/internal/operations"
	"countersign/internal/ops/quotas"
	"countersign/internal/rules/arguments"
	"countersign/internal/rules/policy"
)

const limitsFile = `workspace: acme
members: [{email: owner@example.com, role: owner, may_grant: [use]}]
agents: [{name: worker, scopes: [use]}]
servers: [{name: app, url: %q}]
tools:
  - {name: app.held, action: write, scope: use, approvals: 1}
  - {name: app.*, action: read, scope: use}
rules:
  - {name: pairs, tools: app.costly, when: "args.list.exists(a, args.list.exists(b, a != b))", deny: Mixed.}
`

func TestEachLimitAdmitsWhatIsUnderItAndNamesItself(t *testing.T) {
	short.Skip(t, "works on many megabytes")
	t.Parallel()
	tools := toolserver.Start(t)
	for _, name := range []string{"read", "costly", "held"} {
		tools.Add(toolserver.Tool{Name: name, Handle: func(args json.RawMessage) toolserver.Result {
			var asked struct{ Size int }
			_ = json.Unmarshal(args, &asked) // most calls ask for no size
			return toolserver.Result{Text: strings.Repeat("r", 1+asked.Size)}
		}})
	}
	file := fmt.Sprintf(limitsFile, tools.URL)
	s := stack.Start(t, file, func(o *node.Options) { o.Quotas = quotas.Limits{WaitingCalls: 2, WaitingPolls: 1} })
	agent := s.Token("worker")
	read := func(value string) string { return agent.Propose("app.read", `{"v":`+value+"}").Body }
	const confirmed = `"state":"confirmed"`

	for name, limit := range map[string]struct {
		under, past int
		try         func(int) string
		done, named string
	}{
		"body": {common.MaxBody - 1, common.MaxBody + 1, func(n int) string {
			return agent.Post("/operations", fmt.Sprintf("%s%s", `{"tool":"app.read"}`, strings.Repeat(" ", n-19))).Body
		}, confirmed, fmt.Sprintf("the limit is %d bytes", common.MaxBody)},
		"arguments": {arguments.MaxBytes, arguments.MaxBytes + 1, func(n int) string {
			return agent.Post("/preflight", `{"calls":[{"tool":"app.read","arguments":`+padded(n)+"}]}").Body
		}, `"allow"`, "limit of 8 MiB"},
		"result": {8<<20 - 1000, 8 << 20, func(n int) string { return agent.Propose("app.read", fmt.Sprintf(`{"size":%d}`, n)).Body }, confirmed, "the limit is 8388608"},
		"depth": {arguments.MaxDepth, arguments.MaxDepth + 1, func(n int) string {
			return read(strings.Repeat("[", n-1) + strings.Repeat("]", n-1))
		}, confirmed, "limit of 128 levels"},
		"number":   {arguments.MaxNumberLength, arguments.MaxNumberLength + 1, func(n int) string { return read("0." + strings.Repeat("1", n-2)) }, confirmed, "limit of 1000 characters"},
		"exponent": {arguments.MaxExponent, arguments.MaxExponent + 1, func(n int) string { return read(fmt.Sprint("1e-", n)) }, confirmed, "limit of ±1000"},
		"plan": {operations.MaxPlanCalls, operations.MaxPlanCalls + 1, func(n int) string {
			return agent.Post("/preflight", `{"calls":[`+strings.Repeat(`{"tool":"app.read"},`, n-1)+`{"tool":"app.read"}]}`).Body
		}, `"allow"`, "from 1 to 100 calls"},
		"rule cost": {100, 2000, func(n int) string {
			return agent.Propose("app.costly", `{"list":[`+strings.Repeat(`"a",`, n)+`"a"]}`).Body
		}, confirmed, "cost limit of 1000000"},
		"open cards": {2, 3, func(n int) (body string) {
			for i := range n {
				body = agent.Propose("app.held", fmt.Sprintf(`{"n":%d}`, i)).Body
			}
			return body
		}, `"state":"blocked"`, "limit of 2 calls waiting"},
		"workspace file": {policy.MaxFileBytes, policy.MaxFileBytes + 1, func(n int) string {
			source := file + "#" + strings.Repeat("-", n-len(file)-1)
			_, err := s.Authority.Apply(t.Context(), "test", policy.Document{Name: "workspace.yaml", Source: []byte(source)})
			return fmt.Sprint(err)
		}, "<nil>", "limit of 4 MiB"},
	} {
		under, past := limit.try(limit.under), limit.try(limit.past)
		assert.True(t, strings.Contains(under, limit.done) && !strings.Contains(under, limit.named), "%s, under the limit: %.600s", name, under)
		assert.True(t, strings.Contains(past, limit.named), "%s, past the limit: %.600s", name, past)
	}

	waiting, polls := agent.Propose("app.held", `{"n":0}`).ID, make(chan stack.Reply, 2)
	for range cap(polls) {
		go func() { polls <- agent.Get("/operations/" + waiting + "?wait=50") }()
	}
	refused := <-polls
	require.Equal(t, http.StatusTooManyRequests, refused.Status)
	require.Contains(t, refused.Detail, "limit of 1 polls")
	s.Approve(stack.Owner, waiting)
	require.Equal(t, api.Confirmed, (<-polls).State)
}

func TestAServersListOfToolsHasALimit(t *testing.T) {
	short.Skip(t, "works on many megabytes")
	t.Parallel()
	for size, want := range map[int]string{15: `"state":"confirmed"`, 16: "larger than 16 MiB"} {
		tools := toolserver.Start(t)
		for i := range size {
			tools.Add(toolserver.Tool{Name: fmt.Sprint("tool", i), Description: strings.Repeat("d", 1<<20)})
		}
		s := stack.On(t, dbtest.URL(t))
		s.Apply(fmt.Sprintf(limitsFile, tools.URL))
		require.Contains(t, s.Token("worker").Propose("app.tool0", "{}").Body, want)
		s.Stop()
	}
}
