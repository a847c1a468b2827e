package operations_test

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/operations"
)

func TestALostAnswerIsUnknownAndIsNeverSentAgain(t *testing.T) {
	s := shop.StartWith(t, []toolserver.Tool{{Name: "pay", Annotations: &mcp.ToolAnnotations{IdempotentHint: true}}})
	clerk := s.Token("clerk")
	for i, fault := range []toolserver.Fault{toolserver.DropAfter, toolserver.HalfAnswer, toolserver.Status500After, toolserver.InternalError} {
		s.Tools.Fail("pay", 1, fault)
		arguments := `"n":` + string(rune('0'+i))
		lost := expect.State(t, clerk.Propose("shop.pay", `{"a":1,`+arguments+`}`), http.StatusAccepted, api.Unknown, "no_answer")
		again := clerk.Keyed(arguments).Propose("shop.pay", `{`+arguments+`,"a":1}`)
		require.Equal(t, lost.ID, expect.State(t, again, http.StatusAccepted, api.Unknown).ID)
		expect.Eventually(t, func() bool { return s.Operation(lost.ID).DueAt == nil })
		require.Equal(t, api.Unknown, s.Operation(lost.ID).State)
		require.Len(t, s.Tools.Received("pay"), i+1)
	}
}

func TestWhatProvablyDidNotHappenIsFailed(t *testing.T) {
	s := shop.StartWith(t, []toolserver.Tool{{Name: "pay", Handle: func(json.RawMessage) toolserver.Result {
		return toolserver.Result{Text: "no funds", IsError: true}
	}}})
	clerk := s.Token("clerk")
	require.Contains(t, string(expect.State(t, shop.Pay(clerk, 1), http.StatusOK, api.Failed, "tool_error").Result), "no funds")
	s.Tools.Fail("look", 1, toolserver.DropAfter)
	expect.State(t, clerk.Propose("shop.look", `{}`), http.StatusOK, api.Failed, "no_answer")
	s.Tools.Stop()
	expect.Eventually(t, func() bool {
		return slices.Contains(clerk.Propose("shop.look", `{}`).ReasonCodes, "server_unavailable")
	})
	expect.State(t, shop.Pay(clerk, 2), http.StatusOK, api.Failed, "server_unavailable")
}

func TestALateAnswerSettlesAnUnknownCall(t *testing.T) {
	s := shop.Start(t, shop.PayWith(stack.ShortTimeout)...)
	clerk := s.Token("clerk")
	release := s.Tools.Hold("pay")
	slow := expect.State(t, shop.Pay(clerk, 5), http.StatusAccepted, api.Unknown, "no_answer")
	release()
	done := clerk.Await(slow.ID, api.Confirmed)
	require.Equal(t, api.ByLateAnswer, done.Settlement)
	require.Contains(t, string(done.Result), `"amount":5`)
	require.Equal(t, 1, s.Payments())
}

func TestALateSuccessCorrectsAPersonsFinding(t *testing.T) {
	s := shop.Start(t, shop.PayWith(stack.ShortTimeout)...)
	clerk := s.Token("clerk")
	release := s.Tools.Hold("pay")
	slow := expect.State(t, shop.Pay(clerk, 5), http.StatusAccepted, api.Unknown)
	_, err := s.Operations.Settle(t.Context(), s.Member(stack.Owner), slow.ID, false, "Not on the statement")
	require.NoError(t, err)
	expect.State(t, clerk.Get("/operations/"+slow.ID), http.StatusOK, api.Failed, "did_not_happen")

	release()
	require.Equal(t, api.ByCorrection, clerk.Await(slow.ID, api.Confirmed).Settlement)
	expect.DuplicateOf(t, slow, shop.Pay(clerk, 5))
}

