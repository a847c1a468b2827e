package operations_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/operations"
	"countersign/internal/runs"
)

func TestTheSameKeyIsAReplayAndAnotherActionUnderItIsRefused(t *testing.T) {
	s := shop.Start(t)
	trainee := s.Token("trainee").Keyed("k")
	first := expect.Blocked(t, shop.Pay(trainee, 10))
	s.Approve(stack.Owner, first.ID)
	trainee.Await(first.ID, api.Confirmed)

	expect.Problem(t, shop.Pay(trainee, 1000), http.StatusUnprocessableEntity, "key_reused")
	again := expect.Confirmed(t, shop.Pay(s.Token("trainee").Keyed("k"), 10))
	expect.ReplayOf(t, first, again)
	require.Contains(t, string(again.Result), `"amount":10`)
	require.Equal(t, 1, s.Payments())
	require.Subset(t, s.Events(first.ID), []string{"key_reused", "replayed"})
}

func TestAKeyReplaysAReadAndADenial(t *testing.T) {
	s := shop.Start(t, shop.Rule(`{name: no, tools: shop.pay, deny: Never.}`)...)
	clerk := s.Token("clerk")
	look := expect.Confirmed(t, clerk.Keyed("a").Propose("shop.look", `{}`))
	expect.ReplayOf(t, look, clerk.Keyed("a").Propose("shop.look", `{}`))
	require.NotEqual(t, look.ID, expect.Confirmed(t, clerk.Propose("shop.look", `{}`)).ID, "a read with no key is always new")
	require.Len(t, s.Tools.Calls("look"), 2)

	refusal := expect.Denied(t, shop.Pay(clerk.Keyed("b"), 1))
	expect.ReplayOf(t, refusal, expect.Denied(t, shop.Pay(clerk.Keyed("b"), 1)))
}

func TestARetryOfAnOpenCallAddsNoCard(t *testing.T) {
	s := shop.Start(t)
	trainee := s.Token("trainee")
	first := expect.Blocked(t, shop.Pay(trainee, 5))
	expect.ReplayOf(t, first, expect.Blocked(t, shop.Pay(trainee, 5)))
	expect.ReplayOf(t, first, expect.Blocked(t, shop.Pay(trainee.Keyed("a"), 5)))
	expect.ReplayOf(t, first, expect.Blocked(t, shop.Pay(trainee.Keyed("a"), 5)))
	expect.Problem(t, shop.Pay(trainee.Keyed("a"), 6), http.StatusUnprocessableEntity, "key_reused")
	expect.DuplicateOf(t, first, shop.Pay(trainee.Keyed("b"), 5))
	expect.DuplicateOf(t, first, shop.Pay(trainee.Keyed("b"), 5))

	run := stack.Into[runs.RunAnswer](t, trainee.Get("/runs/"+first.RunID))
	require.EqualValues(t, 1, run.Operations)
	require.EqualValues(t, "1", run.Used["tool_calls"])
}

func TestAnOpenCallNamedInAnotherRunIsADuplicate(t *testing.T) {
	s := shop.Start(t)
	one, _ := s.Token("trainee").OpenRun(`{}`)
	other, _ := s.Token("trainee").OpenRun(`{}`)
	first := expect.Blocked(t, shop.Pay(one, 5))
	expect.DuplicateOf(t, first, shop.Pay(other, 5))
	expect.ReplayOf(t, first, shop.Pay(s.Token("trainee"), 5))
}

func TestOneActionHasManySpellings(t *testing.T) {
	s := shop.Start(t, shop.PayWith("incidental: [meta.note], key_argument: meta.key")...)
	clerk := s.Token("clerk")
	first := expect.Confirmed(t, clerk.Propose("shop.pay", `{"amount":5,"to":"a","meta":{"note":"first","key":"mine"}}`))
	require.JSONEq(t, `{"amount":5,"to":"a","meta":{"note":"first","key":"`+first.ID+`"}}`, string(s.Tools.Calls("pay")[0].Arguments))
	for _, same := range []string{`{"to":"a","amount":5.0}`, `{"amount":5e0,"to":"\u0061","meta":{"note":"again"}}`, `{"amount":5,"to":"a","meta":{"key":"other"}}`} {
		reply := s.Token("clerk").Propose("shop.pay", same)
		expect.DuplicateOf(t, first, reply)
		require.Equal(t, first.Result, reply.Result)
	}
	require.Equal(t, 1, s.Payments())
	expect.Confirmed(t, s.Token("clerk for support@example.com").Propose("shop.pay", `{"amount":5,"to":"a"}`))
	require.Equal(t, 2, s.Payments(), "another actor's call is another action")
}

