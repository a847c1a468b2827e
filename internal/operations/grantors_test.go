package operations_test

import (
	"encoding/json"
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

func tryApprove(s *shop.Shop, email, id string) error {
	_, err := s.Operations.Approve(s.T.Context(), s.Member(email), s.Review(id))
	return err
}

func TestAQuorumIsOfDistinctPeopleOtherThanTheOneItIsFor(t *testing.T) {
	s := shop.Start(t, slices.Concat(shop.Rule("{name: two, approvals: 2}"),
		[]string{"agents:", "groups:\n  - {name: desk, members: [support@example.com], may_grant: [shop:write]}\nagents:"})...)
	clerk := s.Token("clerk for owner@example.com")
	call := expect.Blocked(t, shop.Pay(clerk, 5))
	require.Equal(t, []string{stack.Finance, stack.Support}, call.EligibleGrantors)
	expect.Refused(t, tryApprove(s, stack.Owner, call.ID), "not_a_grantor")
	s.Approve(stack.Finance, call.ID)
	s.Approve(stack.Finance, call.ID)
	require.Equal(t, 1, expect.State(t, clerk.Get("/operations/"+call.ID), http.StatusOK, api.Blocked).Approvals)
	s.Approve(stack.Support, call.ID)
	clerk.Await(call.ID, api.Confirmed)

	other := expect.Blocked(t, shop.Pay(clerk, 6))
	s.Approve(stack.Finance, other.ID)
	_, err := s.Operations.Deny(t.Context(), s.Member(stack.Owner), s.Review(other.ID))
	require.NoError(t, err, "the member that it is for can always say no")
	expect.Refused(t, tryApprove(s, stack.Support, other.ID), "too_late")
	require.Equal(t, 1, s.Payments())
}

func TestApproversNarrowTheGrantorsAndNeverAddOne(t *testing.T) {
	s := shop.Start(t, shop.PayWith("approvers: [finance@example.com, support@example.com]")...)
	call := expect.Blocked(t, shop.Pay(s.Token("trainee"), 5))
	require.Equal(t, []string{stack.Finance}, call.EligibleGrantors)
	expect.Refused(t, tryApprove(s, stack.Support, call.ID), "not_a_grantor")
	expect.Refused(t, tryApprove(s, stack.Owner, call.ID), "not_a_grantor")

	s.Change("finance@example.com, may_grant: [shop:write]", "finance@example.com")
	alone := s.Token("trainee").Get("/operations/" + call.ID)
	require.Empty(t, alone.EligibleGrantors)
	require.Contains(t, alone.ReasonCodes, "no_eligible_grantor")
}

func TestMayGrantOwnCoversOnlyWhatIsDoneForThatMember(t *testing.T) {
	s := shop.Start(t, "{email: support@example.com}", "{email: support@example.com, may_grant_own: [shop:write]}")
	own, others := expect.Blocked(t, shop.Pay(s.Token("trainee for support@example.com"), 5)), expect.Blocked(t, shop.Pay(s.Token("trainee for owner@example.com"), 5))
	expect.Refused(t, tryApprove(s, stack.Support, others.ID), "not_a_grantor")
	s.Approve(stack.Support, own.ID)
	s.AwaitPayments(1)
}

func TestARuleComparesTheMemberWithTheResourcesOwner(t *testing.T) {
	page := toolserver.Tool{Name: "look", Handle: func(json.RawMessage) toolserver.Result {
		return toolserver.Result{Structured: `{"owner":"support@example.com","state":"reviewed"}`}
	}}
	s := shop.StartWith(t, []toolserver.Tool{page}, slices.Concat(
		shop.PayWith(`precondition: {tool: shop.look, holds: 'result.state == "reviewed"'}`),
		shop.Rule(`{name: not-theirs, tools: shop.pay, when: 'member.email != result.owner && member.role != "owner"', approvals: 1, approvers: [owner@example.com]}`))...)
	expect.Confirmed(t, shop.Pay(s.Token("clerk for support@example.com"), 1))
	expect.Confirmed(t, shop.Pay(s.Token("clerk for owner@example.com"), 1))
	clerk := s.Token("clerk for finance@example.com")
	call := expect.Blocked(t, shop.Pay(clerk, 1))
	expect.Refused(t, tryApprove(s, stack.Finance, call.ID), "not_a_grantor")
	s.Approve(stack.Owner, call.ID)
	clerk.Await(call.ID, api.Confirmed)
}

func TestAGrantorCanDoItByHand(t *testing.T) {
	s := shop.Start(t)
	trainee := s.Token("trainee")
	call := expect.Blocked(t, shop.Pay(trainee, 5))
	review := s.Review(call.ID)
	review.Note = "Paid at the bank"
	_, err := s.Operations.Perform(t.Context(), s.Member(stack.Finance), review)
	require.NoError(t, err)
	again := shop.Pay(trainee, 5)
	expect.DuplicateOf(t, call, again)
	require.Equal(t, api.ByHand, again.Settlement)
	require.Equal(t, stack.Finance, s.Operation(call.ID).EndedBy)
	require.Empty(t, s.Tools.Received("pay"))
}

func TestEscalationAddsGrantorsAndNeverApproves(t *testing.T) {
	s := shop.Start(t, shop.PayWith("approvers: [finance@example.com], escalate: [{after: 1s, to: [owner@example.com, support@example.com]}]")...)
	trainee := s.Token("trainee")
	call := expect.Blocked(t, shop.Pay(trainee, 5))
	require.Equal(t, []string{stack.Finance}, call.EligibleGrantors)
	escalated := trainee.AwaitThat(call.ID, func(reply stack.Reply) bool { return len(reply.EligibleGrantors) > 1 })
	require.Equal(t, []string{stack.Finance, stack.Owner}, escalated.EligibleGrantors)
	require.Equal(t, []string{"proposed", "escalated"}, s.Events(call.ID))
	require.Zero(t, s.Payments())
	s.Approve(stack.Owner, call.ID)
	trainee.Await(call.ID, api.Confirmed)
}

func TestAPollOnOneNodeHearsOfAnApprovalOnAnother(t *testing.T) {
	s := shop.StartOnTwoNodes(t)
	trainee := s.Token("trainee").On(s.Second)
	call := expect.Blocked(t, shop.Pay(trainee, 5))
	polls := make(chan stack.Reply)
	go func() { polls <- trainee.Get("/operations/" + call.ID + "?wait=50") }()
	expect.State(t, trainee.Get("/operations/"+call.ID+"?wait=0.2"), http.StatusOK, api.Blocked)
	s.Approve(stack.Owner, call.ID)
	expect.Confirmed(t, <-polls)
}

func TestRevokingTwiceTakesBackOnlyOnesOwnVote(t *testing.T) {
	s := shop.Start(t, slices.Concat(shop.PayWith("approvals: 3"), []string{"{email: support@example.com}", "{email: support@example.com, may_grant: [shop:write]}"})...)
	call := expect.Blocked(t, shop.Pay(s.Token("clerk"), 5))
	s.Approve(stack.Owner, call.ID)
	s.Approve(stack.Finance, call.ID)
	revoke := func(email string) error {
		_, err := s.Operations.Revoke(t.Context(), s.Member(email), s.Review(call.ID))
		return err
	}
	require.NoError(t, revoke(stack.Owner))
	expect.Refused(t, revoke(stack.Owner), "stale")
	require.Len(t, s.Operation(call.ID).Votes, 1)
	require.NoError(t, revoke(stack.Support))
	require.Empty(t, s.Operation(call.ID).Votes)
}
