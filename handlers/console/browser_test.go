package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/browser"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/stack"
)

// inBrowser is one flow, on a workspace of its own, in a browser that the owner has signed in to.
type inBrowser struct {
	*office
	*browser.Page
}

func (b inBrowser) open(path string) { b.Goto(b.office.URL + path) }

func (b inBrowser) signIn(on *stack.Stack) {
	b.Goto(on.SignInLink(stack.Owner))
	b.Click("Sign in")
}

// await waits until a JavaScript expression is true.
func (b inBrowser) await(expression string) {
	b.T.Helper()
	var met bool
	b.Eval(fmt.Sprintf(`(async () => {
		for (let tries = 0; tries < 1000 && !(%[1]s); tries++) await new Promise((wake) => setTimeout(wake, 20));
		return Boolean(%[1]s);
	})()`, expression), &met)
	require.True(b.T, met, "%s\n%s", expression, b.Text())
}

func (b inBrowser) focused() (name string) {
	b.Eval(`document.activeElement.innerText || document.activeElement.name || ""`, &name)
	return name
}

func (b inBrowser) tabTo(name string) {
	b.T.Helper()
	for presses := 0; b.focused() != name; presses++ {
		require.Less(b.T, presses, 60, "Tab never reaches %q", name)
		b.Press(browser.Tab)
	}
}

func TestInChromium(t *testing.T) {
	runFlows(t, billingStory, withScriptOff, byKeyboardAlone, withShortcuts, liveInbox, failedDecision, longArguments)
}

// runFlows has the flows take turns, since they share one browser.
func runFlows(t *testing.T, flows ...func(*testing.T, inBrowser)) {
	t.Parallel()
	page := browser.New(t)
	for _, flow := range flows {
		page.SetScript(true)
		page.SetViewport(1280, 800)
		b := inBrowser{startOffice(t), page}
		b.signIn(b.Stack)
		flow(t, b)
		page.Goto("about:blank")
		b.Stop()
	}
	require.Empty(t, page.CSPViolations())
	for _, message := range page.ConsoleErrors() {
		require.Regexp(t, "Failed to load resource|Failed to fetch", message, "only the failures that a flow caused")
	}
}

func billingStory(t *testing.T, b inBrowser) {
	b.agent, _ = b.agent.OpenRun(`{"intent":"Export the last three invoices, then cancel the plan today."}`)
	require.Equal(t, http.StatusOK, b.agent.Propose("billing.export_invoices", stack.ExportArguments).Status)
	id := b.block("billing.cancel_plan", stack.CancelArguments)
	b.WaitText("lacks billing:write")
	require.Empty(t, b.Tools.Received("cancel_plan"))

	b.Click("Ends the plan of ws_284")
	b.WaitText("capability present; authority missing")
	b.Click("Approve and run")
	polled := b.agent.Get("/operations/" + id + "?wait=30")
	require.Contains(t, string(polled.Result), "cancelled")
	b.WaitText("It happened, as the tool answered and a read-back agreed.")
	require.Len(t, b.Tools.Received("cancel_plan"), 1)
}

func withScriptOff(t *testing.T, b inBrowser) {
	yes, no := b.block("ops.run", `{"job":"yes"}`), b.block("ops.run", `{"job":"no"}`)
	b.SetScript(false)
	b.open(inboxPath)
	require.NotContains(t, b.Text(), "Shortcuts")
	b.Click("Runs yes.")
	b.Click("Approve and run")
	b.agent.Await(yes, api.Confirmed)

	b.Click("Next call to decide")
	b.Click("Wrong target")
	b.Fill("Note", "Use staging.")
	b.Click("Deny")
	require.Contains(t, b.agent.Await(no, api.Denied).Reasons[0], "This is the wrong target. Use staging.")
	require.Len(t, b.ops.Received("run"), 1)
}

func byKeyboardAlone(t *testing.T, b inBrowser) {
	yes, no := b.block("ops.run", `{"job":"yes"}`), b.block("ops.run", `{"job":"no"}`)
	b.open(inboxPath)
	b.tabTo("Runs yes.")
	b.Press(browser.Enter)
	b.tabTo("reason")
	b.Press(browser.Enter)
	b.tabTo("Approve and run")
	require.Equal(t, api.Blocked, b.Operation(yes).State, "Enter in a field decides nothing")
	b.Press(browser.Enter)
	b.WaitText("It happened")

	b.open(actionPath(no))
	b.tabTo("Deny")
	b.Press(browser.Enter)
	b.WaitText("You denied it.")
	require.Len(t, b.ops.Received("run"), 1)
}