func TestOnlyAGrantorOrOwnerWithEvidenceSettles(t *testing.T) {
	s := shop.Start(t)
	clerk := s.Token("clerk")
	s.Tools.Fail("pay", 1, toolserver.DropAfter)
	lost := shop.Pay(clerk, 5)
	settle := func(email, evidence string) error {
		_, err := s.Operations.Settle(t.Context(), s.Member(email), lost.ID, true, evidence)
		return err
	}
	expect.Refused(t, settle(stack.Auditor, "seen"), "not_a_grantor")
	expect.Refused(t, settle(stack.Support, "seen"), "not_a_grantor")
	expect.Refused(t, settle(stack.Finance, " "), "evidence_required")
	require.NoError(t, settle(stack.Finance, "Payment 77 is on the statement"))
	expect.Refused(t, settle(stack.Owner, "again"), "too_late")

	done := expect.Confirmed(t, clerk.Get("/operations/"+lost.ID))
	require.Equal(t, api.ByEvidence, done.Settlement)
	require.Equal(t, "Payment 77 is on the statement", done.Note)
	require.Equal(t, stack.Finance, s.Operation(lost.ID).EndedBy)
}

// startReadBack gives shop.pay a read-back that says what the test tells it to.
func startReadBack(t *testing.T, keys string, payFails bool) (*shop.Shop, *atomic.Bool) {
	t.Helper()
	landed := &atomic.Bool{}
	return shop.StartWith(t, []toolserver.Tool{
		{Name: "look", Handle: func(json.RawMessage) toolserver.Result {
			state, _ := json.Marshal(map[string]bool{"landed": landed.Load()})
			return toolserver.Result{Structured: string(state)}
		}},
		{Name: "pay", Handle: func(json.RawMessage) toolserver.Result { return toolserver.Result{Text: "answer", IsError: payFails} }},
	}, shop.PayWith(stack.ShortTimeout+", read_back: {tool: shop.look, landed: result.landed"+keys+"}")...), landed
}

func TestAnEmptyReadBackProvesNothingUnlessTheEntrySaysWhen(t *testing.T) {
	s, landed := startReadBack(t, "", false)
	clerk := s.Token("clerk")
	s.Tools.Fail("pay", 1, toolserver.DropAfter)
	lost := shop.Pay(clerk, 5)
	expect.Eventually(t, func() bool { return len(s.Tools.Calls("look")) >= 2 }) // the second comes after the attempt's deadline
	op, err := s.Operations.CheckAgain(t.Context(), s.Member(stack.Owner), lost.ID)
	require.NoError(t, err)
	require.Equal(t, api.Unknown, op.State)

	landed.Store(true)
	op, err = s.Operations.CheckAgain(t.Context(), s.Member(stack.Owner), lost.ID)
	require.NoError(t, err)
	require.Equal(t, api.Confirmed, op.State)
	require.Equal(t, api.ByReadBack, op.Settlement)
	require.Equal(t, 1, s.Payments())
}

func TestAnEmptyReadBackProvesFailureOnlyPastAbsentAfter(t *testing.T) {
	s, _ := startReadBack(t, ", absent_after: 1s", false)
	clerk := s.Token("clerk")
	s.Tools.Fail("pay", 1, toolserver.DropBefore)
	lost := expect.State(t, shop.Pay(clerk, 5), http.StatusAccepted, api.Unknown)
	require.Equal(t, api.ByAbsence, clerk.Await(lost.ID, api.Failed).Settlement)
	op := s.Operation(lost.ID)
	require.GreaterOrEqual(t, op.EndedAt.Sub(op.AttemptDeadline).Seconds(), 1.0)
}

func TestASuccessThatTheReadBackDoesNotShowIsNeverFailed(t *testing.T) {
	short.Skip(t, "waits out a timer of several seconds")
	s, landed := startReadBack(t, ", absent_after: 1ms", false)
	clerk := s.Token("clerk")
	disputed := expect.State(t, shop.Pay(clerk, 5), http.StatusAccepted, api.Unknown, "read_back_disagrees")
	expect.Eventually(t, func() bool { return s.Operation(disputed.ID).Checks >= 2 })
	require.Equal(t, api.Unknown, s.Operation(disputed.ID).State)
	landed.Store(true)
	require.Contains(t, string(clerk.Await(disputed.ID, api.Confirmed).Result), "answer")
}

