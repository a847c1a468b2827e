package operations_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/operations"
)

func setFlag(agent *stack.Agent, name string, on bool) stack.Reply {
	agent.T.Helper()
	return agent.Propose("shop.pay", fmt.Sprintf(`{"flag":%q,"on":%t}`, name, on))
}

func waitsAsRepeatOf(t *testing.T, earlier, reply stack.Reply) stack.Reply {
	t.Helper()
	expect.Blocked(t, reply)
	require.Equal(t, earlier.ID, reply.Repeats)
	require.Contains(t, reply.ReasonCodes, "repeat")
	require.NotContains(t, reply.Body, "already been done")
	return reply
}

func deny(s *shop.Shop, email, id string) {
	s.T.Helper()
	_, err := s.Operations.Deny(s.T.Context(), s.Member(email), s.Review(id))
	require.NoError(s.T, err)
}

func reopen(s *shop.Shop, email, id string) error {
	_, err := s.Operations.Reopen(s.T.Context(), s.Member(email), s.Review(id))
	return err
}

func TestALaterWriteToTheTargetMakesTheSameCallARepeat(t *testing.T) {
	s := shop.Start(t, shop.PayWith(`target: "{{args.flag}}"`)...)
	clerk := s.Token("clerk")
	on := expect.Confirmed(t, setFlag(clerk.Keyed("first"), "beta", true))
	expect.Confirmed(t, setFlag(clerk, "beta-2", false))
	expect.DuplicateOf(t, on, setFlag(clerk, "beta", true))

	off := expect.Confirmed(t, setFlag(clerk, "beta", false))
	expect.ReplayOf(t, on, setFlag(clerk.Keyed("first"), "beta", true))
	plan := stack.Into[operations.PlanReport](t, clerk.Post("/preflight", `{"calls":[{"tool":"shop.pay","arguments":{"flag":"beta","on":true}}]}`))
	require.Equal(t, "blocked", plan.ToolDecisions[0].WouldBe)
	again := waitsAsRepeatOf(t, on, setFlag(clerk, "beta", true))
	require.Contains(t, again.Body, off.ID+" may have undone")
	expect.ReplayOf(t, again, setFlag(clerk, "beta", true))
	require.Equal(t, 3, s.Payments())

	s.Approve(stack.Owner, again.ID)
	clerk.Await(again.ID, api.Confirmed)
	require.JSONEq(t, `{"flag":"beta","on":true}`, string(s.Tools.Calls("pay")[3].Arguments))
	expect.DuplicateOf(t, again, setFlag(clerk, "beta", true))
	waitsAsRepeatOf(t, off, setFlag(clerk, "beta", false))
	require.Equal(t, 4, s.Payments())
}

