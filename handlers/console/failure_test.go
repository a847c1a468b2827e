package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/audit/search"
	"countersign/internal/dev/testkit/stack"
)

func TestNoOrdinaryActEndsOnTheNameOfAStatus(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	id, owner, stranger := o.block("ops.run", `{"job":"reindex"}`), o.SignIn(stack.Owner), o.Visitor()
	inbox := owner.Get(inboxPath + "?mine=1")
	owner.Header.Set("Referer", inbox.URL.String())
	hint := inbox.Submit("Review selected")
	require.Equal(t, inbox.URL.String(), hint.URL.String())
	requireInOrder(t, hint.Text, "No call is selected.", "Runs reindex.")

	note := url.Values{"decision": {"deny"}, "note": {"Use staging."}}
	for says, page := range map[string]*stack.Page{
		"Tick the calls":                  owner.Post(inboxPath+"/review", note),
		"Runs reindex.":                   owner.Get(actionPath(id) + "/perform"),
		"There is no such page":           owner.Get(inboxPath + "/pause"),
		"not one of your sign-ins now":    owner.Post("/account/sign-ins/"+id+"/end", nil),
		"Nothing was queued":              owner.Post(inboxPath+"/notices/retry", nil),
		"The address is wrong":            owner.Get(inboxPath + "/grants?before=x"),
		"The workspace acme has no agent": owner.Post(inboxPath+"/pause", url.Values{"agent": {"gone"}}),
		"Only an owner can":               o.SignIn(stack.Finance).Post(inboxPath+"/pause", nil),
		"was not recorded Use staging.":   stranger.Post(actionPath(id), note),
		"larger than 64 KiB":              owner.Post(actionPath(id), url.Values{"note": {strings.Repeat("x", 70<<10)}}),
	} {
		require.Contains(t, page.Text, says)
		require.NotContains(t, page.Body, http.StatusText(page.Status)+"<", says)
		require.NotContains(t, page.Body, "<title>"+http.StatusText(page.Status), says)
	}
}

func TestAFieldAndTheServerCountTheSameCharacters(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	owner := o.SignIn(stack.Owner)
	// ofLength has characters of three and four bytes, and a line break as a browser sends it.
	ofLength := func(n int) string { return "証\r\n" + strings.Repeat("𠮷", n-2) }
	for button, id := range map[string]string{
		"It happened":     o.loseAnswer("lost"),
		"Deny":            o.block("ops.run", `{"job":"no"}`),
		"Approve and run": o.block("ops.run", `{"job":"yes"}`),
	} {
		page := owner.Get(actionPath(id))
		require.Contains(t, page.Body, fmt.Sprintf(`maxlength="%d"`, api.MaxNote))
		refused := page.Submit(button, "note", ofLength(api.MaxNote+1))
		requireInOrder(t, refused.Text, "is 4097 characters long, and the limit is 4096.", "𠮷𠮷𠮷")
		taken := refused.Submit(button, "note", ofLength(api.MaxNote), "reason", "This is the wrong target.")
		require.Equal(t, http.StatusOK, taken.Status, button)
		require.NotEqual(t, api.Blocked, o.Operation(id).State)
	}

	agent := owner.Get(inboxPath + "/agents/assistant")
	require.Contains(t, agent.Submit("Create token", "name", strings.Repeat("鍵", api.MaxName+1)).Text, "101 characters long")
	require.Contains(t, agent.Submit("Create token", "name", strings.Repeat("鍵", api.MaxName)).Text, "A new token")

	history := owner.Get(inboxPath + "/history")
	require.Contains(t, history.Body, fmt.Sprintf(`maxlength="%d"`, search.MaxQuery))
	require.Contains(t, history.Submit("Search", "q", strings.Repeat("鍵", search.MaxQuery+1)).Text, "2001 characters long")
	for _, longest := range []string{strings.Repeat("鍵", search.MaxQuery), strings.Repeat("ж", search.MaxQuery)} {
		found := history.Submit("Search", "q", longest)
		require.Equal(t, http.StatusOK, found.Status)
		require.NotContains(t, found.Text, "the limit is")
	}
}
