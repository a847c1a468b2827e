package console_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/internal/rules/policy"
)

func TestAStandingGrantIsPreviewedUsedAndRevoked(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.deny(o.block("ops.run", `{"job":"small","size":5}`))
	o.deny(o.block("ops.run", `{"job":"large","size":500}`))
	waiting, finance := o.block("ops.run", `{"job":"usual","size":10}`), o.SignIn(stack.Finance)
	form := finance.Get(actionPath(waiting)).Follow("Allow more like it…")
	require.Contains(t, form.Text, "would have covered 0 of 2 past calls")

	misread := form.Submit("Update the preview", "bound.1", "capped", "cap.1", "1,000")
	require.Equal(t, http.StatusUnprocessableEntity, misread.Status)
	require.Contains(t, misread.Body, `value="1,000"`)

	unseen := form.Submit("Approve and create the grant", "bound.0", "free", "bound.1", "capped", "cap.1", "20", "uses", "3")
	requireInOrder(t, unseen.Text, "nothing was approved yet", "would have covered 1 of 2 past calls")
	require.Equal(t, api.Blocked, o.Operation(waiting).State)
	unseen.Submit("Approve and create the grant")
	o.agent.Await(waiting, api.Confirmed)

	covered := o.agent.Propose("ops.run", `{"job":"next","size":20}`).ID
	o.agent.Await(covered, api.Confirmed)
	require.Equal(t, api.Blocked, o.Operation(o.block("ops.run", `{"job":"next","size":21}`)).State)
	grants := finance.Get(inboxPath + "/grants")
	requireInOrder(t, grants.Text, "ops.run by assistant", "active", "job any value size from 0 up to 20", "1 of 3", covered)
	require.Contains(t, grants.Follow(covered).Text, "A standing grant of "+stack.Finance+" approved it.")
	require.NotContains(t, o.SignIn(stack.Auditor).Get(inboxPath+"/grants").Buttons(), "Revoke")
	require.Contains(t, o.SignIn(stack.Support).Get(inboxPath+"/grants").Text, "No standing grants")

	grants.Submit("Revoke")
	require.Equal(t, api.Blocked, o.Operation(o.block("ops.run", `{"job":"last","size":1}`)).State)
}

func TestAnOwnerPausesOneAgentOrAllWithOneClick(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	owner, reader, held := o.SignIn(stack.Owner), o.Token("reader"), o.block("ops.run", `{"job":"held"}`)
	read := func(agent *stack.Agent) int {
		return agent.Propose("billing.export_invoices", stack.ExportArguments).Status
	}
	require.Equal(t, http.StatusForbidden, o.SignIn(stack.Finance).Post(inboxPath+"/pause", nil).Status)

	agents := owner.Get(inboxPath + "/agents").Submit("Pause reader")
	require.Equal(t, []int{http.StatusForbidden, http.StatusOK}, []int{read(reader), read(o.agent)})
	agents.Submit("Resume reader")

	require.Contains(t, owner.Get(inboxPath).Submit("Pause all agents").Text, "All agents are paused.")
	require.Equal(t, []int{http.StatusForbidden, http.StatusForbidden}, []int{read(reader), read(o.agent)})
	owner.Get(actionPath(held)).Submit("Approve and run")
	inbox := owner.Get(inboxPath)
	requireInOrder(t, inbox.Text, "Approved, not yet sent", "Runs held.")
	require.Empty(t, o.ops.Received("run"))
	inbox.Submit("Resume all agents")
	o.agent.Await(held, api.Confirmed)
}

func TestMembersManageOnlyTheirOwnTokens(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	support, path := o.SignIn(stack.Support), inboxPath+"/agents/assistant"
	require.NotContains(t, support.Get(inboxPath+"/agents/refunder").Buttons(), "Create token")
	require.Equal(t, http.StatusForbidden, support.Get(path).Submit("Create token", "member", stack.Owner).Status)
	require.Equal(t, http.StatusForbidden, support.Post(path+"/tokens/"+o.agent.ID+"/revoke", nil).Status)
	unscoped := support.Post(path, url.Values{"name": {"laptop"}, "member": {stack.Support}, "span": {"1d"}})
	require.Contains(t, unscoped.Text, "Choose at least one scope")

	created := unscoped.Submit("Create token", "scope", "billing:read")
	token := regexp.MustCompile(`cs_\w+`).FindString(created.Text)
	requireInOrder(t, created.Text, "claude mcp add", o.URL+"/mcp", "Bearer "+token, "mcpServers")
	agent := o.Agent(token)
	require.Equal(t, http.StatusOK, agent.Propose("billing.export_invoices", stack.ExportArguments).Status)
	require.Equal(t, http.StatusForbidden, agent.Propose("ops.run", `{"job":"x"}`).Status)

	page := support.Get(path)
	requireInOrder(t, page.Text, "laptop", "billing.export_invoices billing:read holds")
	require.NotContains(t, page.Body, token)
	require.NotContains(t, page.Body, o.agent.ID)
	page.Submit("Revoke")
	require.Equal(t, http.StatusUnauthorized, agent.Get("/operations?state=open").Status)
}

