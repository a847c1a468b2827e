package console_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/stack"
)

func TestAnEmptyInboxLeadsToTheNextStep(t *testing.T) {
	t.Parallel()
	s := stack.StartBilling(t)
	owner := s.SignIn(stack.Owner)
	require.Equal(t, inboxPath+"/agents", owner.Get(inboxPath).Follow("Connect an agent").URL.Path)
	s.Token("assistant")
	require.Contains(t, owner.Get(inboxPath).Text, "Nothing is waiting")
}

func TestTheInboxFiltersAndGroups(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	first, firstRun := o.agent.OpenRun("{}")
	second, secondRun := o.agent.OpenRun("{}")
	first.Propose("ops.run", `{"job":"a"}`)
	second.Propose("ops.run", `{"job":"b"}`)
	first.Propose("ops.run", `{"job":"c"}`)
	o.Token("refunder").Propose("billing.refund", stack.Refund(1, "2000"))

	inbox := o.SignIn(stack.Owner).Get(inboxPath)
	requireInOrder(t, inbox.Text, "Runs a.", "ops.run job: a", "lacks billing:write", "you and "+stack.Finance+" can grant",
		"Runs b.", "Runs c.", "Pays 2000")
	requireInOrder(t, inbox.Submit("Filter", "group", "run").Text, firstRun, "Runs a.", "Runs c.", secondRun, "Runs b.")
	require.NotContains(t, inbox.Submit("Filter", "agent", "refunder").Text, "Runs a.")
	require.NotContains(t, inbox.Submit("Filter", "tool", "ops.run").Text, "Pays 2000")
	require.Contains(t, o.SignIn(stack.Auditor).Get(inboxPath+"?mine=1").Text, "Nothing here matches")
	require.NotContains(t, o.SignIn(stack.Support).Get(inboxPath).Text, "ops.run")
}

func TestAnEscalatedCallJoinsTheNextGrantorsInbox(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	id := o.block("ops.page", `{}`)
	o.agent.AwaitThat(id, func(reply stack.Reply) bool { return len(reply.EligibleGrantors) == 2 })
	requireInOrder(t, o.SignIn(stack.Owner).Get(inboxPath+"?mine=1").Text, "Waiting for a decision", "ops.page", "escalated")
}

func TestTheInboxTellsOfNoticesThatFailed(t *testing.T) {
	t.Parallel()
	s, _ := startNotices(t)
	inbox := s.SignIn(stack.Owner).Get(inboxPath)
	require.Contains(t, inbox.Text, "2 notices could not be delivered.")
	require.Equal(t, inboxPath+"/notices", inbox.Follow("See why").URL.Path)
}

// multiply stores copies of an operation under later ids. No log goes with them, so they serve only to be listed.
func (o *office) multiply(id string, copies int) {
	o.T.Helper()
	require.NoError(o.T, o.DB.Gorm.Exec(`INSERT INTO operations
		SELECT (jsonb_populate_record(original, jsonb_build_object('id', 'op_7' || lpad(n::text, 25, '0')))).*
		FROM operations original, generate_series(1, ?) n WHERE id = ?`, copies, id).Error)
}

func TestTenThousandWaitingCallsArePaged(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	o.multiply(o.block("ops.run", `{"job":"again"}`), 9999)
	owner := o.SignIn(stack.Owner)
	for _, query := range []string{"", "?mine=1&group=run"} {
		first := owner.Get(inboxPath + query)
		require.Contains(t, first.Text, "(10,000) Inbox")
		require.Equal(t, 50, strings.Count(first.Text, "Runs again."))
		require.NotContains(t, first.Body, "0050\"")
		require.Contains(t, first.Follow("Later calls").Body, "0050\"")
	}
}

func TestTheLiveStreamEndsWithTheMembershipOrTheNode(t *testing.T) {
	t.Parallel()
	o := startOffice(t)
	listen := func(email string) io.Reader {
		response, err := o.SignIn(email).Client.Get(o.URL + inboxPath + "/live") //nolint:bodyclose // closed by the cleanup
		require.NoError(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
		require.Equal(t, http.StatusOK, response.StatusCode)
		return response.Body
	}
	finance, owner := listen(stack.Finance), listen(stack.Owner)
	o.Change("  - {email: finance@example.com, may_grant: [billing:write]}\n", "",
		"approvers: [finance@example.com], escalate: [{after: 1s, to: [owner@example.com]}]", "approvals: 1")
	signals, err := io.ReadAll(finance)
	require.NoError(t, err)
	require.Contains(t, string(signals), "data: changed")

	o.Stop()
	_, err = io.ReadAll(owner)
	require.NoError(t, err)
}
