package operations_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/stack"
	"countersign/models"
)

// pointedOut is what an action's page shows a member.
func pointedOut(s *shop.Shop, email, id string) (sentences []string) {
	s.T.Helper()
	require.NoError(s.T, s.Audit.Index.CatchUp(s.T.Context(), s.Workspace)) // for which a page waits only so long
	access, err := s.Authority.Access(s.T.Context(), s.Member(email))
	require.NoError(s.T, err)
	op := s.Operation(id)
	run, err := models.FindRun(s.DB.Gorm, s.Workspace, op.RunID)
	require.NoError(s.T, err)
	for _, finding := range s.Operations.Findings(s.T.Context(), access, op, run, access.Veil(op, nil)).Findings {
		sentences = append(sentences, finding.String())
	}
	return sentences
}

func payTo(agent *stack.Agent, to string, amount int) stack.Reply {
	return agent.Propose("shop.pay", fmt.Sprintf(`{"to":%q,"amount":%d}`, to, amount))
}

func TestACallIsComparedWithTheWritesThatWentThroughBeforeIt(t *testing.T) {
	s := shop.Start(t)
	clerk, trainee := s.Token("clerk"), s.Token("trainee")
	early := expect.Blocked(t, payTo(trainee, "eve@else.org", 900))
	for i := range 5 {
		expect.Confirmed(t, payTo(clerk, "ann@harbor.org", 8+i))
	}
	require.Empty(t, pointedOut(s, stack.Owner, early.ID), "nothing was usual when it was proposed")

	_, err := s.Operations.Deny(t.Context(), s.Member(stack.Owner), s.Review(early.ID))
	require.NoError(t, err)
	expect.Confirmed(t, trainee.Propose("shop.look", `{"for":"eve@else.org"}`))
	waiting, call := expect.Blocked(t, payTo(trainee, "eve@else.org", 11)), expect.Blocked(t, payTo(trainee, "Eve@else.org", 500))
	wanted := []string{
		"caution: `500` in `amount` is 50 times this tool's median of `10`.",
		"note: `Eve@else.org` in `to` is in no earlier write.",
	}
	require.Equal(t, wanted, pointedOut(s, stack.Owner, call.ID), "a denial, a read and a waiting call are no use")
	require.Contains(t, pointedOut(s, stack.Finance, call.ID)[1], "that you can read")
	require.Empty(t, pointedOut(s, stack.Support, call.ID), "who may read none of the earlier calls")

	s.Approve(stack.Owner, waiting.ID)
	trainee.Await(waiting.ID, api.Confirmed)
	require.Equal(t, wanted, pointedOut(s, stack.Owner, call.ID), "it is as of the proposal")
	require.Empty(t, pointedOut(s, stack.Owner, expect.Blocked(t, payTo(trainee, "eve@else.org", 12)).ID))

	s.Approve(stack.Owner, call.ID)
	events, err := models.EventsOf(s.DB.Gorm, s.Workspace, []*models.Operation{s.Operation(call.ID)}, 10)
	require.NoError(t, err)
	require.Equal(t, models.EventApproved, events[1].Kind)
	require.Equal(t, fmt.Sprint(wanted), fmt.Sprint(events[1].Payload.Findings))
}

func TestARecipientThatTheIndexMasksIsNotCalledNew(t *testing.T) {
	s := shop.Start(t)
	const arguments = `{"to":"ann@harbor.org","amount":%d,"secret":"eve@else.org"}`
	for i := range 5 {
		expect.Confirmed(t, s.Token("clerk").Propose("shop.pay", fmt.Sprintf(arguments, 8+i)))
	}
	require.Empty(t, pointedOut(s, stack.Owner, expect.Blocked(t, s.Token("trainee").Propose("shop.pay", fmt.Sprintf(arguments, 7))).ID))
}
