package authority_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/relay"
	"countersign/internal/upstream"
	"countersign/models"
)

func TestADelegatedTokenIsNeverWider(t *testing.T) {
	s := shop.Start(t)
	child := s.Delegate(s.Token("clerk"), `{"name":"researcher","scopes":["shop:read"],"lifetime":"10m"}`)
	look := expect.Confirmed(t, child.Propose("shop.look", `{}`))
	require.Equal(t, "researcher", s.Operation(look.ID).Via[1].Name)
	expect.Denied(t, shop.Pay(child, 5), "missing_scope")
	expect.Problem(t, child.Post("/credentials", `{"scopes":["shop:write"]}`), http.StatusForbidden, "scope_too_wide")
	expect.Problem(t, child.Post("/credentials", `{"lifetime":"11m"}`), http.StatusForbidden, "lifetime_too_long")
	expect.Denied(t, shop.Pay(s.Delegate(child, `{}`), 5), "missing_scope")
	expect.Denied(t, s.Delegate(child, `{"scopes":[]}`).Propose("shop.look", `{}`), "missing_scope")
	expect.Blocked(t, shop.Pay(s.Delegate(s.Token("trainee"), `{"scopes":["shop:write"]}`), 5))
	require.Zero(t, s.Payments())
}

func TestADelegatedTokenReachesOnlyItsOwnOperations(t *testing.T) {
	s := shop.Start(t)
	parent := s.Token("clerk")
	child, sibling := s.Delegate(parent, `{}`), s.Delegate(parent, `{}`)
	parents, childs := expect.Confirmed(t, shop.Pay(parent.Keyed("k"), 1)), expect.Confirmed(t, shop.Pay(child, 2))
	expect.Confirmed(t, parent.Get("/operations/"+childs.ID))
	expect.Problem(t, child.Get("/operations/"+parents.ID), http.StatusNotFound, "not_found")
	expect.Problem(t, sibling.Get("/operations/"+childs.ID), http.StatusNotFound, "not_found")

	for _, again := range []stack.Reply{shop.Pay(child, 1), shop.Pay(child.Keyed("k"), 1)} {
		expect.DuplicateOf(t, parents, again)
		require.Empty(t, again.Result)
	}
	expect.Denied(t, shop.Pay(s.Delegate(parent, `{"scopes":["shop:read"]}`), 1), "missing_scope")
	require.Equal(t, 2, s.Payments())
}

func TestADelegatedTokenSharesItsParentsBudgetAndDiesWithIt(t *testing.T) {
	s := shop.Start(t)
	parent, run := s.Token("clerk").OpenRun(`{"budget":{"tool_calls":2}}`)
	_, otherRun := parent.OpenRun(`{}`)
	child := s.Delegate(parent, `{"run_id":"`+run+`"}`)
	grandchild := s.Delegate(child, `{}`)
	expect.Confirmed(t, shop.Pay(parent, 1))
	expect.Confirmed(t, shop.Pay(grandchild, 2))
	expect.Denied(t, shop.Pay(child, 3), "budget_spent")
	expect.Problem(t, child.Post("/runs", `{}`), http.StatusForbidden, "delegated")
	expect.Problem(t, child.Post("/runs/"+run+"/finish", ""), http.StatusForbidden, "delegated")
	expect.Problem(t, shop.Pay(child.In(otherRun), 3), http.StatusNotFound, "not_found")

	expect.Problem(t, grandchild.Do(http.MethodDelete, "/credentials/"+child.ID, ""), http.StatusNotFound, "not_found")
	s.Revoke(parent)
	expect.Problem(t, grandchild.Propose("shop.look", `{}`), http.StatusUnauthorized, "invalid_token")
}

func TestDelegatingIsSafeToRetryAndCanBeUndone(t *testing.T) {
	s := shop.Start(t)
	parent := s.Token("trainee")
	child := s.Delegate(parent.Keyed("k"), `{"name":"a"}`)
	require.Equal(t, child.Token, s.Delegate(parent.Keyed("k"), `{"name":"a"}`).Token)
	expect.Problem(t, parent.Keyed("k").Post("/credentials", `{"name":"b"}`), http.StatusUnprocessableEntity, "key_reused")
	call := expect.Blocked(t, shop.Pay(child, 5))
	s.RevokeDelegated(parent, child)
	require.Contains(t, parent.Await(call.ID, api.Denied).ReasonCodes, "credential_ended")
}

func TestRecordsBelongToTheActorAndResultsToTheScope(t *testing.T) {
	s := shop.Start(t)
	first := s.Token("clerk")
	call := expect.Confirmed(t, shop.Pay(first, 5))
	s.Revoke(first)
	require.NotEmpty(t, s.Token("clerk").Get("/operations/"+call.ID).Result, "they outlive a token")
	narrow := s.Token("clerk", "shop:read")
	require.NotContains(t, expect.Confirmed(t, narrow.Get("/operations/"+call.ID)).Body, "amount")
	require.NotContains(t, shop.Pay(narrow, 5).Body, "amount")

	others := []*stack.Agent{s.Token("trainee"), s.Token("clerk for support@example.com")}
	s.Change("workspace: shop", "workspace: rival")
	for _, other := range append(others, s.Token("clerk")) {
		for _, path := range []string{"/operations/" + call.ID, "/runs/" + call.RunID, "/runs/" + call.RunID + "/resume"} {
			expect.Problem(t, other.Get(path), http.StatusNotFound, "not_found")
		}
		expect.Problem(t, other.Post("/runs/"+call.RunID+"/cancel", ""), http.StatusNotFound, "not_found")
		expect.Problem(t, shop.Pay(other.In(call.RunID), 6), http.StatusNotFound, "not_found")
	}
}

