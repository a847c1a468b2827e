package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/browser"
)

func TestApproveFollowsTheCall(t *testing.T) {
	t.Parallel()
	b := inBrowser{startOffice(t), browser.New(t)}
	b.signIn(b.Stack)
	b.SetViewport(390, 844)
	for _, flow := range []func(*testing.T, inBrowser){
		firstScreen, readingOn, jumpsReadNothing, focusPastTheCall, readingSeveral, readingPastAnOpenFold, grantingUnread,
		theBarKeepsToOneRow, denyingOnAPhone, readingWithoutScript,
	} {
		flow(t, b)
	}
	require.Empty(t, b.ConsoleErrors())
}

// blockLong proposes a call that takes several screens.
func (o *office) blockLong(job string) string {
	var lines []string
	for i := range 150 {
		lines = append(lines, fmt.Sprintf("Paragraph %d of the report.", i))
	}
	return o.block("ops.run", fmt.Sprintf(`{"job":%q,"report":%q}`, job, strings.Join(lines, "\n")))
}

// offersApprove answers once the page has been drawn again.
func (b inBrowser) offersApprove() (offered bool) {
	b.Eval(`new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() =>
		done(document.querySelector(".approval button").checkVisibility({visibilityProperty: true})))))`, &offered)
	return offered
}

// readOn presses the bar's button until nothing is unread, and counts the presses.
func (b inBrowser) readOn() (presses int) {
	for ; !b.offersApprove(); presses++ {
		require.Less(b.T, presses, 30)
		b.Eval(`document.querySelector(".read-on").click()`, nil)
	}
	return presses
}

func firstScreen(t *testing.T, b inBrowser) {
	agent := b.agent
	b.agent, _ = agent.OpenRun(fmt.Sprintf(`{"intent":"Tidy the queue. %s"}`, strings.Repeat("Take care. ", 200)))
	b.open(actionPath(b.blockLong(strings.Repeat("tidy ", 60))))
	b.agent = agent
	var screen struct {
		Navigation, Heading, Summary int
		Call, Bar                    float64
	}
	b.Eval(`{ const box = (selector) => document.querySelector(selector).getBoundingClientRect();
		const lines = (selector) => Math.floor(box(selector).height / parseFloat(getComputedStyle(document.querySelector(selector)).lineHeight) + .1);
		({Navigation: Math.floor(box("header").height / 40), Heading: lines("h1"), Summary: lines(".call-summary"),
			Call: box("[data-call]").top, Bar: box(".action-bar").top}) }`, &screen)
	require.Equal(t, []int{1, 3}, []int{screen.Navigation, screen.Heading})
	require.LessOrEqual(t, screen.Summary, 2)
	require.Less(t, screen.Call, screen.Bar-300, "however much the agent writes, the call starts on the first screen")
	requireInOrder(t, b.Text(), "Runs tidy", "ops.run", "lacks billing:write", "you and finance@example.com can grant",
		"in the agent's own words", "Tidy the queue.", "Paragraph 0")
	require.Empty(t, b.Axe())

	b.Click("Show the whole heading")
	b.await(`document.querySelector("h1").clientHeight > 100`)
}

func readingOn(t *testing.T, b inBrowser) {
	id := b.blockLong("read")
	b.open(actionPath(id))
	require.False(t, b.offersApprove())
	require.Regexp(t, `↓ \d screens unread`, b.Text())
	readOn := b.Locate("unread")
	require.GreaterOrEqual(t, b.readOn(), 3)

	var pressed bool
	b.Eval(fmt.Sprintf(`Boolean(document.elementFromPoint(%v, %v).closest("button"))`, readOn[0], readOn[1]), &pressed)
	require.False(t, pressed, "one tap too many finds no button")
	b.Click("Approve and run")
	b.agent.Await(id, api.Confirmed)
}

