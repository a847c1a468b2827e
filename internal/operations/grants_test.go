package operations_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/operations"
	"countersign/models"
)

func upTo(amount int64, uses int) operations.GrantOrder {
	return operations.GrantOrder{Caps: map[string]decimal.Decimal{"amount": decimal.NewFromInt(amount)}, For: time.Hour, MaxUses: uses}
}

func grant(s *shop.Shop, card stack.Reply, order operations.GrantOrder) error {
	_, err := s.Operations.ApproveAndGrant(s.T.Context(), s.Member(stack.Finance), s.Review(card.ID), order)
	return err
}

func onlyGrant(s *shop.Shop) *models.Grant {
	grants, err := models.Grants(s.DB.Gorm, s.Workspace)
	require.NoError(s.T, err)
	require.Len(s.T, grants, 1)
	return grants[0]
}

func TestAStandingGrantCoversOnlyCallsWithinItsBounds(t *testing.T) {
	s := shop.Start(t, slices.Concat(shop.PayWith("key_argument: key"), shop.Rule(`{name: unlucky, when: args.amount == 13, deny: Unlucky.}`),
		shop.Rule(`{name: seven, when: args.amount == 7, approvals: 1}`), shop.Rule(`{name: eight, when: args.amount == 8, approvals: 2}`))...)
	trainee := s.Token("trainee")
	to := func(payee, amount string) stack.Reply {
		return trainee.Propose("shop.pay", fmt.Sprintf(`{"to":%q,"amount":%s}`, payee, amount))
	}
	require.NoError(t, grant(s, expect.Blocked(t, to("a", "5")), upTo(100, 10)))

	covered := expect.Confirmed(t, to("a", "100"))
	vote := s.Operation(covered.ID).Votes[0]
	require.Equal(t, stack.Finance, vote.Member)
	require.Equal(t, []string{covered.ID}, onlyGrant(s).UsedBy)
	require.Equal(t, onlyGrant(s).ID, vote.GrantID)

	for _, outside := range []stack.Reply{
		to("a", "100.01"), to("a", "-1"), to("b", "5"), to("a", "7"), to("a", "8"),
		trainee.Propose("shop.pay", `{"amount":6}`),
		trainee.Propose("shop.pay", `{"to":"a","amount":6,"force":true}`),
		s.Token("trainee for support@example.com").Propose("shop.pay", `{"to":"a","amount":6}`),
		trainee.Post("/operations/"+covered.ID+"/repeat", ""),
	} {
		expect.Blocked(t, outside)
	}
	expect.Denied(t, to("a", "13"))
	s.AwaitPayments(2)
}

func TestAGrantsUsesAreExactUnderRaces(t *testing.T) {
	s := shop.StartOnTwoNodes(t)
	trainee := s.Token("trainee")
	nodes := []*stack.Agent{trainee, trainee.On(s.Second)}
	require.NoError(t, grant(s, expect.Blocked(t, shop.Pay(trainee, 100)), upTo(100, 3)))
	require.Equal(t, 3, stack.CountStatus(stack.AtOnce(20, func(i int) stack.Reply { return shop.Pay(nodes[i%2], i) }), http.StatusOK))
	s.AwaitPayments(4)
}

func TestAGrantEndsWithItsRunItsRevocationOrItsGrantor(t *testing.T) {
	s := shop.Start(t)
	inRun, _ := s.Token("trainee").OpenRun(`{}`)
	require.NoError(t, grant(s, expect.Blocked(t, shop.Pay(inRun, 1)), operations.GrantOrder{Free: []string{"amount"}, ThisRun: true, MaxUses: 9}))
	expect.Confirmed(t, shop.Pay(inRun, 2))
	expect.Blocked(t, shop.Pay(s.Token("trainee"), 3))
	s.AwaitPayments(2)

	s.Tools.Stop()
	held := expect.State(t, shop.Pay(inRun, 4), http.StatusAccepted, api.Prepared)
	expect.Refused(t, s.Authority.RevokeGrant(t.Context(), s.Member(stack.Support), onlyGrant(s).ID), "not_a_grantor")
	require.NoError(t, s.Authority.RevokeGrant(t.Context(), s.Member(stack.Owner), onlyGrant(s).ID))
	s.Tools.Restart()
	expect.State(t, inRun.Get("/operations/"+held.ID), http.StatusOK, api.Blocked)

	require.NoError(t, grant(s, held, upTo(10, 9)))
	s.AwaitPayments(3)
	file := s.File
	s.Change("finance@example.com, may_grant: [shop:write]", "finance@example.com")
	s.Apply(file)
	expect.Blocked(t, shop.Pay(inRun, 5))
}

func TestNoGrantForADestructiveToolOrAQuorum(t *testing.T) {
	s := shop.Start(t, shop.Rule("{name: two, when: args.amount > 10, approvals: 2}")...)
	trainee := s.Token("trainee")
	expect.Refused(t, grant(s, expect.Blocked(t, shop.Pay(trainee, 11)), upTo(100, 1)), "not_grantable")
	expect.Refused(t, grant(s, expect.Blocked(t, shop.Pay(trainee, 1)), operations.GrantOrder{MaxUses: 1}), "invalid_grant")
	s.Change("shop.pay, action: write", "shop.pay, action: destructive")
	expect.Refused(t, grant(s, expect.Blocked(t, shop.Pay(trainee, 2)), upTo(100, 1)), "not_grantable")
	require.Zero(t, s.Payments())
}

func TestAGrantsPreviewShowsWhatItWouldHaveCovered(t *testing.T) {
	s := shop.Start(t)
	trainee := s.Token("trainee")
	small, large, card := shop.Pay(trainee, 5), shop.Pay(trainee, 500), shop.Pay(trainee, 6)
	finance, err := s.Authority.Access(t.Context(), s.Member(stack.Finance))
	require.NoError(t, err)
	calls, err := s.Operations.PreviewGrant(t.Context(), finance, card.ID, upTo(100, 5))
	require.NoError(t, err)
	covered := map[string]bool{}
	for _, call := range calls {
		covered[call.Operation.ID] = call.Covered
	}
	require.Equal(t, map[string]bool{small.ID: true, large.ID: false}, covered)
}
