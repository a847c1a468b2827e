package operations_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/node"
	"countersign/internal/ops/quotas"
)

// under returns a second node of the shop, with other quotas.
func under(s *shop.Shop, quotas quotas.Limits) *stack.Stack {
	return s.Another(func(options *node.Options) { options.Quotas = quotas })
}

func overQuota(t *testing.T, reply stack.Reply, status int, code string) {
	t.Helper()
	expect.Problem(t, reply, status, code)
	require.NotEmpty(t, reply.Header.Get("Retry-After"))
}

// firstRefusal proposes new calls until one is refused, and returns that and how many came before it.
func firstRefusal(agent *stack.Agent) (stack.Reply, int) {
	for amount := 0; ; amount++ {
		if reply := shop.Pay(agent, amount); reply.Code != "" || amount == 1000 {
			return reply, amount
		}
	}
}

func TestAnAgentPastItsRateIsRefusedAndOthersAreNot(t *testing.T) {
	s := shop.StartAlone(t)
	strict := under(s, quotas.Limits{AgentRate: 2})
	require.Nil(t, strict.Quotas.RecentOverload(s.Workspace))
	refusal, sent := firstRefusal(strict.Token("clerk"))
	overQuota(t, refusal, http.StatusTooManyRequests, "agent_rate")
	require.Equal(t, sent, s.Payments())
	require.Contains(t, strict.Quotas.RecentOverload(s.Workspace).Message, "the agent clerk is past its limit of 2 calls a second")
	expect.Blocked(t, shop.Pay(strict.Token("trainee"), 1))
}

func TestAWorkspacePastItsRateIsRefusedAndOthersAreNot(t *testing.T) {
	s := shop.StartAlone(t)
	strict := under(s, quotas.Limits{WorkspaceRate: 2})
	refusal, _ := firstRefusal(strict.Token("clerk"))
	overQuota(t, refusal, http.StatusTooManyRequests, "workspace_rate")
	strict.Apply(stack.Edit(t, s.File, "workspace: shop", "workspace: other"))
	expect.Confirmed(t, shop.Pay(strict.Token("clerk"), 1))
	require.Nil(t, strict.Quotas.RecentOverload("other"))
}

func TestATokenThatLoopsOnADenialIsStopped(t *testing.T) {
	short.Skip(t, "makes hundreds of calls or commits")
	s := shop.StartAlone(t)
	strict := under(s, quotas.Limits{StoppedRate: 1})
	runaway := strict.Token("clerk")
	for range 150 {
		expect.Confirmed(t, runaway.Propose("shop.look", `{}`))
	}
	reply := stack.Reply{}
	for tries := 0; reply.Code == "" && tries < 1000; tries++ {
		reply = runaway.Propose("shop.nothing", `{}`)
	}
	overQuota(t, reply, http.StatusTooManyRequests, "too_many_stopped_calls")
	expect.Confirmed(t, shop.Pay(strict.Token("clerk"), 1))
}

func TestAnAgentsCardsAreBoundedAndItsRetriesStillHeard(t *testing.T) {
	s := shop.StartAlone(t)
	trainee := under(s, quotas.Limits{WaitingCalls: 3}).Token("trainee")
	refusal, cards := firstRefusal(trainee)
	overQuota(t, refusal, http.StatusTooManyRequests, "too_many_cards")
	require.Equal(t, 3, cards)
	first := expect.Blocked(t, shop.Pay(trainee, 0))
	expect.Confirmed(t, trainee.Propose("shop.look", `{}`))

	s.Approve(stack.Owner, first.ID)
	expect.Eventually(t, func() bool { return shop.Pay(trainee, 3).State == api.Blocked })
}

func TestWaitingPollsAreBounded(t *testing.T) {
	s := shop.StartAlone(t)
	trainee := under(s, quotas.Limits{WaitingPolls: 1}).Token("trainee")
	call := expect.Blocked(t, shop.Pay(trainee, 1))
	polls := make(chan stack.Reply)
	for range 2 {
		go func() { polls <- trainee.Get("/operations/" + call.ID + "?wait=50") }()
	}
	overQuota(t, <-polls, http.StatusTooManyRequests, "too_many_polls")
	expect.State(t, trainee.Get("/operations/"+call.ID), http.StatusOK, api.Blocked)
	s.Approve(stack.Owner, call.ID)
	expect.Confirmed(t, <-polls)
}

func TestAHangingServerGetsNoMoreThanItsShareOfCalls(t *testing.T) {
	short.Skip(t, "waits out a timer of several seconds")
	s := shop.Start(t, slices.Concat(shop.PayWith(stack.ShortTimeout), []string{"{name: shop, url:", "{name: shop, max_concurrent: 2, url:"})...)
	clerk, trainee := s.Token("clerk"), s.Token("trainee")
	for range 5 {
		expect.Denied(t, clerk.Propose("shop.nothing", `{}`))
		expect.Confirmed(t, clerk.Keyed("again").Propose("shop.look", `{}`)) // none of these keeps a slot
	}
	release := s.Tools.Hold("pay")
	first := expect.State(t, shop.Pay(clerk, 1), http.StatusAccepted, api.Unknown)
	expect.State(t, shop.Pay(clerk, 2), http.StatusAccepted, api.Unknown)
	overQuota(t, shop.Pay(clerk, 3), http.StatusServiceUnavailable, "server_busy")
	expect.ReplayOf(t, first, shop.Pay(clerk, 1))
	approved := expect.Blocked(t, shop.Pay(trainee, 4))
	s.Approve(stack.Owner, approved.ID)
	trainee.AwaitThat(approved.ID, func(reply stack.Reply) bool { return reply.Has("server_unavailable") })
	require.Equal(t, 2, s.Payments())

	release()
	trainee.Await(approved.ID, api.Confirmed)
	expect.Confirmed(t, shop.Pay(clerk, 3))
}

func TestAFloodIsSlowedOnlyWhileOthersAreUsingTheNode(t *testing.T) {
	s := shop.StartAlone(t)
	strict := under(s, quotas.Limits{FairRate: 2})
	clerk := strict.Token("clerk")
	flood := func() []stack.Reply {
		return stack.AtOnce(20, func(int) stack.Reply { return clerk.Propose("shop.look", `{}`) })
	}
	require.Equal(t, 20, stack.CountStatus(flood(), http.StatusOK))

	owner := strict.SignIn(stack.Owner)
	expect.Eventually(t, func() bool {
		owner.Get("/w/shop")
		return slices.ContainsFunc(flood(), func(reply stack.Reply) bool { return reply.Code == "fair_rate" })
	})
}