func TestAMemberIssuesOnlyTheirOwnTokensAndOnlyWhileListed(t *testing.T) {
	s := shop.Start(t, "{name: clerk,", "{name: clerk, acts_for: [support@example.com],")
	issue := func(agent, member string) (authority.Issued, error) {
		return s.Authority.CreateToken(t.Context(), s.Member(stack.Support), authority.TokenOrder{Agent: agent, Member: member})
	}
	for _, order := range [][2]string{{"clerk", ""}, {"clerk", stack.Owner}, {"trainee", stack.Support}} {
		_, err := issue(order[0], order[1])
		expect.Refused(t, err, "not_an_owner")
	}
	issued, err := issue("clerk", "Support@Example.com")
	require.NoError(t, err)
	expect.Confirmed(t, shop.Pay(s.Agent(issued.Token), 1))
	s.Change(" acts_for: [support@example.com],", "")
	expect.Problem(t, shop.Pay(s.Agent(issued.Token), 2), http.StatusUnauthorized, "invalid_token")
}

func TestARevokedDelegateIsRefusedOnEveryNodeAtOnce(t *testing.T) {
	s := shop.StartOnTwoNodes(t)
	parent, amount := s.Token("clerk"), 0
	requests := map[string]func(*stack.Agent) stack.Reply{
		"a call":       func(a *stack.Agent) stack.Reply { amount++; return shop.Pay(a, amount) },
		"a listing":    func(a *stack.Agent) stack.Reply { return a.Get("/operations?state=open") },
		"a delegation": func(a *stack.Agent) stack.Reply { return a.Post("/credentials", `{}`) },
		"a preflight": func(a *stack.Agent) stack.Reply {
			return a.Post("/preflight", `{"calls":[{"tool":"shop.look","arguments":{}}]}`)
		},
	}
	for _, node := range []*stack.Stack{s.Stack, s.Second} {
		for name, request := range requests {
			child := s.Delegate(parent, `{}`)
			grandchild := s.Delegate(child, `{}`).On(node)
			require.Equal(t, http.StatusOK, request(grandchild).Status, name)
			s.RevokeDelegated(parent, child)
			expect.Problem(t, request(grandchild), http.StatusUnauthorized, "invalid_token")
		}
	}
	require.Equal(t, 2, s.Payments())
}

func TestARevokedDelegatesWaitingCallIsNeverSent(t *testing.T) {
	s := shop.StartOnTwoNodes(t)
	parent := s.Token("trainee")
	expect.Confirmed(t, parent.Propose("shop.look", `{}`)) // pins the tools, so that the epoch stays as it is
	child := s.Delegate(parent, `{}`)
	review := s.Review(expect.Blocked(t, shop.Pay(child, 5)).ID)
	s.RevokeDelegated(parent.On(s.Second), child)
	_, err := s.Operations.Approve(t.Context(), s.Member(stack.Finance), review)
	expect.Refused(t, err, "too_late")
	require.Contains(t, s.Operation(review.OperationID).ReasonCodes, "credential_ended")
	require.Zero(t, s.Payments())
}

type silentListener struct{ opened chan struct{} }

func (l silentListener) Opened(relay.Interest) { close(l.opened) }
func (silentListener) Notify(upstream.Notice)  {}
func (silentListener) KeepAlive()              {}

func TestARevokedDelegatesStreamEnds(t *testing.T) {
	s := shop.Start(t)
	parent := s.Token("clerk")
	child := s.Delegate(parent, `{}`)
	agent, err := s.Authority.Authenticate(t.Context(), child.Token)
	require.NoError(t, err)
	beforeAPulse, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	listener, ended := silentListener{make(chan struct{})}, make(chan error)
	go func() { ended <- s.Relay.Listen(beforeAPulse, agent, relay.Interest{Tools: true}, listener) }()
	<-listener.opened
	s.RevokeDelegated(parent, child)
	expect.Refused(t, <-ended, "invalid_token")
}

func TestEndingDelegatesMakesNoOtherCallStartOver(t *testing.T) {
	short.Skip(t, "makes hundreds of calls or commits")
	s := shop.Start(t)
	parent := s.Token("clerk")
	expect.Confirmed(t, shop.Pay(parent, 1))
	before, err := models.FindWorkspace(s.DB.Gorm, s.Workspace)
	require.NoError(t, err)
	children := make([]*stack.Agent, 100)
	for i := range children {
		children[i] = s.Delegate(parent, `{}`)
	}
	replies := stack.AtOnce(len(children), func(i int) stack.Reply { return parent.Do(http.MethodDelete, "/credentials/"+children[i].ID, "") })
	require.Equal(t, len(children), stack.CountStatus(replies, http.StatusNoContent))
	after, err := models.FindWorkspace(s.DB.Gorm, s.Workspace)
	require.NoError(t, err)
	require.Equal(t, before.Epoch, after.Epoch)
}
