package operations_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/node"
)

func withVariable(value string) stack.Option {
	return func(o *node.Options) { o.Getenv = func(string) (string, bool) { return value, true } }
}

func TestASecondVoteDoesNotRunACallSomewhereElse(t *testing.T) {
	s := shop.Start(t, slices.Concat(shop.ServerWith("headers: {X-Database: staging}"), shop.PayWith("approvals: 2"))...)
	trainee := s.Token("trainee")
	call := expect.Blocked(t, shop.Pay(trainee, 5))
	page := s.Review(call.ID)
	s.Approve(stack.Owner, call.ID)

	s.Change("X-Database: staging", "x-database: staging, ", "{name: shop,", "{name: shop, max_concurrent: 7,")
	require.Len(t, s.Operation(call.ID).Votes, 1, "it still goes to the same place")

	s.Change("staging", "production")
	_, err := s.Operations.Approve(t.Context(), s.Member(stack.Finance), page)
	expect.Refused(t, err, "stale")
	require.Empty(t, s.Operation(call.ID).Votes)
	require.Empty(t, s.Tools.Received("pay"))

	s.Change("production", "staging")
	require.Empty(t, s.Operation(call.ID).Votes, "a void vote does not come back")
}

func TestAStandingGrantDoesNotFollowItsServerElsewhere(t *testing.T) {
	s := shop.Start(t, shop.ServerWith("headers: {X-Database: staging}")...)
	trainee := s.Token("trainee")
	require.NoError(t, grant(s, expect.Blocked(t, shop.Pay(trainee, 5)), upTo(100, 10)))
	expect.Confirmed(t, shop.Pay(trainee, 6))
	s.AwaitPayments(2)

	s.Change("staging", "production")
	expect.Blocked(t, shop.Pay(trainee, 7))
	require.NotNil(t, onlyGrant(s).RevokedAt)
	s.Change("production", "staging")
	expect.Blocked(t, shop.Pay(trainee, 8))
	require.Equal(t, 2, s.Payments())
}

func TestRotatingAVariableVoidsNothing(t *testing.T) {
	s := shop.StartAlone(t, shop.PayWith("approvals: 2")...)
	s.Stop()
	s.Stack = s.Another(withVariable("first key"))
	s.Change(slices.Concat(shop.ServerWith(`headers: {Authorization: "Bearer ${KEY}"}`), []string{s.Tools.URL, s.Tools.URL + "?api_key=${KEY}"})...)
	call := expect.Blocked(t, shop.Pay(s.Token("trainee"), 5))
	s.Approve(stack.Owner, call.ID)

	s.Stop()
	s.Stack = s.Another(withVariable("second key"))
	s.Approve(stack.Finance, call.ID)
	expect.Eventually(t, func() bool { return s.Operation(call.ID).State == api.Confirmed })
	require.Equal(t, "Bearer second key", s.Tools.Calls("pay")[0].Header.Get("Authorization"))
}

func TestAGrantOfFormat1LastsUntilItsServersSettingsChange(t *testing.T) {
	s := shop.StartAlone(t, shop.ServerWith("headers: {X-Database: staging}")...)
	trainee := s.Token("trainee")
	card := expect.Blocked(t, shop.Pay(trainee, 5))
	require.NoError(t, grant(s, card, upTo(100, 10)))
	p, err := s.Authority.Policy(t.Context(), s.Workspace)
	require.NoError(t, err)
	byAddress := s.Operation(card.ID).Definition + p.Server("shop").AddressDigest()
	require.NoError(t, s.DB.Gorm.Exec("UPDATE grants SET definition = ?", byAddress).Error)

	s.Change("rules:\n", "# The same terms.\nrules:\n")
	expect.Confirmed(t, shop.Pay(trainee, 6))
	s.Change("staging", "production")
	expect.Blocked(t, shop.Pay(trainee, 7))
}

func TestARuleThatComesToApplyVoidsTheVoteBeforeIt(t *testing.T) {
	s := shop.Start(t, shop.PayWith("approvals: 2")...)
	call := expect.Blocked(t, shop.Pay(s.Token("trainee"), 5))
	s.Approve(stack.Owner, call.ID)
	s.Change(shop.Rule("{name: other, when: args.amount > 100, approvals: 1}")...)
	require.Len(t, s.Operation(call.ID).Votes, 1, "that rule does not apply to it")

	s.Change("args.amount > 100", "args.amount > 1")
	s.Approve(stack.Finance, call.ID)
	require.Len(t, s.Operation(call.ID).Votes, 1)
	require.Empty(t, s.Tools.Received("pay"))
	s.Approve(stack.Owner, call.ID)
	s.AwaitPayments(1)
}

func TestAnAgentIsToldThatOnePersonClosedACallThatNeededTwo(t *testing.T) {
	s := shop.Start(t, shop.PayWith("approvals: 2")...)
	trainee := s.Token("trainee")
	call := expect.Blocked(t, shop.Pay(trainee, 5))
	_, err := s.Operations.Perform(t.Context(), s.Member(stack.Owner), s.Review(call.ID))
	require.NoError(t, err)
	closed := trainee.Get("/operations/" + call.ID)
	require.Equal(t, []string{"closed_alone"}, closed.ReasonCodes)
	require.Contains(t, closed.Explanation(), s.Operation(call.ID).ClosedAlone())
	require.Contains(t, closed.Explanation(), stack.Owner)
}

func TestARuleThatIsRewrittenVoidsVotesAndGrantsThatSawTheOldOne(t *testing.T) {
	s := shop.Start(t, slices.Concat(shop.Rule("{name: big, when: args.amount > 100, approvals: 2}"), shop.Rule("{name: any, approvals: 1}"))...)
	trainee := s.Token("trainee")
	require.NoError(t, grant(s, expect.Blocked(t, shop.Pay(trainee, 5)), upTo(10, 10)))
	call := expect.Blocked(t, shop.Pay(trainee, 500))
	s.Approve(stack.Owner, call.ID)

	s.Change("when: args.amount > 100", "limit: {sum: args.amount, max: 50, period: 1d}")
	require.Empty(t, s.Operation(call.ID).Votes)
	s.Approve(stack.Owner, call.ID)
	require.Len(t, s.Operation(call.ID).Votes, 1)
	require.Nil(t, onlyGrant(s).RevokedAt)

	s.Change("{name: any,", "{name: any, when: args.amount > 0,")
	require.NotNil(t, onlyGrant(s).RevokedAt)
}
