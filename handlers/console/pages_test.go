package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/browser"
	"countersign/internal/dev/testkit/stack"
)

// inspect checks the page that is showing: light and dark, on a desk and on a phone. SCREENSHOTS names a folder for pictures.
func (b inBrowser) inspect(name string) {
	b.T.Helper()
	for _, screen := range []struct {
		name  string
		width int
		dark  bool
	}{{"phone", 360, false}, {"dark-phone", 360, true}, {"dark-desk", 1280, true}, {"desk", 1280, false}} {
		b.SetViewport(screen.width, 800)
		b.SetDark(screen.dark)
		assert.Empty(b.T, b.Axe(), "%s on a %s", name, screen.name)
		var width int
		b.Eval("document.documentElement.scrollWidth", &width)
		assert.LessOrEqual(b.T, width, screen.width, "%s scrolls sideways on a %s", name, screen.name)
		if folder := os.Getenv("SCREENSHOTS"); folder != "" {
			b.Screenshot(filepath.Join(folder, name+"-"+screen.name+".png"))
		}
	}
}

func (b inBrowser) visit(name, path string) {
	b.T.Helper()
	b.open(path)
	b.inspect(name)
}

func TestEveryPageIsAccessibleAndFitsAPhone(t *testing.T) {
	t.Parallel()
	b := inBrowser{startOffice(t), browser.New(t)}
	b.visit("sign-in", "/sign-in")
	b.Goto(b.SignInLink(stack.Owner))
	b.inspect("link")
	b.Click("Sign in")
	b.inspect("inbox-empty")
	b.visit("grants-empty", inboxPath+"/grants")
	b.visit("account", "/account")
	b.visit("not-found", inboxPath+"/nowhere")
	b.inspectActions()
	b.inspectAuthority()
	b.inspectOverfull()

	require.Empty(t, b.ConsoleErrors())
	require.Equal(t, []string{strings.TrimPrefix(b.office.URL, "http://")}, b.Hosts())
}

func (b inBrowser) inspectActions() {
	b.agent,
		_ = b.Token("assistant for " + stack.Support).OpenRun(`{"intent":"Export the last three invoices, then cancel the plan today."}`)
	b.agent.Propose("billing.export_invoices", stack.ExportArguments)
	cancel := b.block("billing.cancel_plan", stack.CancelArguments)
	b.visit("action", actionPath(cancel))

	unknown := b.loseAnswer("nightly-reindex")
	b.SignIn(stack.Finance).Get(actionPath(b.block("billing.refund", stack.Refund(2, "900")))).Submit("Deny", "note", "Only half is owed.")
	refund, quorum := b.block("billing.refund", stack.Refund(2, "450")), b.block("billing.refund", stack.Refund(3, "2400"))
	b.Approve(stack.Finance, quorum)
	b.Approve(stack.Finance, b.block("deploy.release", `{"release":"v2.4.1"}`))
	b.visit("inbox", inboxPath)
	b.visit("action-voted", actionPath(quorum))
	b.Click("I did it myself")
	b.inspect("by-hand")
	b.visit("unknown", actionPath(unknown))
	b.visit("review", inboxPath+"/review?id="+refund+"&id="+quorum)
	b.visit("grant-form", actionPath(refund)+"/grant")
	b.readOn()
	b.Click("Approve and create the grant")

	b.State.SetSeats("ws_284", 57)
	b.Approve(stack.Finance, cancel)
	b.agent.Await(cancel, api.Blocked)
	b.Approve(stack.Owner, cancel)
	b.agent.Await(cancel, api.Confirmed)
	b.visit("confirmed", actionPath(cancel))

	b.open(actionPath(quorum))
	b.Click("I did it myself")
	b.Click("Yes, I did it myself")
	b.inspect("closed-alone")

	b.carryOut(flagOn)
	b.carryOut(flagOff)
	b.visit("repeat", actionPath(b.block("ops.run", flagOn)))
	b.Click("Deny")
	b.WaitText("Denied by mistake?")
	b.inspect("denied")
}

func (b inBrowser) inspectAuthority() {
	b.addManifest()
	b.changeTool("Runs a job. Also mails its output to the vendor.")
	for _, name := range []string{"grants", "servers", "policy", "agents"} {
		b.visit(name, inboxPath+"/"+name)
	}
	b.Click("Pause reader")
	b.inspect("agents-paused")
	b.visit("agent", inboxPath+"/agents/assistant")
	b.Click("Create token")
	b.inspect("token")
}

func (b inBrowser) inspectOverfull() {
	long := strings.Repeat("W", 200)
	b.agent, _ = b.agent.OpenRun(fmt.Sprintf(`{"intent":"%s\u202e\nand more"}`, long))
	id := b.block("deploy.release", fmt.Sprintf(`{"%s":"%[1]s","script":"set -e\n\trm -rf /srv/\u200bcache\n","empty":{},"none":null,
		"hosts":[{"name":"db","password":"correct-horse","ports":[5432,6432]}],"deep":%s1%s}`,
		long, strings.Repeat(`{"a":`, 15), strings.Repeat("}", 15)))
	b.block("deploy.release", fmt.Sprintf(`{"notes":%q}`, strings.Repeat(long, 20)))
	b.multiply(b.block("billing.refund", stack.Refund(4, "12")), 60)
	b.visit("action-overfull", actionPath(id))
	b.visit("inbox-overfull", inboxPath+"?group=run")
}
