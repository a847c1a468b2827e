package operations_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
)

func TestLimitsHoldAcrossRunsAndRaces(t *testing.T) {
	s := shop.StartOnTwoNodes(t, shop.Rule(`{name: daily, tools: shop.pay, limit: {sum: args.amount, max: 50, period: 1d}, deny: Enough for today.}`)...)
	clerk := s.Token("clerk")
	nodes := []*stack.Agent{clerk, clerk.On(s.Second)}
	s.Tools.Fail("pay", 1, toolserver.Refuse)
	expect.State(t, shop.Pay(clerk, 50), http.StatusOK, api.Failed)
	s.Tools.Fail("pay", 1, toolserver.DropAfter)
	expect.State(t, shop.Pay(clerk, 20), http.StatusAccepted, api.Unknown)
	replies := stack.AtOnce(12, func(i int) stack.Reply {
		agent, _ := nodes[i%2].OpenRun(`{}`)
		return agent.Propose("shop.pay", fmt.Sprintf(`{"amount":10,"n":%d}`, i))
	})
	require.Equal(t, 3, stack.CountStatus(replies, http.StatusOK), "the failed call does not count, and the unknown one does")
	require.Equal(t, 9, stack.CountStatus(replies, http.StatusForbidden))
	expect.Denied(t, shop.Pay(clerk, -100), "rule_error")
	expect.Blocked(t, shop.Pay(s.Token("trainee"), 50))
}

func TestPastALimitPerTargetACallNeedsApproval(t *testing.T) {
	s := shop.StartAlone(t, slices.Concat(shop.PayWith(`target: "{{args.to}}"`),
		shop.Rule(`{name: often, tools: shop.pay, limit: {calls: 1, period: 1h, per: target}, approvals: 1}`))...)
	clerk := s.Token("clerk")
	expect.Confirmed(t, clerk.Propose("shop.pay", `{"to":"ann"}`))
	expect.Confirmed(t, clerk.Propose("shop.pay", `{"to":"bob"}`))
	past := expect.Blocked(t, s.Token("clerk for support@example.com").Propose("shop.pay", `{"to":"ANN"}`))
	require.Contains(t, past.Reasons, "rule often needs 1 approval past its limit of 1 per target")
	s.Approve(stack.Owner, past.ID)
	s.AwaitPayments(3)

	require.NoError(t, s.DB.Gorm.Exec("UPDATE charges SET settled_at = settled_at - interval '61 minutes'").Error)
	expect.Confirmed(t, clerk.Propose("shop.pay", `{"to":"bob","again":true}`))
}

func TestALaterCallThatWasSentCountsAgainstOneThatStillWaits(t *testing.T) {
	s := shop.Start(t, slices.Concat(shop.Rule(`{name: daily, limit: {sum: args.amount, max: 100, period: 1d}, deny: Enough.}`),
		shop.Rule(`{name: forty, when: args.amount == 40, approvals: 1}`))...)
	clerk := s.Token("clerk")
	waiting := expect.Blocked(t, shop.Pay(clerk, 40))
	s.Tools.Fail("pay", 1, toolserver.DropAfter)
	expect.State(t, shop.Pay(clerk, 50), http.StatusAccepted, api.Unknown)
	s.Change("max: 100", "max: 60")
	require.Contains(t, clerk.Await(waiting.ID, api.Denied).Reasons, "Enough.")
}
