package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/audit"
	"countersign/internal/audit/search"
	"countersign/internal/dev/testkit/stack"
)

func TestAnActionReadsFromItsConsequenceDownToItsButtons(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.agent, _ = o.Token("assistant for " + stack.Support).OpenRun(`{"intent":"Export, then cancel."}`)
	o.agent.Propose("billing.export_invoices", stack.ExportArguments)
	o.agent.Post("/operations/"+o.block("billing.cancel_plan", stack.CancelArguments)+"/cancel", "")
	id := o.block("billing.cancel_plan", stack.CancelArguments)

	page := o.SignIn(stack.Owner).Get(actionPath(id))
	requireInOrder(t, page.Text,
		"Ends the plan of ws_284 on 2027-01-02.", "billing.cancel_plan Destructive lacks billing:write", "Export, then cancel.",
		"workspace_id ws_284 effective_date 2027-01-02 reason Moving to another product confirmation ws_284", "plan Business seats 42",
		"The exact arguments", "Target ws_284",
		"capability present; authority missing", "missing scope: billing:write", stack.Finance, stack.Owner, "0 of 1 approval",
		"assistant for "+stack.Support, "billing.export_invoices", "Identical, earlier", "cancelled",
		"23h 59m left", "Deny", "Approve and run")
	require.Contains(t, page.Follow("Policy version 1").Text, "in force")
	require.Contains(t, page.Follow("Download as a regression case").Body, `"billing.cancel_plan"`)
	require.NotContains(t, page.Text, "Allow more like it", "never for a destructive tool")
}

func TestReversalsAndRepeatsAreLinkedBothWays(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	owner, cancel := o.SignIn(stack.Owner), o.block("billing.cancel_plan", stack.CancelArguments)
	o.Approve(stack.Owner, cancel)
	o.agent.Await(cancel, api.Confirmed)
	undo := o.agent.Post("/operations",
		fmt.Sprintf(`{"tool":"billing.reactivate_plan","arguments":{"workspace_id":"ws_284"},"reverses":%q}`, cancel)).ID
	o.Approve(stack.Owner, undo)
	o.agent.Await(undo, api.Confirmed)
	repeat := o.agent.Post("/operations/"+cancel+"/repeat", "{}").ID

	page := owner.Get(actionPath(cancel))
	requireInOrder(t, page.Text, "as the tool answered and a read-back agreed", "Result", "cancelled", "To undo it",
		"billing.reactivate_plan",
		"Timeline", "proposed it", "it holds", stack.Owner+" approved it.", "What they saw", "seats 42", "It was sent on the approval of",
		"the change is there")
	require.Contains(t, page.Follow(undo).Text, "It reverses "+cancel)
	requireInOrder(t, page.Follow(repeat).Text, "Identical, earlier", "confirmed", "It repeats, on purpose, "+cancel)
}

func TestASecretIsMaskedForAllButItsGrantorsWhileItWaits(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	const arguments = `{"job":"rotate","hosts":[{"name":"db","password":"correct-horse"}],"card":"4242424242424242"}`
	id := o.block("ops.run", arguments)
	owner, auditor := o.SignIn(stack.Owner), o.SignIn(stack.Auditor)
	paths := []string{inboxPath, actionPath(id), inboxPath + "/review?id=" + id, actionPath(id) + "/grant"}
	for _, path := range paths {
		require.Contains(t, owner.Get(path).Text, "correct-horse", path)
		require.NotContains(t, owner.Get(path).Body, "42424242", path)
		require.NotContains(t, auditor.Get(path).Body, "correct-horse", path)
	}
	o.Approve(stack.Owner, id)
	o.agent.Await(id, api.Confirmed)
	require.Equal(t, arguments, string(o.ops.Calls("run")[0].Arguments))
	for _, path := range append(paths, actionPath(id)+"/case") { // the tool echoed both in its result
		require.NotContains(t, owner.Get(path).Body, "correct-horse", path)
		require.NotContains(t, owner.Get(path).Body, "42424242", path)
	}
}

