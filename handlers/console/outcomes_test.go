package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/demo/billing"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
)

func (o *office) cancelPlanOf(workspace string) string {
	return o.block("billing.cancel_plan", strings.ReplaceAll(stack.CancelArguments, "ws_284", workspace))
}

func (o *office) setPaused(agent string, paused bool) {
	require.NoError(o.T, o.Authority.SetPaused(o.T.Context(), o.Member(stack.Owner), agent, paused))
}

func reviewPath(ids ...string) string { return inboxPath + "/review?" + url.Values{"id": ids}.Encode() }

func TestApprovingSeveralCallsSaysWhatBecameOfEach(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.Change("action: destructive", "action: write")
	moves, breaks, two := o.cancelPlanOf("ws_284"), o.cancelPlanOf("ws_285"), o.block("billing.refund", stack.Refund(1, "1500"))
	fails, runs := o.block("ops.page", `{"whom":"nobody"}`), o.block("ops.run", `{"job":"reindex"}`)
	finance := o.SignIn(stack.Finance)
	review := finance.Get(reviewPath(moves, breaks, two, fails, runs))
	o.State.SetSeats("ws_284", 500)
	o.State.SetStatus("ws_285", billing.Cancelled)
	o.ops.Fail("page", 1, toolserver.Refuse)

	answer := review.Submit("Approve and run 5 calls")
	require.NotContains(t, answer.Text, "Approved 5")
	for id, state := range map[string]api.State{moves: api.Blocked, breaks: api.Denied, fails: api.Failed, runs: api.Confirmed} {
		o.agent.Await(id, state)
	}
	requireInOrder(t, finance.Get(answer.URL.String()).Text,
		"Of 5 calls, 1 happened, 1 failed, 1 was not sent and 2 still wait for a person.",
		"ws_284", "It was not sent: its target changed", "ws_285", "It was not sent: the precondition does not hold",
		"inv_284_1", "It has 1 of 2 approvals", "ops.page", "It failed: ", "reindex", "It happened")
	require.Empty(t, o.Tools.Received("cancel_plan"))
	require.Empty(t, o.State.Refunds())
	require.Len(t, o.ops.Received("run"), 1)
}

func TestAnApprovalSaysWhatCameOfIt(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	owner := o.SignIn(stack.Owner)
	// The answer's page is asked for once the call has settled, however slow the machine.
	approve := func(page *stack.Page, id string, state api.State) string {
		owner.Client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		page.Submit("Approve and run")
		o.agent.Await(id, state)
		return owner.Get(actionPath(id)).Text
	}
	broken, moved := o.cancelPlanOf("ws_284"), o.cancelPlanOf("ws_285")
	brokenPage, movedPage := owner.Get(actionPath(broken)), owner.Get(actionPath(moved))
	o.State.SetStatus("ws_284", billing.Cancelled)
	o.State.SetSeats("ws_285", 500)
	said := approve(brokenPage, broken, api.Denied)
	require.Contains(t, said, "It was not sent: the precondition does not hold")
	require.NotContains(t, said, "Your approval is recorded")
	require.Contains(t, approve(movedPage, moved, api.Blocked), "It was not sent: its target changed")
	require.Empty(t, o.Tools.Received("cancel_plan"))

	o.ops.Fail("run", 1, toolserver.Refuse)
	fails, held := o.block("ops.run", `{"job":"fails"}`), o.block("ops.run", `{"job":"held"}`)
	require.Contains(t, approve(owner.Get(actionPath(fails)), fails, api.Failed), "You approved it. It failed: ")
	o.setPaused("assistant", true)
	require.Contains(t, approve(owner.Get(actionPath(held)), held, api.Prepared), "It is held while its agent is paused")
	require.NotContains(t, owner.Get(actionPath(held)).Text, "Your approval is recorded", "it is said once")
}

func TestCheckAgainSaysWhatItDoesAndWhatItDid(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	owner := o.SignIn(stack.Owner)
	release := o.Tools.Hold("refund")
	o.Tools.Fail("refund", 1, toolserver.DropAfter)
	id := o.block("billing.refund", stack.Refund(1, "5"))
	o.Approve(stack.Owner, id)
	o.agent.Await(id, api.Sent)
	o.setPaused("", true)
	release()
	o.agent.Await(id, api.Unknown)

	page := owner.Get(actionPath(id))
	requireInOrder(t, page.Text, "All agents are paused.", "Check again", "This sends the call again under the same key")
	held := page.Submit("Check again", "note", "Asking the bank.")
	requireInOrder(t, held.Text, "It was not checked.", "not sent again under its key: an owner has paused", "Asking the bank.")
	require.NotContains(t, held.Text, "Checked again")
	require.Len(t, o.Tools.Received("refund"), 1)

	o.Tools.Fail("refund", 100, toolserver.DropBefore)
	o.setPaused("", false)
	for range 20 { // The node resends by itself too, and a call that is under way has no button.
		o.agent.Await(id, api.Unknown)
		if page = owner.Post(actionPath(id), url.Values{"decision": {"check"}}); strings.Contains(page.Text, "It was sent again") {
			break
		}
	}
	require.Contains(t, page.Text, "It was sent again, under the same key.")
	require.Len(t, o.State.Refunds(), 1)
}