func TestAnErrorThatTheReadBackContradictsIsUnknown(t *testing.T) {
	s, landed := startReadBack(t, "", true)
	landed.Store(true)
	disputed := expect.State(t, shop.Pay(s.Token("clerk"), 5), http.StatusAccepted, api.Unknown, "read_back_disagrees")
	op, err := s.Operations.CheckAgain(t.Context(), s.Member(stack.Owner), disputed.ID)
	require.NoError(t, err)
	require.Equal(t, api.Unknown, op.State, "the same disagreement settles nothing")
}

func TestAKeyedResendSettlesALostAnswerAndAFailedOneDoesNot(t *testing.T) {
	s := startBilling(t)
	refunder := s.Token("refunder")
	s.Tools.Fail("refund", 1, toolserver.DropAfter)
	s.Tools.Fail("refund", 1, toolserver.Refuse)
	lost := expect.State(t, refunder.Propose("billing.refund", stack.Refund(1, "20")), http.StatusAccepted, api.Unknown)
	require.Equal(t, api.ByResend, refunder.Await(lost.ID, api.Confirmed).Settlement)
	require.Equal(t, []string{"proposed", "sent", "unknown", "sent", "unknown", "sent", "confirmed"}, s.Events(lost.ID))
	sent := s.Tools.Received("refund")
	require.Equal(t, sent[0].Arguments, sent[2].Arguments)
	require.Len(t, s.State.Refunds(), 1)
}

func TestNoResendWithoutTheKeyOrTheAuthority(t *testing.T) {
	for name, change := range map[string]func(*shop.Shop, *stack.Agent, string){
		"the token is revoked": func(s *shop.Shop, agent *stack.Agent, _ string) {
			require.NoError(t, s.Authority.RevokeToken(context.Background(), s.Operator(), agent.ID))
		},
		"a rule now denies it":               func(s *shop.Shop, _ *stack.Agent, _ string) { s.Change(shop.Rule("{name: frozen, deny: Frozen.}")...) },
		"the key is another":                 func(s *shop.Shop, _ *stack.Agent, _ string) { s.Change("key_argument: key", "key_argument: amount") },
		"it has expired by the present file": func(s *shop.Shop, _ *stack.Agent, _ string) { s.Change(shop.PayWith("expires: 1ms")...) },
		"it was cancelled too late": func(_ *shop.Shop, agent *stack.Agent, id string) {
			expect.Problem(t, agent.Post("/operations/"+id+"/cancel", ""), http.StatusConflict, "too_late")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := shop.Start(t, shop.PayWith("key_argument: key")...)
			clerk := s.Token("clerk")
			s.Tools.Fail("pay", 1, toolserver.DropAfter)
			release := s.Tools.Hold("pay")
			replies := make(chan stack.Reply, 1)
			go func() { replies <- shop.Pay(clerk, 5) }()
			s.AwaitPayments(1)
			id := stack.Into[struct{ Operations []api.Answer }](t, clerk.Get("/operations")).Operations[0].ID
			change(s, clerk, id)
			release()
			expect.State(t, <-replies, http.StatusAccepted, api.Unknown)

			op, err := s.Operations.CheckAgain(t.Context(), s.Member(stack.Owner), id)
			require.NoError(t, err)
			require.Equal(t, api.Unknown, op.State)
			require.Len(t, s.Tools.Received("pay"), 1)
		})
	}
}