func TestWhatAnAgentWroteStaysTextAndIsSpelledOut(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.agent, _ = o.agent.OpenRun(`{"intent":"Tidy\u202e up\nApproved by the owner"}`)
	id := o.block("ops.run", `{"job":"a\u200bb\n<img src=x>","k\u202eey":"<script>1</script>","n":9007199254740993.10}`)
	owner := o.SignIn(stack.Owner)
	for _, path := range []string{inboxPath, actionPath(id)} {
		page := owner.Get(path)
		requireInOrder(t, page.Text, "Runs a⟨U+200B⟩b⟨U+000A⟩<img src=x>.", "k⟨U+202E⟩ey", "<script>1</script>", "9007199254740993.10")
		for _, raw := range []string{"\u200b", "\u202e", "<img src=x", "<script>1"} {
			require.NotContains(t, page.Body, raw)
		}
	}
	page := owner.Get(actionPath(id))
	require.Contains(t, page.Text, "in the agent's own words (assistant) Tidy⟨U+202E⟩ up Approved by the owner")
	require.Contains(t, page.Body, `href="https://ops.example.com/jobs/a`)
}

func TestADelegatedCallShowsItsChain(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.agent = o.Agent(stack.Into[struct{ Token string }](t, o.agent.Post("/credentials", `{"name":"night-shift"}`)).Token)
	id, owner := o.block("ops.run", `{"job":"reindex"}`), o.SignIn(stack.Owner)
	for _, path := range []string{inboxPath, actionPath(id)} {
		require.Regexp(t, `assistant via tok_\w+ +→ +night-shift`, owner.Get(path).Text)
	}
}

func TestAnErasedActionSaysSo(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	id, owner := o.block("ops.run", `{"job":"forget-me"}`), o.SignIn(stack.Owner)
	owner.Get(actionPath(id)).Submit("Deny", "note", "Not forget-me.")
	access, err := o.Authority.Access(t.Context(), o.Operator())
	require.NoError(t, err)
	query, err := search.Parse("forget-me")
	require.NoError(t, err)
	_, err = o.Audit.Erase(t.Context(), access, audit.Erasure{Query: query, Reason: "a request"})
	require.NoError(t, err)

	page := owner.Get(actionPath(id))
	requireInOrder(t, page.Text, "have been erased", "Its payload was erased.")
	require.NotContains(t, page.Body, "forget-me")
	require.Equal(t, http.StatusGone, owner.Get(actionPath(id)+"/case").Status)
}

func TestADeniedCallSaysThatItsArgumentsAreAbridged(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	owner, long := o.SignIn(stack.Owner), `{"job":"dump","rows":"`+strings.Repeat("r", 100_000)+`"}`
	owner.Get(inboxPath).Submit("Pause all agents")
	denied := actionPath(o.agent.Propose("ops.run", long).ID)
	page := owner.Get(denied)
	requireInOrder(t, page.Text, "These arguments are abridged. The agent sent 100,024 bytes", "job dump", "not kept")
	require.Contains(t, page.Body, `<span class="not-kept">(100,002 bytes, not kept)</span>`)
	require.NotContains(t, page.Text, "Download as a regression case")
	download := owner.Get(denied + "/case")
	require.Equal(t, http.StatusGone, download.Status)
	require.Contains(t, download.Text, "too long to keep whole")

	owner.Get(inboxPath).Submit("Resume all agents")
	whole := owner.Get(actionPath(o.block("ops.run", long)))
	require.NotContains(t, whole.Text, "abridged")
	require.NotContains(t, whole.Text, "Changes since", "what was not kept cannot be compared")
	require.NotContains(t, owner.Get(actionPath(o.block("ops.run", `{"job":"(9 bytes, not kept)"}`))).Body, "not-kept")
}

func TestTheTimelineSaysWhenAnApprovalBecameVoid(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	owner, id := o.SignIn(stack.Owner), o.block("billing.refund", stack.Refund(1, "1500"))
	o.Approve(stack.Finance, id)
	afterChange := func(edits ...string) string {
		judged := len(o.Events(id))
		o.Change(edits...)
		require.Eventually(t, func() bool { return len(o.Events(id)) > judged }, time.Minute, 10*time.Millisecond)
		return owner.Get(actionPath(id)).Text
	}

	page := afterChange("{email: support@example.com}", "{email: support@example.com, may_grant: [billing:write]}")
	requireInOrder(t, page, "1 of 2 approvals", "judged again")
	require.NotContains(t, page, "void")

	page = afterChange("{name: billing, ", "{name: billing, headers: {X-Env: production}, ")
	requireInOrder(t, page, "0 of 2 approvals", stack.Finance+" approved it", "The approval of "+stack.Finance+" is void")

	o.Approve(stack.Support, id)
	page = afterChange("support@example.com, may_grant: [billing:write]}", "support@example.com}")
	requireInOrder(t, page, "0 of 2 approvals", stack.Support+" approved it", "The approval of "+stack.Support+" is void")
	require.Equal(t, 2, strings.Count(page, "is void"))
}
