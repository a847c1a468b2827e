package console_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/browser"
	"countersign/internal/dev/testkit/stack"
)

// doubleClicker makes a double click whose second half comes before the first's answer or, on a quick link, after it.
type doubleClicker struct {
	inBrowser
	slow bool
}

// firstClickTime lies ahead, because a page takes a click from before it began to load as made at that moment. On a busy
// machine, that would be too late for a double click.
func firstClickTime() time.Time { return time.Now().Add(time.Minute) }

func (d doubleClicker) click(button, says string) {
	d.T.Helper()
	point, at := d.Locate(button), firstClickTime()
	d.SetAnimations(false) // so that a busy machine cannot make the second click late
	defer d.SetAnimations(true)
	if d.slow {
		d.SetLatency(200 * time.Millisecond)
		defer d.SetLatency(0)
		d.DoubleClick(button)
	} else {
		d.ClickAt(point, 1, at)
		d.WaitText(says)
		d.ClickAt(point, 2, at.Add(200*time.Millisecond))
		d.Settle()
	}
	d.WaitText(says)
}

func (d doubleClicker) acts(path, button, says string, acts ...string) {
	d.T.Helper()
	before := len(d.office.acts())
	d.open(path)
	d.click(button, says)
	require.Equal(d.T, acts, d.office.acts()[before:], button)
}

func TestADoubleClickIsOneAct(t *testing.T) {
	t.Parallel()
	page := browser.New(t)
	for _, way := range []struct{ script, slow bool }{{true, false}, {true, true}, {false, false}, {false, true}} {
		t.Logf("%+v", way)
		page.SetScript(way.script)
		d := doubleClicker{inBrowser{startOffice(t), page}, way.slow}
		d.Goto(d.SignInLink(stack.Owner))
		d.click("Sign in", "Nothing is waiting")

		held, agents := actionPath(d.block("ops.run", `{"job":"held"}`)), inboxPath+"/agents"
		d.acts(inboxPath, "Pause all agents", "All agents are paused.", "paused")
		d.acts(held, "Approve and run", "Your approval is recorded.", "approved")
		d.acts(held, "Revoke", "The approval is revoked.", "revoked")
		d.acts(held, "Deny", "You denied it.", "denied")
		d.acts(held, "Reopen", "Reopened.", "reopened")
		d.acts(agents, "Resume all agents", "Resumed.", "resumed")
		d.acts(agents, "Pause reader", "Paused, on every node.", "paused")
		usual := actionPath(d.block("ops.run", `{"job":"usual"}`))
		d.open(usual) // where the call is read
		d.acts(usual+"/grant#terms", "Approve and create the grant", "The standing grant is in force.", "approved", "grant_created")

		d.acts(agents+"/assistant", "Create token", "Copy it now.", "token_created")
		token := tokenText.FindString(d.Text())
		d.Reload()
		require.Equal(t, 2, rowsIn(d.Stack, "credentials"), "the agent's own, and this one")
		require.Equal(t, http.StatusOK, d.Agent(token).Get("/operations?state=open").Status)
		d.acts(agents+"/assistant", "Revoke", "The token is revoked", "token_revoked")

		page.Goto("about:blank")
		d.Stop()
	}
}

func TestASecondClickPressesNothingThatTheFirstBroughtUp(t *testing.T) {
	t.Parallel()
	b := inBrowser{startOffice(t), browser.New(t)}
	b.signIn(b.Stack)
	b.SetViewport(1280, 1300) // so that Approve is on the first screen, with script or without
	action := actionPath(b.block("ops.run", `{"job":"reindex"}`))
	var approve browser.Point

	// A touch screen counts no clicks across pages, so there the second has only its time and place to be known by.
	for _, way := range []struct {
		script bool
		count  int
		stray  float64
	}{{true, 2, 0}, {true, 1, 0}, {true, 1, 25}, {false, 1, 0}} {
		b.SetScript(way.script)
		b.open(action)
		b.Eval(`{ const box = document.querySelector("[value=approve]").getBoundingClientRect(); [box.x + 20, box.y + box.height / 2] }`,
			&approve)
		b.SetAnimations(false)
		b.open(inboxPath)
		b.Eval(fmt.Sprintf(`{ const item = document.querySelector(".item"); // goes where Approve will be
			item.style.top = %f - 20 - item.getBoundingClientRect().y + "px" }`, approve[1]), nil)
		at := firstClickTime()
		b.ClickAt(approve, 1, at)
		b.WaitText("Your decision")
		b.Settle()
		b.ClickAt(browser.Point{approve[0] + way.stray, approve[1]}, way.count, at.Add(200*time.Millisecond))
		b.Settle()
		b.await(`!document.querySelector("[aria-busy]")`)
		require.Empty(t, b.acts(), "%+v", way)
	}

	b.SetAnimations(true)
	b.Locate("Approve and run")
	b.Eval(`scrollTo(0, 0)`, nil)
	b.ClickAt(approve, 1, time.Now())
	b.WaitText("Your approval is recorded.")
}

func TestNoButtonTakesThePlaceOfItsOpposite(t *testing.T) {
	t.Parallel()
	b := inBrowser{startOffice(t), browser.New(t)}
	b.signIn(b.Stack)
	b.SetScript(false)
	quorum, agents := actionPath(b.block("billing.refund", stack.Refund(1, "1500"))), inboxPath+"/agents"
	for _, width := range []int{1280, 360} {
		b.SetViewport(width, 600)
		mistaken := actionPath(b.block("ops.run", fmt.Sprintf(`{"job":"%d"}`, width)))
		for _, step := range [][2]string{
			{quorum, "Approve and run"}, {quorum, "Revoke"}, {inboxPath, "Pause all agents"}, {agents, "Resume all agents"},
			{agents, "Pause assistant"}, {agents, "Resume assistant"}, {mistaken, "Deny"}, {mistaken, "Reopen"},
		} {
			b.open(step[0])
			point := b.Locate(step[1])
			b.Click(step[1])
			var under []string
			b.Eval(fmt.Sprintf(`[...document.querySelectorAll("main [method=post] button")].filter((button) => {
				const box = button.getBoundingClientRect(), pinned = button.closest(".action-bar");
				return box.left <= %[1]f && %[1]f <= box.right && (pinned || box.top <= %[2]f && %[2]f <= box.bottom);
			}).map((button) => button.innerText)`, point[0], point[1]), &under)
			require.Empty(t, under, "after %s, %d pixels wide", step[1], width)
		}
	}
}