func withShortcuts(t *testing.T, b inBrowser) {
	b.block("ops.run", `{"job":"one"}`)
	two, three := b.block("ops.run", `{"job":"two"}`), b.block("ops.run", `{"job":"three"}`)
	b.open(inboxPath)
	b.Press("j", "j", browser.Enter, "a")
	require.Equal(t, "To approve: Tab, then Enter", b.focused())
	b.Press(browser.Tab)
	require.Equal(t, "Approve and run", b.focused())
	require.Equal(t, api.Blocked, b.Operation(two).State, "so far the keys only focus")
	b.Press(browser.Enter)
	b.WaitText("It happened")

	b.open(inboxPath)
	b.Press("j", "j", "x", "r")
	b.Click("Deny 1 call")
	b.agent.Await(three, api.Denied)

	b.Press("?")
	b.Click("Use shortcuts")
	b.open(inboxPath)
	b.Press("j")
	require.NotEqual(t, "Runs one.", b.focused())
}

func liveInbox(t *testing.T, b inBrowser) {
	pointAt := func(selector string) {
		b.Eval(fmt.Sprintf(`{ const box = document.querySelector(%q).getBoundingClientRect();
			document.dispatchEvent(new PointerEvent("pointermove", {clientX: box.x + 50, clientY: box.y + 10})) }`, selector), nil)
	}
	b.agent = b.Another().Agent(b.agent.Token)
	b.open(inboxPath)
	pointAt("header")
	first := b.block("ops.run", `{"job":"first"}`)
	b.block("ops.run", `{"job":"second"}`)
	b.WaitText("Runs second.")
	b.await(`document.title.startsWith("(2) Inbox")`)

	b.Click("Select ops.run second")
	const position = `document.querySelector(".item:has(:checked)").getBoundingClientRect().y`
	var before, after float64
	b.Eval(position, &before)
	b.agent.Post("/operations/"+first+"/cancel", "")
	third := b.block("ops.run", `{"job":"third"}`)
	b.WaitText("Runs third.")
	b.await(`document.querySelector(".item.gone")`)
	b.Eval(position, &after)
	require.Equal(t, before, after, "nothing moves under the pointer")

	pointAt("header")
	b.await(`!document.body.innerText.includes("Runs first.")`)
	b.await(`document.querySelector(".item:has(:checked)")?.innerText.includes("Runs second.")`)

	b.Click("Runs third.")
	b.agent.Post("/operations/"+third+"/cancel", "")
	b.WaitText("Nothing was sent.")

	release := b.ops.Hold("run")
	slow := b.block("ops.run", `{"job":"slow"}`)
	b.Approve(stack.Owner, slow)
	b.agent.Await(slow, api.Sent)
	b.open(actionPath(slow))
	release()
	b.WaitText("It happened")
}

func failedDecision(t *testing.T, b inBrowser) {
	id := b.block("ops.run", `{"job":"reindex"}`)
	database := dbtest.NewProxy(t, b.DatabaseURL)
	other := stack.On(t, database.URL)
	b.Goto(other.URL + actionPath(id))
	b.Fill("Note", "Looks right.")
	database.Cut()
	b.Click("Approve and run")
	b.WaitText("cannot record the request just now")
	database.Restore()
	other.Stop()
	b.Click("Approve and run")
	b.WaitText("No answer came")
	b.await(`document.querySelector("h1").innerText === "Runs reindex." && document.querySelector("textarea").value === "Looks right."`)
	require.Empty(t, b.ops.Received("run"))

	b.open(actionPath(id))
	b.Eval(`document.querySelector("textarea").value = "é".repeat(5000)`, nil)
	b.Click("Approve and run")
	b.WaitText("The note is 5000 characters long")
	b.Fill("Note", "Shorter.")
	b.Click("Approve and run")
	b.WaitText("It happened")
}

func longArguments(t *testing.T, b inBrowser) {
	id := b.block("ops.run",
		fmt.Sprintf(`{"job":"tidy","command":"%s;DROP-ALL","padded":"ls%sDROP-ALL"}`, strings.Repeat("x", 600), strings.Repeat(" ", 600)))
	b.SetViewport(360, 740)
	for _, path := range []string{inboxPath, actionPath(id)} {
		b.open(path)
		var visible int
		b.Eval(`[...document.querySelectorAll(".text")].filter((text) => text.textContent.endsWith("DROP-ALL")).filter((text) => {
			const [end, last] = [new Range(), text.lastChild.lastChild ?? text.lastChild];
			end.setStart(last, last.length - 1);
			end.setEnd(last, last.length);
			scrollBy(0, end.getBoundingClientRect().y - 200);
			const box = end.getBoundingClientRect();
			return box.width > 0 && document.elementsFromPoint(box.x + 1, box.y + 1).includes(text);
		}).length`, &visible)
		require.Equal(t, 2, visible, path)
	}
}
