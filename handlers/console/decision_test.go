package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
)

func TestADenialReachesTheAgentAndItsNextProposalShowsADiff(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	owner, first := o.SignIn(stack.Owner), o.block("billing.refund", stack.Refund(1, "900"))
	page := owner.Get(actionPath(first)).Submit("Deny", "reason", "The values are wrong: check the arguments.", "note", "Half is owed.")
	require.Contains(t, page.Text, "Denied by "+stack.Owner)
	require.Equal(t, []string{"denied by owner@example.com: The values are wrong: check the arguments. Half is owed."},
		o.agent.Await(first, api.Denied).Reasons)

	second := owner.Get(actionPath(o.block("billing.refund", stack.Refund(1, "450"))))
	requireInOrder(t, second.Text, "Changes since the proposal that was denied", "Half is owed.", "amount 900 → 450")
	require.NotContains(t, owner.Get(actionPath(o.block("billing.refund", stack.Refund(2, "10")))).Text, "Changes since",
		"another invoice, later on")
	require.Empty(t, o.Tools.Received("refund"))
}

func TestAStalePageApprovesNothingAndKeepsTheNote(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	id := o.block("billing.cancel_plan", stack.CancelArguments)
	stale := o.SignIn(stack.Owner).Get(actionPath(id))
	o.State.SetSeats("ws_284", 500)
	o.SignIn(stack.Finance).Get(actionPath(id)).Submit("Approve and run")
	o.agent.AwaitThat(id, func(reply stack.Reply) bool { return strings.Contains(reply.Body, "state_moved") })

	refused := stale.Submit("Approve and run", "note", "Checked with sales.")
	require.Equal(t, http.StatusConflict, refused.Status)
	requireInOrder(t, refused.Text, "nothing was approved", "seats 42 → 500", "Checked with sales.")
	require.Empty(t, o.Tools.Received("cancel_plan"))

	refused.Submit("Approve and run")
	o.agent.Await(id, api.Confirmed)
	late := stale.Submit("Deny", "note", "Second thoughts.")
	requireInOrder(t, late.Text, "already confirmed", "Second thoughts.")
	require.Len(t, o.Tools.Received("cancel_plan"), 1)
}

func TestAQuorumShowsItsVotesAndOneCanBeRevoked(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	id, owner, finance := o.block("billing.refund", stack.Refund(1, "1500")), o.SignIn(stack.Owner), o.SignIn(stack.Finance)
	voted := owner.Get(actionPath(id)).Submit("Approve and run")
	requireInOrder(t, voted.Text, stack.Owner+" approved", "1 of 2 approvals")
	require.NotContains(t, voted.Buttons(), "Approve and run")
	require.NotContains(t, owner.Get(inboxPath+"?mine=1").Text, "inv_284_1")
	require.Contains(t, finance.Get(inboxPath+"?mine=1").Text, "inv_284_1")

	require.Contains(t, voted.Submit("Revoke").Text, "0 of 2 approvals")
	finance.Get(actionPath(id)).Submit("Approve and run")
	require.Empty(t, o.Tools.Received("refund"))
	owner.Get(actionPath(id)).Submit("Approve and run")
	o.agent.Await(id, api.Confirmed)
	require.Len(t, o.State.Refunds(), 1)
}

func TestAGrantorCanDoItByHand(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	id := o.block("ops.run", `{"job":"reindex"}`)
	require.Contains(t, o.SignIn(stack.Finance).Get(actionPath(id)).Submit("I did it myself").Submit("Yes, I did it myself").Text,
		"Done by "+stack.Finance)
	require.Equal(t, http.StatusConflict, o.agent.Propose("ops.run", `{"job":"reindex"}`).Status)
	require.Empty(t, o.ops.Received("run"))
}

