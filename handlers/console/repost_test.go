package console_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/mailbox"
	"countersign/internal/dev/testkit/stack"
)

var tokenText = regexp.MustCompile(`cs_\w+`)

func rowsIn(s *stack.Stack, from string) (rows int) {
	s.T.Helper()
	require.NoError(s.T, s.DB.Gorm.Raw("SELECT count(*) FROM "+from).Scan(&rows).Error)
	return rows
}

// forgetAnswers is the passing of more time than any double click takes.
func forgetAnswers(s *stack.Stack) {
	s.T.Helper()
	require.NoError(s.T, s.DB.Gorm.Exec("UPDATE form_posts SET expires_at = now()").Error)
}

// deafJar sends its cookies and takes no new ones, as a browser does with an answer that it has hung up on.
type deafJar struct{ http.CookieJar }

func (deafJar) SetCookies(*url.URL, []*http.Cookie) {}

func TestALinkPostedTwiceSignsInItsOwnBrowserAndNoOther(t *testing.T) {
	t.Parallel()
	s := stack.StartBilling(t)
	link, person, other := s.SignInLink(stack.Owner), s.Visitor(), s.Visitor()
	page, othersPage, jar := person.Get(link), other.Get(link), person.Client.Jar

	person.Client.Jar = deafJar{jar}
	require.Equal(t, "/sign-in", page.Submit("Sign in").URL.Path, "the first answer is lost")
	require.Equal(t, http.StatusGone, othersPage.Submit("Sign in").Status)
	require.Equal(t, http.StatusGone, s.Visitor().Post(link, nil).Status)
	person.Client.Jar = jar
	require.Equal(t, inboxPath, person.Post(strings.Replace(link, s.URL, s.Another().URL, 1), nil).URL.Path, "on any node")
	require.Equal(t, 1, rowsIn(s.Stack, "sign_ins"))
	require.Equal(t, 1, rowsIn(s.Stack, "events WHERE kind = 'signed_in'"))

	forgetAnswers(s.Stack)
	require.Equal(t, http.StatusGone, page.Submit("Sign in").Status)
}

func TestTheTokenFormMakesOneTokenHoweverOftenItIsPosted(t *testing.T) {
	t.Parallel()
	s := stack.StartBilling(t)
	owner, path := s.SignIn(stack.Owner), inboxPath+"/agents/assistant"
	form := owner.Get(path)
	shown := make([]string, 6)
	var posts sync.WaitGroup
	for i := range shown {
		posts.Go(func() { shown[i] = tokenText.FindString(form.Submit("Create token").Text) })
	}
	posts.Wait()
	for _, token := range shown {
		require.Equal(t, shown[0], token)
	}
	require.Equal(t, http.StatusOK, s.Agent(shown[0]).Get("/operations?state=open").Status)
	require.Zero(t, rowsIn(s.Stack, "form_posts WHERE position('Status' IN answer) > 0"), "the answer is not stored in clear")

	forgetAnswers(s.Stack)
	reloaded := form.Submit("Create token")
	require.Equal(t, http.StatusConflict, reloaded.Status)
	require.Contains(t, reloaded.Text, "already made the token tok_")
	require.NotContains(t, reloaded.Body, shown[0])
	require.Equal(t, 1, rowsIn(s.Stack, "credentials"))

	reloaded.Submit("Create token")
	form.Submit("Create token", "name", "after going back")
	require.Equal(t, 3, rowsIn(s.Stack, "credentials"), "a new form, or new input, is a new token")
}

func TestATokenListSaysWhoMadeEach(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	owner, path := o.SignIn(stack.Owner), inboxPath+"/agents/assistant"
	owner.Get(path).Submit("Create token", "name", "laptop")
	require.Equal(t, http.StatusOK, o.agent.Post("/credentials", `{"name":"scout"}`).Status)
	requireInOrder(t, o.SignIn(stack.Auditor).Get(path).Text,
		"Made by", "scout", "The agent assistant", "laptop", "nobody "+stack.Owner, o.agent.ID, "test (command line)")
}