func TestARetryIsKnownAfterTheFileChangesWhatIsIncidental(t *testing.T) {
	s := shop.Start(t)
	clerk := s.Token("clerk")
	before := expect.Confirmed(t, clerk.Keyed("k").Propose("shop.pay", `{"amount":1,"note":"n"}`))
	s.Change(shop.PayWith("incidental: [note]")...)
	expect.DuplicateOf(t, before, clerk.Propose("shop.pay", `{"amount":1,"note":"n"}`))
	expect.ReplayOf(t, before, clerk.Keyed("k").Propose("shop.pay", `{"amount":1,"note":"n"}`))

	during := expect.Confirmed(t, clerk.Propose("shop.pay", `{"amount":2,"note":"n"}`))
	s.Change(" incidental: [note],", "")
	expect.DuplicateOf(t, during, clerk.Propose("shop.pay", `{"amount":2,"note":"n"}`))
	require.Equal(t, 2, s.Payments())
}

func TestAPersonsDenialHoldsButOtherEndingsDoNot(t *testing.T) {
	s := shop.Start(t)
	trainee := s.Token("trainee")
	first := expect.Blocked(t, shop.Pay(trainee, 5))
	_, err := s.Operations.Deny(t.Context(), s.Member(stack.Owner), operations.Review{OperationID: first.ID, Note: "Wrong account"})
	require.NoError(t, err)
	again := shop.Pay(trainee, 5)
	expect.DuplicateOf(t, first, again)
	require.Equal(t, []string{"denied by owner@example.com: Wrong account"}, again.Reasons)

	withdrawn := expect.Blocked(t, shop.Pay(trainee, 6))
	expect.State(t, trainee.Post("/operations/"+withdrawn.ID+"/cancel", ""), http.StatusOK, api.Cancelled, "withdrawn")
	require.NotEqual(t, withdrawn.ID, expect.Blocked(t, shop.Pay(trainee, 6)).ID)

	clerk := s.Token("clerk")
	s.Tools.Fail("pay", 1, toolserver.Refuse)
	expect.State(t, shop.Pay(clerk, 7), http.StatusOK, api.Failed, "server_refused")
	expect.Confirmed(t, shop.Pay(clerk, 7))
}

func TestTheDuplicateWindowEnds(t *testing.T) {
	s := shop.Start(t, shop.PayWith("duplicate_window: 300ms")...)
	clerk := s.Token("clerk")
	expect.Confirmed(t, shop.Pay(clerk, 5))
	expect.Eventually(t, func() bool { return shop.Pay(clerk, 5).Status == http.StatusOK })
	require.Equal(t, 2, s.Payments())
}

func TestAHarmlessToolIsNotHeldBackEvenByAnUnknownCall(t *testing.T) {
	s := shop.Start(t, shop.PayWith("duplicate_window: 0s")...)
	clerk := s.Token("clerk")
	s.Tools.Fail("pay", 1, toolserver.DropAfter)
	expect.State(t, shop.Pay(clerk, 5), http.StatusAccepted, api.Unknown)
	expect.Confirmed(t, shop.Pay(clerk, 5))
	expect.Confirmed(t, shop.Pay(clerk, 5))
	require.Equal(t, 3, s.Payments())
}

func TestAMatchOutranksARefusal(t *testing.T) {
	s := startBilling(t)
	agent := s.Token("assistant")
	first := expect.Blocked(t, agent.Propose("billing.cancel_plan", stack.CancelArguments))
	s.Approve(stack.Owner, first.ID)
	agent.Await(first.ID, api.Confirmed)
	lookUps := len(s.Tools.Calls("get_plan"))

	expect.DuplicateOf(t, first, agent.Propose("billing.cancel_plan", stack.CancelArguments))
	require.Len(t, s.Tools.Calls("get_plan"), lookUps, "a retry sends nothing, not even a look-up")
	s.Change("rules:\n", "rules:\n  - {name: frozen, deny: Frozen.}\n")
	expect.DuplicateOf(t, first, agent.Propose("billing.cancel_plan", stack.CancelArguments))
}

func TestARepeatNeedsAGrantorAndHappensOnce(t *testing.T) {
	s := shop.Start(t, shop.PayWith("key_argument: key")...)
	clerk := s.Token("clerk")
	first := expect.Confirmed(t, shop.Pay(clerk, 5))
	repeat := expect.Blocked(t, clerk.Post("/operations/"+first.ID+"/repeat", ""))
	require.Equal(t, first.ID, repeat.Repeats)
	require.Contains(t, repeat.ReasonCodes, "repeat")
	expect.ReplayOf(t, repeat, clerk.Post("/operations/"+first.ID+"/repeat", ""))
	expect.Problem(t, clerk.Post("/operations/"+repeat.ID+"/repeat", ""), http.StatusConflict, "not_confirmed")
	require.Equal(t, 1, s.Payments())

	s.Approve(stack.Finance, repeat.ID)
	clerk.Await(repeat.ID, api.Confirmed)
	expect.ReplayOf(t, repeat, expect.Confirmed(t, clerk.Post("/operations/"+first.ID+"/repeat", "")))
	require.Equal(t, repeat.ID, clerk.Get("/operations/"+first.ID).RepeatedBy)
	require.Equal(t, 2, s.Payments())
	require.Contains(t, string(s.Tools.Calls("pay")[1].Arguments), repeat.ID, "under the first key the tool would drop it")
	expect.DuplicateOf(t, repeat, shop.Pay(clerk, 5))
}