func (o *office) addManifest() {
	o.T.Helper()
	o.File = stack.Edit(o.T, o.File, "{name: assistant,", "{name: assistant, manifest: assistant.json,")
	_, err := o.Authority.Apply(o.T.Context(), "test",
		policy.Document{Name: "workspace.yaml", Source: []byte(o.File), Manifests: map[string][]byte{
			"assistant.json": []byte(`{"id":"org:example/agent:assistant","version":"1.2.0",
				"capabilities":[{"id":"admin","description":"Can do anything."}]}`),
		}})
	require.NoError(o.T, err)
}

func TestAManifestStandsBesideWhatTheAgentReallyHolds(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.addManifest()
	requireInOrder(t, o.SignIn(stack.Auditor).Get(inboxPath+"/agents").Follow("assistant").Text,
		"Holds billing:read", "May request billing:write", "org:example/agent:assistant 1.2.0", "It grants nothing.", "Can do anything.")
}

// changeTool gives ops.run another description, and has Countersign notice.
func (o *office) changeTool(description string) {
	o.T.Helper()
	id := o.block("ops.page", `{"why":"`+description+`"}`)
	o.ops.Add(toolserver.Tool{Name: "run", Description: description})
	o.Approve(stack.Finance, id) // definitions are read again before an approved call is sent
	o.agent.Await(id, api.Confirmed)
}

func TestAnOwnerAcceptsTheVeryChangeThatTheyWereShown(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.changeTool("Runs a job twice.")
	shown := o.SignIn(stack.Owner).Get(inboxPath).Follow("Review the changes")
	requireInOrder(t, shown.Text, "ops.run changed", "description Runs a job. → Runs a job twice.", "ops reachable")
	require.NotContains(t, o.SignIn(stack.Finance).Get(inboxPath+"/servers").Buttons(), "Accept")

	o.changeTool("Runs any job.")
	stale := shown.Submit("Accept")
	require.Equal(t, http.StatusConflict, stale.Status)
	require.Equal(t, http.StatusForbidden, o.agent.Propose("ops.run", `{"job":"x"}`).Status)
	require.NotContains(t, stale.Submit("Accept").Buttons(), "Accept")
	o.block("ops.run", `{"job":"x"}`)
}

func TestThePolicyPageShowsAnyVersionAndTheDiff(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.Change("args.amount > 1000", "args.amount > 500")
	o.Apply(strings.ReplaceAll(stack.Edit(t, o.File, "{email: support@example.com}",
		"{email: support@example.com, may_grant_own: [billing:write]}"), "\n", "\r\n"))

	latest := o.SignIn(stack.Auditor).Get(inboxPath + "/policy")
	requireInOrder(t, latest.Text, "Policy version 3 in force", "Changes from version 2", "+ - {email: support@example.com", ", may_grant_own",
		"billing:write "+stack.Owner+", "+stack.Finance+" "+stack.Support, "large-refunds Needs 2 approvals")
	require.Equal(t, 1, strings.Count(latest.Body, `class="added"`), "line endings are no change")
	requireInOrder(t, latest.Submit("Show", "base", "1").Text, "Changes from version 1", "amount > 1000", "amount > 500")
	require.Contains(t, latest.Follow("Version 1").Text, "superseded")

	member := o.SignIn(stack.Support).Get(inboxPath + "/policy")
	require.Contains(t, member.Text, "Who can grant what")
	require.NotContains(t, member.Body, o.ops.URL)
}

func TestThePolicyPageGivesEachWarningItsLine(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.Change("tools:\n", "tools:\n  - {name: ops.absent, action: read, scope: billing:read}\n")
	o.block("ops.run", `{"job":"a"}`) // so that the server's tools are known
	require.Regexp(t, `warnings? Line \d+: "ops.absent" matches no tool`, o.SignIn(stack.Owner).Get(inboxPath+"/policy").Text)
}
