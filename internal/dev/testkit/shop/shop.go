// Package shop is the small workspace in which the safety core is tested. Its tools echo their arguments, and its writes have
// no key and no read-back unless a test adds one.
package shop

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/handlers/rest"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
)

// Template is the workspace file, which takes the address of the server.
const Template = `workspace: shop
members:
  - {email: owner@example.com, role: owner, may_grant: [shop:write]}
  - {email: finance@example.com, may_grant: [shop:write]}
  - {email: support@example.com}
  - {email: auditor@example.com, role: auditor}
agents:
  - {name: clerk, scopes: [shop:read, shop:write]}
  - {name: trainee, scopes: [shop:read], may_request: [shop:write]}
servers:
  - {name: shop, url: %q}
tools:
  - {name: shop.look, action: read, scope: shop:read}
  - {name: shop.pay, action: write, scope: shop:write}
  - {name: host.run, action: write, scope: shop:write, input_schema: {type: object}}
rules:
`

// PayEntry is where edits add keys to the entry of shop.pay.
const PayEntry = "{name: shop.pay,"

// PayWith is the edit that adds keys to the entry of shop.pay. An edit is a text in the file and what replaces it.
func PayWith(keys string) []string { return []string{PayEntry, PayEntry + " " + keys + ","} }

// ServerWith is the edit that adds keys to the server.
func ServerWith(keys string) []string { return []string{"{name: shop,", "{name: shop, " + keys + ","} }

// Rule is the edit that adds a rule.
func Rule(text string) []string { return []string{"rules:\n", "rules:\n  - " + text + "\n"} }

// Shop is a node in front of the shop's server.
type Shop struct {
	*stack.Stack
	Tools  *toolserver.Server
	File   string
	Second *stack.Stack // only from StartOnTwoNodes
}

// Start makes the test parallel, and opens a shop on the shared node. stack.Share says what a test cannot do there.
func Start(t *testing.T, edits ...string) *Shop {
	t.Helper()
	return StartWith(t, nil, edits...)
}

// StartWith is Start with tools that are added or replaced before they are pinned.
func StartWith(t *testing.T, tools []toolserver.Tool, edits ...string) *Shop {
	t.Helper()
	s := stock(t, tools, edits)
	s.Stack = stack.Share(t, s.File)
	return s
}

// StartOnTwoNodes is Start with a Second node.
func StartOnTwoNodes(t *testing.T, edits ...string) *Shop {
	t.Helper()
	s := stock(t, nil, edits)
	s.Stack, s.Second = stack.ShareTwo(t, s.File)
	return s
}

// StartAlone is Start on a node and a database of the test's own.
func StartAlone(t *testing.T, edits ...string) *Shop {
	t.Helper()
	s := stock(t, nil, edits)
	s.Stack = stack.Start(t, s.File)
	return s
}

func stock(t *testing.T, tools []toolserver.Tool, edits []string) *Shop {
	t.Helper()
	t.Parallel()
	s := &Shop{Tools: toolserver.Start(t)}
	for _, tool := range append([]toolserver.Tool{{Name: "look"}, {Name: "pay"}}, tools...) {
		s.Tools.Add(tool)
	}
	s.File = stack.Edit(t, fmt.Sprintf(Template, s.Tools.URL), edits...)
	return s
}

// Change applies the file again with some edits.
func (s *Shop) Change(edits ...string) {
	s.T.Helper()
	s.File = stack.Edit(s.T, s.File, edits...)
	s.Apply(s.File)
}

// Revoke ends an agent's token.
func (s *Shop) Revoke(agent *stack.Agent) {
	s.T.Helper()
	require.NoError(s.T, s.Authority.RevokeToken(s.T.Context(), s.Operator(), agent.ID))
}

// Payments counts the calls of pay that the server received.
func (s *Shop) Payments() int { return len(s.Tools.Calls("pay")) }

// AwaitPayments waits until the server has received so many.
func (s *Shop) AwaitPayments(count int) {
	s.T.Helper()
	expect.Eventually(s.T, func() bool { return s.Payments() == count })
}

// Pay proposes a payment.
func Pay(agent *stack.Agent, amount int) stack.Reply {
	agent.T.Helper()
	return agent.Propose("shop.pay", fmt.Sprintf(`{"amount":%d}`, amount))
}

// Delegate makes a token from another, and returns a client that shows it.
func (s *Shop) Delegate(parent *stack.Agent, body string) *stack.Agent {
	s.T.Helper()
	issued := stack.Into[rest.DelegatedToken](s.T, parent.Post("/credentials", body))
	child := s.Agent(issued.Token)
	child.ID = issued.ID
	return child
}

// RevokeDelegated has a parent end a token that it delegated.
func (s *Shop) RevokeDelegated(parent, child *stack.Agent) {
	s.T.Helper()
	require.Equal(s.T, http.StatusNoContent, parent.Do(http.MethodDelete, "/credentials/"+child.ID, "").Status)
}

// Each request comes right after one that succeeded, so that its node has the token in memory.