func TestRacingRetriesOnTwoNodesHaveOneEffect(t *testing.T) {
	s := shop.StartOnTwoNodes(t)
	clerk := s.Token("clerk")
	nodes := []*stack.Agent{clerk, clerk.On(s.Second)}
	replies := stack.AtOnce(60, func(i int) stack.Reply {
		agent := nodes[i%2]
		if i%4 < 2 {
			agent = agent.Keyed(strconv.Itoa(i))
		}
		return shop.Pay(agent, i%3)
	})
	operations := map[string]bool{}
	for _, reply := range replies {
		require.Contains(t, []int{http.StatusOK, http.StatusConflict}, reply.Status, reply.Body)
		operations[reply.ID] = true
	}
	require.Len(t, operations, 3)
	require.Equal(t, 3, s.Payments())
}

func TestAResumedAgentSendsEverythingAgain(t *testing.T) {
	s := shop.Start(t, shop.Rule(`{name: large, when: args.amount > 100, approvals: 1}`)...)
	clerk := s.Token("clerk")
	small, large := expect.Confirmed(t, shop.Pay(clerk, 5)), expect.Blocked(t, shop.Pay(clerk, 500))
	s.Approve(stack.Owner, large.ID)
	clerk.Await(large.ID, api.Confirmed)

	resumed := s.Token("clerk")
	expect.DuplicateOf(t, small, shop.Pay(resumed, 5))
	expect.DuplicateOf(t, large, shop.Pay(resumed, 500))
	require.Equal(t, 2, s.Payments())
}

func TestARetryIsKnownAfterTheFileChangesItsKeyArgument(t *testing.T) {
	s := shop.Start(t)
	clerk := s.Token("clerk")
	send := func(key string) stack.Reply { return clerk.Propose("shop.pay", `{"to":"`+key+`","key":"`+key+`"}`) }
	before := expect.Confirmed(t, send("a"))
	s.Change(shop.PayWith("key_argument: key")...)
	expect.DuplicateOf(t, before, send("a"))
	during := expect.Confirmed(t, send("b"))
	s.Change(" key_argument: key,", "")
	expect.DuplicateOf(t, during, send("b"))
	require.Equal(t, 2, s.Payments())
}

func TestAnUnknownCallHoldsBackOnceItsToolIsNoLongerHarmless(t *testing.T) {
	s := shop.Start(t, shop.PayWith("duplicate_window: 0s")...)
	clerk := s.Token("clerk")
	s.Tools.Fail("pay", 6, toolserver.DropAfter)
	for range 6 {
		expect.State(t, shop.Pay(clerk, 5), http.StatusAccepted, api.Unknown)
	}
	s.Change(shop.Rule("{name: ask, approvals: 1}")...)
	waiting := expect.Blocked(t, shop.Pay(clerk, 5))
	expect.ReplayOf(t, waiting, shop.Pay(clerk, 5))
	clerk.Post("/operations/"+waiting.ID+"/cancel", "")

	s.Change(" duplicate_window: 0s,", "")
	require.True(t, expect.State(t, shop.Pay(clerk, 5), http.StatusAccepted, api.Unknown).Replayed)
	require.Equal(t, 6, s.Payments())
}

func TestARepeatThatCameToNothingHidesNothing(t *testing.T) {
	s := shop.Start(t)
	clerk := s.Token("clerk")
	done := expect.Confirmed(t, shop.Pay(clerk, 5))
	require.NoError(t, s.Authority.SetPaused(t.Context(), s.Operator(), "", true))
	expect.Denied(t, clerk.Post("/operations/"+done.ID+"/repeat", ""))
	require.NoError(t, s.Authority.SetPaused(t.Context(), s.Operator(), "", false))

	repeat := expect.Blocked(t, clerk.Post("/operations/"+done.ID+"/repeat", ""))
	_, err := s.Operations.Deny(t.Context(), s.Member(stack.Owner), s.Review(repeat.ID))
	require.NoError(t, err)
	expect.DuplicateOf(t, done, shop.Pay(clerk, 5))
	plan := stack.Into[operations.PlanReport](t, clerk.Post("/preflight", `{"calls":[{"tool":"shop.pay","arguments":{"amount":5}}]}`))
	require.Equal(t, "duplicate", plan.ToolDecisions[0].WouldBe)
}