func jumpsReadNothing(t *testing.T, b inBrowser) {
	b.open(actionPath(b.blockLong("jump")))
	b.Eval(`scrollTo(0, document.body.scrollHeight)`, nil)
	require.False(t, b.offersApprove(), "the end of the page")
	require.Regexp(t, `↑ \d screens unread`, b.Text())
	b.Press("d")
	require.False(t, b.offersApprove(), "a shortcut")
	b.Click("Wrong target")
	require.False(t, b.offersApprove(), "a click")
	b.Press(browser.Tab)
	require.False(t, b.offersApprove(), "a Tab that starts below the call")
	b.Press("a")
	require.False(t, b.offersApprove(), "the shortcut to Approve reads on by one screen")
	require.Positive(t, b.readOn())

	b.Reload()
	require.True(t, b.offersApprove(), "what was read stays read")

	b.open(actionPath(b.blockLong("end")))
	b.Press(browser.End)
	b.await(`document.querySelector(".read-on").innerText.startsWith("↑")`)
	require.Regexp(t, `↑ \d screens unread`, b.Text(), "however the browser draws the leap")
}

func readingPastAnOpenFold(t *testing.T, b inBrowser) {
	unchanged := strings.Repeat("same\n", 100)
	b.open(actionPath(b.block("ops.run", fmt.Sprintf(`{"job":"fold","old_string":%q,"new_string":%q}`,
		"a\n"+unchanged+"b\n", "c\n"+unchanged+strings.Repeat("added\n", 100)))))
	b.Click("unchanged lines")
	require.Less(t, b.readOn(), 6)
}

func grantingUnread(t *testing.T, b inBrowser) {
	id := b.blockLong("grant")
	b.open(actionPath(id))
	b.Click("Allow more like it")
	b.Press(browser.Tab)
	require.False(t, b.offersApprove())
	b.readOn()
	b.Click("Approve and create the grant")
	b.agent.Await(id, api.Confirmed)

	b.open(actionPath(b.block("ops.run", `{"job":"short"}`)) + "/grant")
	require.False(t, b.offersApprove(), "the call is on screen, but the terms are not")
	require.Positive(t, b.readOn())
}

func theBarKeepsToOneRow(t *testing.T, b inBrowser) {
	b.SetViewport(320, 640)
	defer b.SetViewport(390, 844)
	for _, path := range []string{actionPath(b.blockLong("narrow")), inboxPath + "/review?id=" + b.blockLong("narrow review")} {
		b.open(path)
		for range 2 {
			var height int
			b.Eval(`document.querySelector(".action-bar").offsetHeight`, &height)
			require.Less(t, height, 64, path)
			b.readOn()
		}
	}
}

func focusPastTheCall(t *testing.T, b inBrowser) {
	id := b.blockLong("tab")
	b.open(actionPath(id))
	b.tabTo("Approve and run")
	b.Press(browser.Enter)
	b.agent.Await(id, api.Confirmed)
}

func readingSeveral(t *testing.T, b inBrowser) {
	first, second := b.blockLong("first"), b.blockLong("second")
	b.open(inboxPath + "/review?id=" + first + "&id=" + second)
	require.GreaterOrEqual(t, b.readOn(), 7)
	b.Click("Approve and run 2 calls")
	b.agent.Await(second, api.Confirmed)
}

func denyingOnAPhone(t *testing.T, b inBrowser) {
	id := b.blockLong("deny")
	for _, size := range [][2]int{{844, 390}, {390, 844}} {
		b.SetViewport(size[0], size[1])
		b.open(actionPath(id))
		b.Click("Deny")
		b.WaitText("Nothing is denied yet.")
	}
	b.await(`document.querySelector("#reasons").getBoundingClientRect().top > 0 &&
		document.querySelector("textarea").getBoundingClientRect().bottom <= document.querySelector(".action-bar").getBoundingClientRect().top`)
	require.Equal(t, api.Blocked, b.Operation(id).State)
	require.False(t, b.offersApprove())
	b.Click("Too broad")
	b.Click("Deny")
	require.Contains(t, b.agent.Await(id, api.Denied).Reasons[0], "This is too broad")
}

func readingWithoutScript(t *testing.T, b inBrowser) {
	id := b.blockLong("plain")
	b.SetScript(false)
	b.open(actionPath(id))
	var afterTheCall bool
	b.Eval(`document.querySelector("[value=approve]").getBoundingClientRect().top >
		document.querySelector("[data-call]").getBoundingClientRect().bottom`, &afterTheCall)
	require.True(t, afterTheCall)
	b.Click("Approve and run")
	b.agent.Await(id, api.Confirmed)
}