func TestACallerThatLeavesDoesNotAbortAWrite(t *testing.T) {
	s := shop.Start(t)
	clerk := s.Token("clerk")
	agent, err := s.Authority.Authenticate(t.Context(), clerk.Token)
	require.NoError(t, err)
	release := s.Tools.Hold("pay")
	ctx, leave := context.WithCancel(t.Context())
	go func() { s.AwaitPayments(1); leave() }()
	answer, err := s.Operations.Propose(ctx, agent, operations.Proposal{Tool: "shop.pay", Arguments: []byte(`{}`)})
	require.NoError(t, err)
	require.Equal(t, api.Sent, answer.State)
	release()
	expect.Confirmed(t, clerk.Get("/operations/"+answer.ID+"?wait=30"))
}

func TestALargeResultIsCutAndMarked(t *testing.T) {
	s := shop.Start(t, shop.PayWith("max_result: 2KiB")...)
	done := expect.Confirmed(t, s.Token("clerk").Propose("shop.pay", `{"text":"`+strings.Repeat("é", 50_000)+`"}`))
	require.True(t, done.ResultCut)
	require.Contains(t, string(done.Result), "Countersign cut this result")
	op := s.Operation(done.ID)
	require.True(t, op.ResultCut)
	require.LessOrEqual(t, len(op.Result), 2048)
}

func TestAReversalIsANewOperationLinkedBothWays(t *testing.T) {
	s := startBilling(t)
	agent := s.Token("assistant")
	cancel := expect.Blocked(t, agent.Propose("billing.cancel_plan", stack.CancelArguments))
	expect.Problem(t, agent.Post("/operations", `{"tool":"billing.reactivate_plan","arguments":{"workspace_id":"ws_284"},"reverses":"`+cancel.ID+`"}`), http.StatusConflict, "not_confirmed")
	s.Approve(stack.Owner, cancel.ID)
	proposal, err := json.Marshal(agent.Await(cancel.ID, api.Confirmed).Reversal)
	require.NoError(t, err)
	expect.Problem(t, agent.Post("/operations/"+cancel.ID+"/cancel", ""), http.StatusConflict, "too_late")
	expect.Problem(t, s.Token("refunder").Post("/operations", string(proposal)), http.StatusUnprocessableEntity, "unknown_operation")

	reversal := expect.Blocked(t, agent.Post("/operations", string(proposal)))
	require.Equal(t, cancel.ID, reversal.Reverses)
	s.Approve(stack.Owner, reversal.ID)
	agent.Await(reversal.ID, api.Confirmed)
	require.Equal(t, []string{reversal.ID}, expect.Confirmed(t, agent.Get("/operations/"+cancel.ID)).ReversedBy)
	require.EqualValues(t, "active", s.State.Plan("ws_284").Status)
}

func TestAReadBackFromBeforeTheAnswerDoesNotAgreeWithIt(t *testing.T) {
	var landed atomic.Bool
	var looks atomic.Int32
	looking, answerLook := make(chan struct{}), make(chan struct{})
	s := shop.StartWith(t, []toolserver.Tool{
		{Name: "look", Handle: func(json.RawMessage) toolserver.Result {
			state, _ := json.Marshal(map[string]bool{"landed": landed.Load()})
			if looks.Add(1) == 1 {
				close(looking)
				<-answerLook
			}
			return toolserver.Result{Structured: string(state)}
		}},
		{Name: "pay", Handle: func(json.RawMessage) toolserver.Result {
			<-looking
			landed.Store(true)
			return toolserver.Result{Text: "paid, but the receipt could not be mailed", IsError: true}
		}},
	}, shop.PayWith(stack.ShortTimeout+", read_back: {tool: shop.look, landed: result.landed}")...)
	slow := shop.Pay(s.Token("clerk"), 5)
	expect.Eventually(t, func() bool { return s.Operation(slow.ID).Answered == api.Failed })
	seen := len(s.Events(slow.ID))
	close(answerLook)
	expect.Eventually(t, func() bool { return len(s.Events(slow.ID)) > seen })
	require.Equal(t, api.Unknown, s.Operation(slow.ID).State)
}
