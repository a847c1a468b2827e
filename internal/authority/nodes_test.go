package authority_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/stack"
)

func TestAPauseHoldsOnEveryNodeAtOnce(t *testing.T) {
	s := shop.StartOnTwoNodes(t)
	other := s.Second
	clerk, trainee := s.Token("clerk").On(other), s.Token("trainee").On(other)
	expect.Confirmed(t, shop.Pay(clerk, 1))
	waiting := expect.Blocked(t, shop.Pay(trainee, 2))
	setPaused := func(email, agent string, paused bool) error {
		return s.Authority.SetPaused(t.Context(), s.Member(email), agent, paused)
	}
	expect.Refused(t, setPaused(stack.Finance, "clerk", true), "not_an_owner")

	require.NoError(t, setPaused(stack.Owner, "clerk", true))
	expect.Denied(t, shop.Pay(clerk, 3), "paused")
	expect.Confirmed(t, trainee.Propose("shop.look", `{}`))
	require.NoError(t, setPaused(stack.Owner, "", true))
	expect.Denied(t, trainee.Propose("shop.look", `{}`), "paused")
	s.Approve(stack.Owner, waiting.ID)
	trainee.AwaitThat(waiting.ID, func(reply stack.Reply) bool { return slices.Contains(reply.ReasonCodes, "paused") })
	require.Equal(t, 1, s.Payments())

	require.NoError(t, setPaused(stack.Owner, "", false))
	trainee.Await(waiting.ID, api.Confirmed)
	expect.Denied(t, shop.Pay(clerk, 3), "paused")
}

func TestARevocationAndAPolicyHoldOnEveryNodeAtOnce(t *testing.T) {
	s := shop.StartOnTwoNodes(t)
	token := s.Token("clerk")
	clerk := token.On(s.Second)
	expect.Confirmed(t, shop.Pay(clerk, 1))
	s.Change(shop.Rule("{name: frozen, tools: shop.pay, deny: Frozen.}")...)
	expect.Denied(t, shop.Pay(clerk, 2), "denied_by_rule")
	s.Revoke(token)
	expect.Problem(t, clerk.Propose("shop.look", `{}`), http.StatusUnauthorized, "invalid_token")
	require.Len(t, s.Tools.Received(""), 1)
}

func TestANodeFollowsADatabaseThatHasGoneBackInTime(t *testing.T) {
	s := shop.StartAlone(t)
	clerk := s.Token("clerk")
	expect.Confirmed(t, shop.Pay(clerk, 1))
	s.Change(shop.Rule("{name: frozen, deny: Frozen.}")...)
	expect.Denied(t, shop.Pay(clerk, 2))
	require.NoError(t, s.DB.Gorm.Exec("UPDATE workspaces SET epoch = epoch - 1, policy_version = 1").Error)
	expect.Confirmed(t, shop.Pay(clerk, 2))
}