// consentPath registers a client, and returns the page on which a member lets it in.
func consentPath(s *stack.Stack, callback string) string {
	s.T.Helper()
	response, err := http.Post(s.URL+"/oauth/register", "application/json", strings.NewReader(`{"redirect_uris":["`+callback+`"]}`))
	require.NoError(s.T, err)
	defer func() { _ = response.Body.Close() }()
	var client struct {
		ID string `json:"client_id"`
	}
	require.NoError(s.T, json.NewDecoder(response.Body).Decode(&client))
	return "/oauth/authorize?" + url.Values{
		"client_id": {client.ID}, "redirect_uri": {callback}, "response_type": {"code"},
		"code_challenge": {strings.Repeat("A", 43)}, "code_challenge_method": {"S256"},
	}.Encode()
}

func TestEveryFormPostedTwiceActsOnceAndSaysSo(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	owner := o.SignIn(stack.Owner)
	twice := func(page *stack.Page, button, says, act string, fields ...string) {
		t.Helper()
		before := len(o.acts())
		for range 2 {
			answer := page.Submit(button, fields...)
			assert.Equal(t, http.StatusOK, answer.Status, button)
			assert.Contains(t, answer.Text, says, button)
		}
		assert.Equal(t, []string{act}, o.acts()[before:], button)
	}
	job := func(name string) string { return actionPath(o.block("ops.run", `{"job":"`+name+`"}`)) }

	twice(owner.Get(actionPath(o.loseAnswer("lost"))), "It happened", "Settled on your evidence.", "confirmed", "note", "It ran.")
	quorum := actionPath(o.block("billing.refund", stack.Refund(1, "1500")))
	twice(owner.Get(quorum), "Approve and run", "Your approval is recorded.", "approved")
	twice(owner.Get(quorum), "Revoke", "The approval is revoked.", "revoked")
	twice(owner.Get(quorum), "Deny", "You denied it.", "denied")
	twice(owner.Get(job("sent")), "Approve and run", "Your approval is recorded.", "approved")
	twice(owner.Get(job("by hand")).Submit("I did it myself"), "Yes, I did it myself", "Recorded as done by you.", "confirmed")
	twice(owner.Get(inboxPath+"/review?id="+o.block("ops.run", `{"job":"one"}`)), "Approve and run 1 call", "Of 1 call, 1 ", "approved")
	twice(owner.Get(inboxPath), "Pause all agents", "Paused", "paused")
	twice(owner.Get(inboxPath), "Resume all agents", "Resumed", "resumed")

	grant := owner.Get(job("usual") + "/grant")
	grant.Submit("Approve and create the grant")
	require.Contains(t, grant.Submit("Approve and create the grant").Text, "The standing grant is in force.")
	twice(owner.Get(inboxPath+"/grants"), "Revoke", "The grant is revoked.", "grant_revoked")
	o.changeTool("Runs a job twice.")
	twice(owner.Get(inboxPath+"/servers"), "Accept", "The definition is accepted.", "tool_accepted")
	twice(owner.Get(inboxPath+"/agents/assistant"), "Revoke", "The token is revoked", "token_revoked")
	o.SignIn(stack.Owner)
	twice(owner.Get("/account"), "End sign-in", "That sign-in has ended.", "signed_out")
	twice(owner.Get(inboxPath), "Sign out", "You are signed out.", "signed_out")

	support := o.SignIn(stack.Support)
	consent := support.Get(consentPath(o.Stack, o.URL+"/callback"))
	require.Equal(t, consent.Submit("Allow").URL.Query().Get("code"), consent.Submit("Allow").URL.Query().Get("code"))
	require.Equal(t, 1, rowsIn(o.Stack, "oauth_consents"))
}

func TestAskingForALinkTwiceAtOnceSendsOneMail(t *testing.T) {
	t.Parallel()
	box := mailbox.Start(t)
	s := stack.Start(t, signInFile, mailTo(box))
	form := s.Visitor().Get("/sign-in")
	for range 2 {
		require.Contains(t, form.Submit("Email me a link", "email", stack.Owner).Text, "Check your email")
	}
	box.Await(stack.Owner, 1)
	require.Zero(t, rowsIn(s, "sign_in_requests WHERE count > 1"))
}
