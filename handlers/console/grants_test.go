package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/stack"
)

// grantAnyJob makes a grant for the run, from a call of ops.run, and returns that call's id.
func (o *office) grantAnyJob(grantor *stack.Person, job string) string {
	id := o.block("ops.run", `{"job":"`+job+`"}`)
	grantor.Get(actionPath(id)+"/grant").Submit("Update the preview", "bound.0", "free").Submit("Approve and create the grant")
	return id
}

func TestAGrantThatCanApproveNothingMoreHasEnded(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.Change("rules:\n", "rules:\n  - {name: jobs, tools: ops.run, approvals: 1}\n")
	finance, file := o.SignIn(stack.Finance), o.File
	var run string
	narrow := func(edits ...string) func() {
		return func() {
			o.Apply(stack.Edit(t, file, edits...))
			o.Apply(file) // undoing the change revives no grant
		}
	}
	for _, c := range []struct {
		name, why string
		end       func()
	}{
		{"run", "Its run has ended.", func() { require.Equal(t, http.StatusOK, o.agent.Post("/runs/"+run+"/finish", `{}`).Status) }},
		{"entry", "It was revoked.", narrow("    mask: [card]\n", "    mask: [card]\n    approvers: [owner@example.com]\n")},
		{"rule", "It was revoked.", narrow("name: jobs,", "name: jobs, approvers: [owner@example.com],")},
		{"agent", "It was revoked.", narrow("{name: assistant,", "{name: assistant, runs: {approvers: [owner@example.com]},")},
		{"quorum", "It was revoked.", narrow("    mask: [card]\n", "    mask: [card]\n    approvals: 2\n")},
		{"definition", "The tool's definition has changed.", func() {
			o.changeTool("Runs any job.")
			o.SignIn(stack.Owner).Get(inboxPath + "/servers").Submit("Accept")
		}},
	} {
		o.agent, run = o.agent.OpenRun(`{}`)
		o.agent.Await(o.grantAnyJob(finance, c.name), api.Confirmed)
		require.Contains(t, finance.Get(inboxPath+"/grants").Text, "ops.run by assistant active", c.name)
		c.end()
		_, newest, _ := strings.Cut(finance.Get(inboxPath+"/grants").Text, "ops.run by assistant ")
		require.True(t, strings.HasPrefix(newest, "ended "+c.why), "%s: %s", c.name, newest)
	}
}

func TestSomeoneWhomACallReachedByEscalationCannotGrantInAdvance(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	id, owner := o.block("ops.page", `{"whom":"sam"}`), o.SignIn(stack.Owner)
	o.agent.AwaitThat(id, func(reply stack.Reply) bool { return strings.Contains(reply.Body, stack.Owner) })
	require.NotContains(t, owner.Get(actionPath(id)).Text, "Allow more like it")
	require.Contains(t, owner.Get(actionPath(id)+"/grant").Text, "would approve nothing")
	require.Contains(t, o.SignIn(stack.Finance).Get(actionPath(id)).Text, "Allow more like it")
}

func TestRevokingAGrantSaysWhichCallsWaitAgainAndWhichIsStillSent(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	owner := o.SignIn(stack.Owner)
	o.agent.Await(o.grantAnyJob(owner, "earlier"), api.Confirmed)
	o.ops.Stop()
	held := o.block("ops.run", `{"job":"held"}`)
	revoked := owner.Get(inboxPath + "/grants").Submit("Revoke")
	require.Contains(t, revoked.Text, "The grant is revoked. 1 call that it had approved now needs a person.")
	o.ops.Restart()

	first := o.block("ops.run", `{"job":"first"}`)
	o.setPaused("", true)
	form := owner.Get(actionPath(first)+"/grant").Submit("Update the preview", "bound.0", "free")
	requireInOrder(t, form.Text, "All agents are paused.", "covered 1 of 1 past call.", "1 other call in the inbox will go on waiting",
		"goes on waiting", "within these bounds")
	require.Contains(t, form.Submit("Approve and create the grant").Text, "It is held while its agent is paused")
	grants := owner.Get(inboxPath + "/grants")
	require.Contains(t, grants.Text, "which revoking the grant leaves in place")
	revoked = grants.Submit("Revoke")
	require.Contains(t, revoked.Text, "The call that it was made from keeps its own approval, and is still to be sent.")
	revoked.Submit("Resume all agents")
	o.agent.Await(first, api.Confirmed)
	require.Equal(t, api.Blocked, o.Operation(held).State)
	require.Len(t, o.ops.Calls("run"), 2)
}