func TestWhichLaterWritesPutADoneCallInDoubt(t *testing.T) {
	s := shop.Start(t, append(shop.PayWith(`target: "{{args.flag}}", consequence: Sets it.`), "{name: shop.look,", `{name: shop.look, target: "{{args.flag}}",`)...)
	clerk := s.Token("clerk")
	for flag, c := range map[string]struct {
		later func(flag string)
		doubt bool
	}{
		"another actor's": {func(flag string) { expect.Confirmed(t, setFlag(s.Token("clerk for support@example.com"), flag, false)) }, true},
		"letter case":     {func(string) { expect.Confirmed(t, setFlag(clerk, "LETTER Case", false)) }, true},
		`"é\`:             {func(flag string) { expect.Confirmed(t, setFlag(clerk, flag, false)) }, true},
		"unknown": {func(flag string) {
			s.Tools.Fail("pay", 1, toolserver.DropAfter)
			expect.State(t, setFlag(clerk, flag, false), http.StatusAccepted, api.Unknown)
		}, true},
		"failed": {func(flag string) {
			s.Tools.Fail("pay", 1, toolserver.Refuse)
			expect.State(t, setFlag(clerk, flag, false), http.StatusOK, api.Failed)
		}, false},
		"waiting": {func(flag string) { expect.Blocked(t, setFlag(s.Token("trainee"), flag, false)) }, false},
		"read":    {func(string) { expect.Confirmed(t, clerk.Propose("shop.look", `{"flag":"read"}`)) }, false},
	} {
		on := expect.Confirmed(t, setFlag(clerk, flag, true))
		c.later(flag)
		if c.doubt {
			waitsAsRepeatOf(t, on, setFlag(clerk, flag, true))
		} else {
			expect.DuplicateOf(t, on, setFlag(clerk, flag, true))
		}
	}

	on := expect.Confirmed(t, setFlag(clerk, "in flight", true))
	sent, release := s.Payments(), s.Tools.Hold("pay")
	answered := make(chan stack.Reply)
	go func() { answered <- setFlag(clerk, "in flight", false) }()
	s.AwaitPayments(sent + 1)
	waitsAsRepeatOf(t, on, setFlag(clerk, "in flight", true))
	release()
	expect.Confirmed(t, <-answered)
}

func TestAReversalMakesTheSameCallARepeatWithOrWithoutItsLink(t *testing.T) {
	s := shop.Start(t, shop.PayWith(`reversal: {tool: shop.pay, arguments: {flag: "{{args.flag}}", on: "{{!args.on}}"}}`)...)
	clerk := s.Token("clerk")
	linked := expect.Confirmed(t, setFlag(clerk, "linked", true))
	expect.Confirmed(t, clerk.Post("/operations", `{"tool":"shop.pay","arguments":{"undo":"by other means"},"reverses":"`+linked.ID+`"}`))
	again := waitsAsRepeatOf(t, linked, setFlag(clerk, "linked", true))
	s.Approve(stack.Owner, again.ID)
	clerk.Await(again.ID, api.Confirmed)
	require.Contains(t, expect.Blocked(t, clerk.Propose("shop.pay", `{"undo":"by other means"}`)).ReasonCodes, "repeat")

	plain := expect.Confirmed(t, setFlag(clerk, "plain", true))
	off := expect.Confirmed(t, clerk.Propose(plain.Reversal.Tool, string(plain.Reversal.Arguments)))
	expect.DuplicateOf(t, off, setFlag(clerk, "plain", false))
	waitsAsRepeatOf(t, plain, setFlag(clerk, "plain", true))
}

func TestARetryWhosePreconditionNoLongerHoldsHearsWhatHappened(t *testing.T) {
	s := startBilling(t)
	agent := s.Token("refunder")
	first := expect.Blocked(t, agent.Propose("billing.cancel_plan", stack.CancelArguments))
	s.Approve(stack.Owner, first.ID)
	reversal := agent.Await(first.ID, api.Confirmed).Reversal
	expect.Confirmed(t, agent.Propose(reversal.Tool, string(reversal.Arguments)))
	s.State.SetStatus("ws_284", "cancelled")
	expect.DuplicateOf(t, first, agent.Propose("billing.cancel_plan", stack.CancelArguments))
	s.State.SetStatus("ws_284", "active")
	waitsAsRepeatOf(t, first, agent.Propose("billing.cancel_plan", stack.CancelArguments))
}

func TestADuplicateSaysHowOldItIsAndHowToRepeat(t *testing.T) {
	s := shop.StartAlone(t)
	clerk := s.Token("clerk")
	first := expect.Confirmed(t, shop.Pay(clerk, 5))
	require.NoError(t, s.DB.Gorm.Exec("UPDATE operations SET ended_at = ended_at - interval '3 hours 10 minutes'").Error)
	again := shop.Pay(clerk, 5)
	expect.DuplicateOf(t, first, again)
	require.Contains(t, again.Next, "3 hours ago")
	require.Contains(t, again.Next, `countersign_repeat with {"id": "`+first.ID+`"}`)
	require.Contains(t, again.Next, "POST /api/v1/operations/"+first.ID+"/repeat")
	require.True(t, again.EndedAt.Equal(*s.Operation(first.ID).EndedAt))
}

func TestARepeatThatCameToNothingCanBeAskedForAgain(t *testing.T) {
	s := shop.Start(t)
	clerk := s.Token("clerk")
	done := expect.Confirmed(t, shop.Pay(clerk, 5))
	repeat := func() stack.Reply { return clerk.Post("/operations/"+done.ID+"/repeat", "") }

	withdrawn := expect.Blocked(t, repeat())
	clerk.Post("/operations/"+withdrawn.ID+"/cancel", "")
	expired := expect.Blocked(t, repeat())
	s.Change(shop.PayWith("expires: 1ms")...)
	clerk.Await(expired.ID, api.Expired)
	s.Change(" expires: 1ms,", "")
	failed := expect.Blocked(t, repeat())
	s.Tools.Fail("pay", 1, toolserver.Refuse)
	s.Approve(stack.Owner, failed.ID)
	clerk.Await(failed.ID, api.Failed)

	refused := expect.Blocked(t, repeat())
	deny(s, stack.Finance, refused.ID)
	expect.ReplayOf(t, refused, repeat())
	require.NoError(t, reopen(s, stack.Finance, refused.ID))
	last := expect.Blocked(t, repeat())
	s.Approve(stack.Owner, last.ID)
	clerk.Await(last.ID, api.Confirmed)
	expect.ReplayOf(t, last, repeat())
	require.Equal(t, 2, s.Payments())
}

func TestADeniedRepeatIsNotPutToAPersonAgainUntilItIsReopened(t *testing.T) {
	s := shop.Start(t, shop.PayWith(`target: "{{args.flag}}"`)...)
	clerk := s.Token("clerk")
	on := expect.Confirmed(t, setFlag(clerk, "beta", true))
	expect.Confirmed(t, setFlag(clerk, "beta", false))
	again := waitsAsRepeatOf(t, on, setFlag(clerk, "beta", true))
	deny(s, stack.Owner, again.ID)
	expect.DuplicateOf(t, again, setFlag(clerk, "beta", true))
	require.NoError(t, reopen(s, stack.Owner, again.ID))
	waitsAsRepeatOf(t, on, setFlag(clerk, "beta", true))
	require.Equal(t, 2, s.Payments())
}

func TestAReopenedDenialLetsTheSameCallWaitAgain(t *testing.T) {
	s := shop.Start(t, "  - {email: support@example.com}\n",
		"  - {email: support@example.com, may_grant: [shop:write]}\n  - {email: founder@example.com, role: owner}\n")
	trainee := s.Token("trainee")
	first := expect.Blocked(t, shop.Pay(trainee.Keyed("k"), 5))
	expect.Refused(t, reopen(s, stack.Finance, first.ID), "not_denied")
	deny(s, stack.Finance, first.ID)
	expect.Refused(t, reopen(s, stack.Support, first.ID), "not_the_denier")
	expect.Refused(t, reopen(s, "founder@example.com", first.ID), "not_a_grantor")
	expect.DuplicateOf(t, first, shop.Pay(trainee, 5))

	require.NoError(t, reopen(s, stack.Owner, first.ID))
	require.NoError(t, reopen(s, stack.Finance, first.ID), "twice is once")
	require.Equal(t, []string{"proposed", "denied", "duplicate", "reopened"}, s.Events(first.ID))
	replayed := expect.Denied(t, shop.Pay(trainee.Keyed("k"), 5))
	require.Equal(t, stack.Owner, replayed.ReopenedBy)
	require.Contains(t, replayed.Next, "propose it again")

	s.Change("scopes: [shop:read], may_request: [shop:write]", "scopes: [shop:read, shop:write]")
	second := expect.Blocked(t, shop.Pay(trainee, 5))
	require.Contains(t, second.ReasonCodes, "reopened", "though the call would now need nobody")
	deny(s, stack.Finance, second.ID)
	expect.DuplicateOf(t, second, shop.Pay(trainee, 5))
	require.NoError(t, reopen(s, stack.Finance, second.ID))
	third := expect.Blocked(t, shop.Pay(trainee, 5))
	require.Zero(t, s.Payments())
	s.Approve(stack.Finance, third.ID)
	trainee.Await(third.ID, api.Confirmed)
	expect.DuplicateOf(t, third, shop.Pay(trainee, 5))
	require.Equal(t, 1, s.Payments())
}

func TestARepeatUnderAKeyIsAskedForOnce(t *testing.T) {
	s := shop.Start(t)
	clerk := s.Token("clerk")
	repeat := "/operations/" + expect.Confirmed(t, shop.Pay(clerk, 5)).ID + "/repeat"
	first := expect.Blocked(t, clerk.Keyed("again").Post(repeat, ""))
	clerk.Post("/operations/"+first.ID+"/cancel", "")
	require.Equal(t, first.ID, clerk.Keyed("again").Post(repeat, "").ID, "a late retry of the request asks nobody again")
	require.NotEqual(t, first.ID, expect.Blocked(t, clerk.Keyed("once more").Post(repeat, "")).ID)
}

func TestAFlagThatIsFlippedAgainWhileARepeatWaitsIsNotToldItIsDone(t *testing.T) {
	s := shop.Start(t, shop.PayWith(`target: "{{args.flag}}"`)...)
	clerk := s.Token("clerk")
	on, off := expect.Confirmed(t, setFlag(clerk, "beta", true)), expect.Confirmed(t, setFlag(clerk, "beta", false))
	again := waitsAsRepeatOf(t, on, setFlag(clerk, "beta", true))
	require.Contains(t, waitsAsRepeatOf(t, off, setFlag(clerk, "beta", false)).Body, again.ID)
}

func TestAChangeOfTheFileDoesNotBringAlreadyDoneBack(t *testing.T) {
	s := shop.Start(t, shop.ServerWith("headers: {X-Database: staging}")...)
	clerk := s.Token("clerk")
	for flag, edit := range [][]string{shop.PayWith(`target: "{{args.flag}}"`), {`"{{args.flag}}"`, `"the flag {{args.flag}}"`}} {
		on := expect.Confirmed(t, setFlag(clerk, fmt.Sprint(flag), true))
		s.Change(edit...)
		expect.Confirmed(t, setFlag(clerk, fmt.Sprint(flag), false))
		waitsAsRepeatOf(t, on, setFlag(clerk, fmt.Sprint(flag), true))
	}

	on := expect.Confirmed(t, setFlag(clerk, "beta", true))
	s.Change("staging", "production")
	there := waitsAsRepeatOf(t, on, setFlag(clerk, "beta", true))
	s.Approve(stack.Owner, there.ID)
	clerk.Await(there.ID, api.Confirmed)
	expect.DuplicateOf(t, there, setFlag(clerk, "beta", true))
}
