package operations_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
	"countersign/models"
)

// approveAndWait is what the console's button does.
func approveAndWait(s *shop.Shop, ctx context.Context, email, id string) (*models.Operation, error) {
	review := s.Review(id)
	review.Patience = time.Minute
	return s.Operations.Approve(ctx, s.Member(email), review)
}

func TestOnlyTheLastVoteSendsItsCall(t *testing.T) {
	s := shop.Start(t, shop.PayWith("approvals: 2")...)
	id := expect.Blocked(t, shop.Pay(s.Token("clerk"), 1)).ID
	for range 2 { // the second time it looks like the last
		op, err := approveAndWait(s, t.Context(), stack.Owner, id)
		require.NoError(t, err)
		require.Equal(t, api.Blocked, op.State)
		require.Zero(t, s.Payments())
	}
	op, err := approveAndWait(s, t.Context(), stack.Finance, id)
	require.NoError(t, err)
	require.Equal(t, api.Confirmed, op.State)
	require.Equal(t, []string{"proposed", "approved", "approved", "sent", "confirmed"}, s.Events(id))
	require.Equal(t, 1, s.Payments())
}

func TestVotesThatSendNothingKeepNoRoomAtTheServer(t *testing.T) {
	s := shop.Start(t, append(shop.PayWith("approvals: 2"), "{name: shop, url", "{name: shop, max_concurrent: 1, url")...)
	agent := s.Token("clerk")
	id := expect.Blocked(t, shop.Pay(agent, 1)).ID
	for range 3 {
		_, err := approveAndWait(s, t.Context(), stack.Owner, id)
		require.NoError(t, err)
	}
	expect.Confirmed(t, agent.Propose("shop.look", "{}"))
}

func TestAVoteIsStoredThoughItsServerHangsAndItsTabIsClosed(t *testing.T) {
	s := shop.Start(t)
	agent := s.Token("trainee")
	id := expect.Blocked(t, shop.Pay(agent, 1)).ID
	release := s.Tools.HoldListing()
	defer release()
	closed, closeTab := context.WithCancel(t.Context())
	closeTab()

	op, err := approveAndWait(s, closed, stack.Owner, id)
	require.NoError(t, err)
	require.Equal(t, api.Prepared, op.State)
	require.NotNil(t, s.Operation(id).VoteBy(stack.Owner))
	require.Zero(t, s.Payments())

	release()
	agent.Await(id, api.Confirmed)
	require.Equal(t, 1, s.Payments())
}

func TestTheLastVoteDoesNotSendToAToolThatHasChanged(t *testing.T) {
	s := shop.Start(t)
	agent := s.Token("trainee")
	id := expect.Blocked(t, shop.Pay(agent, 1)).ID
	s.Tools.Add(toolserver.Tool{Name: "pay", Description: "Pays twice."})

	if _, err := approveAndWait(s, t.Context(), stack.Owner, id); err != nil { // unless the server was too slow to be asked first
		expect.Refused(t, err, "too_late")
	}
	require.Equal(t, api.Denied, s.Operation(id).State)
	require.Contains(t, s.Operation(id).ReasonCodes, "tool_changed")
	require.Zero(t, s.Payments())
}
