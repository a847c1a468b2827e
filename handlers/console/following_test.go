package console_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/browser"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/operations"
)

const approvalDisabled = `document.querySelector("[value=approve], [value=grant]").disabled`

func TestOpenPagesFollowInChromium(t *testing.T) {
	runFlows(t, pausesFollow, aChangedCallDisablesApprove, outcomesFollow, reviewByKeyboard, focusOutlivesItsRow, fieldsCountCharacters)
}

func (o *office) deny(id string) {
	_, err := o.Operations.Deny(o.T.Context(), o.Member(stack.Finance), operations.Review{OperationID: id})
	require.NoError(o.T, err)
}

func pausesFollow(t *testing.T, b inBrowser) {
	id := b.block("ops.run", `{"job":"reindex"}`)
	b.setPaused("reader", true)
	for _, path := range []string{actionPath(id), reviewPath(id), actionPath(id) + "/grant", inboxPath + "/grants"} {
		b.open(path)
		b.setPaused("assistant", true)
		b.WaitText("The agent assistant is paused.")
		require.Equal(t, !strings.Contains(path, id), strings.Contains(b.Text(), "The agent reader is paused."), path)
		require.Empty(t, b.Axe(), path)
		b.setPaused("assistant", false)
		b.await(`!document.body.innerText.includes("assistant is paused")`)
	}
	b.open(reviewPath(id))
	b.setPaused("", true)
	b.WaitText("All agents are paused. Approved calls are held until Resume.")
	b.Click("Resume all agents")
	b.Click("Approve and run")
	b.WaitText("Of 1 call, 1 happened.")
}

func aChangedCallDisablesApprove(t *testing.T, b inBrowser) {
	var run string
	b.agent, run = b.agent.OpenRun(`{"intent":"Intent 0"}`)
	id := b.block("ops.run", `{"job":"reindex"}`)
	for i, path := range []string{actionPath(id) + "/grant", reviewPath(id), actionPath(id)} {
		b.open(path)
		if i > 0 {
			b.Fill("Note", "Looks right.")
		}
		intent := "Changed for " + path
		b.agent.Post("/runs/"+run+"/intent", `{"intent":"`+intent+`"}`)
		b.await(approvalDisabled)
		b.WaitText("has changed.")
		require.NotContains(t, b.Text(), intent, "the changed call is not swapped in")
		b.Click("Reload")
		b.WaitText(intent)
		b.await("!" + approvalDisabled)
		if i > 0 {
			b.await(`document.querySelector("textarea").value === "Looks right."`)
		}
	}
	require.Empty(t, b.ops.Received("run"))
}

func outcomesFollow(t *testing.T, b inBrowser) {
	denied, two := b.block("ops.run", `{"job":"denied"}`), b.block("billing.refund", stack.Refund(1, "1500"))
	b.open(actionPath(denied))
	b.Fill("Note", "I think")
	b.deny(denied)
	b.WaitText("Denied by " + stack.Finance)
	b.WaitText("Your note, which was not recorded")
	b.Type(" in")
	b.await(`document.querySelector("textarea").value === "I think in"`)

	b.open(actionPath(two))
	b.Approve(stack.Finance, two)
	b.WaitText("1 of 2 approvals")
	b.await("!" + approvalDisabled)

	other := b.block("billing.refund", stack.Refund(2, "1200"))
	b.open(reviewPath(other))
	b.Click("Approve and run")
	b.WaitText("Of 1 call, 1 still waits for a person.")
	require.Empty(t, b.Axe())
	b.deny(other)
	b.WaitText("It was not sent: denied by " + stack.Finance)
}

func reviewByKeyboard(t *testing.T, b inBrowser) {
	one, two := b.block("ops.run", `{"job":"one"}`), b.block("ops.run", `{"job":"two"}`)
	b.open(inboxPath)
	b.Press("r")
	b.WaitText("No call is selected.")
	for _, text := range []string{"a \r", "ja a\r ", "d\r", "aand then\r \r", "jjda ok\r"} {
		b.open(reviewPath(one, two))
		b.Type(text)
	}
	require.Equal(t, []api.State{api.Blocked, api.Blocked}, []api.State{b.Operation(one).State, b.Operation(two).State})

	b.open(reviewPath(one, two))
	b.Press("j", "j")
	require.Contains(t, b.focused(), "Runs two.")
	b.Press("k")
	require.Contains(t, b.focused(), "Runs one.")
	for presses := 0; !strings.HasPrefix(b.focused(), "To approve"); presses++ {
		require.Less(t, presses, 5, "a leads through what is unread, and then to the button")
		b.Press("a")
	}
	b.Press(browser.Tab)
	require.Equal(t, "Approve and run 2 calls", b.focused())
	b.Press(browser.Enter)
	b.WaitText("Of 2 calls, 2 happened.")
	require.Len(t, b.ops.Received("run"), 2)
	b.Press("i")
	b.WaitText("Nothing is waiting")
}

func focusOutlivesItsRow(t *testing.T, b inBrowser) {
	var ids []string
	for _, job := range []string{"one", "two", "three", "four"} {
		ids = append(ids, b.block("ops.run", `{"job":"`+job+`"}`))
	}
	pointAt := func(selector string) {
		b.Eval(`{ const box = document.querySelector("`+selector+`").getBoundingClientRect();
			document.dispatchEvent(new PointerEvent("pointermove", {clientX: box.x + 50, clientY: box.y + 10})) }`, nil)
	}
	b.open(inboxPath)
	pointAt("header")
	b.Press("j", "j")
	b.deny(ids[1])
	b.await(`!document.body.innerText.includes("Runs two.") && document.activeElement.innerText === "Runs three."`)
	pointAt(".item")
	b.deny(ids[2])
	b.await(`document.querySelector(".item.gone") && document.activeElement.innerText === "Runs four."`)
	pointAt("header")
	b.deny(ids[3])
	b.await(`document.activeElement.innerText === "Runs one."`)
	b.deny(ids[0])
	b.await(`document.activeElement.id === "main"`)
	require.Empty(t, b.ops.Received("run"))
}

func fieldsCountCharacters(t *testing.T, b inBrowser) {
	for _, character := range []string{"鍵", "🔑"} {
		b.open(inboxPath + "/agents/assistant")
		b.Fill("Name", strings.Repeat(character, api.MaxName+20))
		b.Type("x")
		var taken string
		b.Eval(`document.querySelector("[name=name]").value`, &taken)
		require.Equal(t, strings.Repeat(character, api.MaxName), taken)
		b.Click("Create token")
		b.WaitText("A new token")
	}
}