func TestAReadBackThatCannotBeMadeIsNoCheck(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.Tools.Fail("cancel_plan", 1, toolserver.DropBefore)
	id := o.cancelPlanOf("ws_284")
	o.Approve(stack.Owner, id)
	o.agent.Await(id, api.Unknown)
	o.Tools.Stop()
	page := o.SignIn(stack.Owner).Get(actionPath(id))
	require.Contains(t, page.Text, "It does not send the call again.")
	require.Contains(t, page.Submit("Check again").Text, "It was not checked: the server could not be reached.")
}

func TestASecondTabIsToldThatTheCallWasDecidedAndKeepsItsNote(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	owner := o.SignIn(stack.Owner)
	denied, approved := o.block("ops.run", `{"job":"no"}`), o.block("billing.refund", stack.Refund(1, "1500"))
	tab, review := owner.Get(actionPath(denied)), owner.Get(reviewPath(denied))
	require.Contains(t, tab.Submit("Deny", "note", "First.").Text, "You denied it.")
	require.Contains(t, tab.Submit("Deny", "note", "First.").Text, "You denied it.", "a double click")
	for _, late := range []*stack.Page{tab.Submit("Deny", "note", "Second."), review.Submit("Deny 1 call", "note", "Second.")} {
		require.Equal(t, http.StatusConflict, late.Status)
		requireInOrder(t, late.Text, "already decided", "Your note, which was not recorded", "Second.")
		require.NotContains(t, late.Text, "You denied it")
	}
	require.Equal(t, "First.", o.Operation(denied).Note)

	tab = owner.Get(actionPath(approved))
	tab.Submit("Approve and run", "note", "First.")
	require.Contains(t, tab.Submit("Approve and run", "note", "First.").Text, "Your approval is recorded.", "a double click")
	requireInOrder(t, tab.Submit("Approve and run", "note", "Second.").Text, "already approved", "Second.")

	sent := o.block("ops.run", `{"job":"sent"}`)
	tab = owner.Get(actionPath(sent))
	o.ops.Fail("run", 1, toolserver.DropAfter)
	o.Approve(stack.Finance, sent)
	o.agent.Await(sent, api.Unknown)
	requireInOrder(t, tab.Submit("Deny", "note", "Stop.").Text, "came too late, but it will not be sent again.", "Stop.")
}

func TestOnlyAProposalAboutTheSameThingFollowsADenial(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	finance := o.SignIn(stack.Finance)
	follows := func(tool, denied, next string) bool {
		o.agent, _ = o.agent.OpenRun(`{}`)
		finance.Get(actionPath(o.block(tool, denied))).Submit("Deny")
		return strings.Contains(finance.Get(actionPath(o.block(tool, next))).Text, "that was denied")
	}
	require.False(t, follows("billing.refund", stack.Refund(1, "900"), `{"invoice_id":"inv_285_1","amount":900}`))
	require.False(t, follows("ops.page", `{"customer":"Ann","amount":900}`, `{"customer":"Bo","amount":900}`))
	require.True(t, follows("ops.page", `{"customer":"Cy","amount":900}`, `{"customer":"Cy","amount":450}`))
	o.Change(`target: "{{args.job}}"`, `target: "{{args.card}}"`)
	require.False(t, follows("ops.run", `{"job":"pay","card":"DE4242424242"}`, `{"job":"pay","card":"DE5151515151"}`), "masked targets")
}

func TestResumeSaysWhichPauseIsLeft(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.setPaused("", true)
	o.setPaused("assistant", true)
	inbox := o.SignIn(stack.Owner).Get(inboxPath)
	require.Contains(t, inbox.Submit("Resume assistant").Text, "stays paused with all the others")
	o.setPaused("assistant", true)
	require.Contains(t, inbox.Submit("Resume all agents").Text, "paused by name stays paused")
	require.NotContains(t, inbox.Submit("Resume assistant").Text, "paused")
}