func TestAnUnknownOutcomeComesFirstAndIsSettledOnlyByEvidence(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.block("ops.run", `{"job":"waiting"}`)
	landed, lost, owner := o.loseAnswer("landed"), o.loseAnswer("lost"), o.SignIn(stack.Owner)
	inbox := owner.Get(inboxPath)
	requireInOrder(t, inbox.Text, "(3) Inbox", "Unknown outcomes 2", "Runs landed.", "Waiting for a decision 1", "Runs waiting.")

	bare := inbox.Follow("Runs landed.").Submit("It happened", "note", " ")
	require.Equal(t, http.StatusUnprocessableEntity, bare.Status)
	require.NotContains(t, bare.Buttons(), "Check again", "the tool has no read-back")
	requireInOrder(t, bare.Submit("It happened", "note", "Job 77 ran.").Text, "on a person's evidence", "Settled by "+stack.Owner,
		"Job 77 ran.")
	owner.Get(actionPath(lost)).Submit("It did not happen", "note", "No such job.")
	require.Equal(t, api.Confirmed, o.Operation(landed).State)
	require.Equal(t, api.Failed, o.Operation(lost).State)
}

func TestCheckAgainReadsTheChangeBack(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.Tools.Fail("cancel_plan", 1, toolserver.DropBefore)
	id := o.block("billing.cancel_plan", stack.CancelArguments)
	o.Approve(stack.Owner, id)
	o.agent.Await(id, api.Unknown)
	checked := o.SignIn(stack.Finance).Get(actionPath(id)).Submit("Check again")
	requireInOrder(t, checked.Text, "Checked again: the change is not there.", "nobody knows yet", "the change is not there")
	require.Len(t, o.Tools.Received("cancel_plan"), 1)
}

func TestAnUnclaimedApprovalCanBeRevokedAndALateSuccessWarnsOwners(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	id, owner := o.block("deploy.release", `{"release":"v2"}`), o.SignIn(stack.Owner)
	owner.Get(actionPath(id)).Submit("Approve and run")
	inbox := owner.Get(inboxPath)
	requireInOrder(t, inbox.Text, "Approved, not yet sent", "waits for the agent to claim it")
	inbox.Follow("Release (release: v2)").Submit("Revoke").Submit("Approve and run")

	require.Equal(t, api.Sent, o.agent.Post("/operations/"+id+"/claim", "{}").State)
	o.agent.Post("/operations/"+id+"/report", `{"outcome":"failed"}`)
	require.Contains(t, owner.Get(actionPath(id)).Text, "It failed, as reported by the agent.")
	o.agent.Post("/operations/"+id+"/report", `{"outcome":"confirmed","result":{"ok":true}}`)
	require.Contains(t, owner.Get(inboxPath).Follow("Open the action").Text, "after it had been marked failed")
	require.NotContains(t, o.SignIn(stack.Finance).Get(inboxPath).Text, "marked failed")
}

func TestSeveralCallsAreDecidedTogetherButNoDestructiveOneIsApproved(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	one, two := o.block("ops.run", `{"job":"one"}`), o.block("ops.run", `{"job":"two"}`)
	gone, cancel := o.block("ops.run", `{"job":"gone"}`), o.block("billing.cancel_plan", stack.CancelArguments)
	owner := o.SignIn(stack.Owner)
	review := owner.Get(inboxPath).Submit("Review selected", "id", one, "id", two, "id", gone, "id", cancel)
	requireInOrder(t, review.Text, "job one", "job two", "job gone", "Moving to another product", "approved only on its own page")

	o.agent.Post("/operations/"+gone+"/cancel", "")
	requireInOrder(t, review.Submit("Approve and run 3 calls").Text, "not taken on 1 of 4", "Of 3 calls", "Runs one.", "Runs gone.",
		"already cancelled")
	for _, id := range []string{one, two} {
		o.agent.Await(id, api.Confirmed)
		require.Contains(t, o.Events(id), "approved")
	}
	forged := url.Values{"decision": {"approve"}, "id": {cancel}, "digest." + cancel: {o.Operation(cancel).Digest}}
	require.Equal(t, http.StatusForbidden, owner.Post(inboxPath+"/review", forged).Status)

	three := o.block("ops.run", `{"job":"three"}`)
	denied := owner.Get(inboxPath).Submit("Review selected", "id", three, "id", cancel).Submit("Deny 2 calls", "note", "Freeze.")
	require.Contains(t, denied.Text, "Denied 2 of 2.")
	require.Contains(t, o.agent.Await(cancel, api.Denied).Reasons[0], "Freeze.")
	require.Len(t, o.ops.Received("run"), 2)
	require.Empty(t, o.Tools.Received("cancel_plan"))
}
