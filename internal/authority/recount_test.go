package authority_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/short"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/dev/testkit/toolserver"
)

const dailyCap = `{name: daily, tools: shop.pay, limit: {sum: args.amount, max: 900, period: 1d}, deny: Enough.}`

func TestAChangedLimitCountsTheCallsOfItsPeriod(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string][]string{
		"renamed":           {"name: daily", "name: cap"},
		"a wider pattern":   {"tools: shop.pay", `tools: "shop.p*"`},
		"a condition":       {"tools: shop.pay", "tools: shop.pay, when: args.amount > 0"},
		"another sum":       {"sum: args.amount, max: 900", "sum: args.amount * 2, max: 1800"},
		"a longer period":   {"period: 1d", "period: 7d"},
		"split from a copy": {"name: daily,", "name: other, tools: shop.pay, limit: {sum: args.amount, max: 9000, period: 1d}, deny: No.}\n  - {name: cap,"},
	} {
		t.Run(name, func(t *testing.T) {
			s := shop.Start(t, shop.Rule(dailyCap)...)
			clerk := s.Token("clerk")
			expect.Confirmed(t, shop.Pay(clerk, 800))
			s.Change(edit...)
			expect.Denied(t, shop.Pay(clerk, 101), "denied_by_rule")
			expect.Confirmed(t, shop.Pay(clerk, 100))
			expect.Denied(t, shop.Pay(clerk, 1), "denied_by_rule")
		})
	}
}

func TestANewLimitCountsWhatWasDoneOrMayHaveBeen(t *testing.T) {
	s := shop.StartAlone(t)
	clerk, trainee := s.Token("clerk"), s.Token("trainee")
	old := expect.Confirmed(t, shop.Pay(clerk, 5000))
	require.NoError(t, s.DB.Gorm.Exec("UPDATE operations SET ended_at = ended_at - interval '25 hours' WHERE id = ?", old.ID).Error)
	expect.Confirmed(t, shop.Pay(clerk, 100))
	s.Tools.Fail("pay", 1, toolserver.Refuse)
	expect.State(t, shop.Pay(clerk, 4000), http.StatusOK, api.Failed)
	s.Tools.Fail("pay", 1, toolserver.DropAfter)
	unknown := expect.State(t, shop.Pay(clerk, 200), http.StatusAccepted, api.Unknown)
	tooMuch := expect.Blocked(t, shop.Pay(trainee, 901))

	s.Change(shop.Rule(dailyCap)...)
	expect.Denied(t, shop.Pay(clerk, 601), "denied_by_rule")
	trainee.Await(tooMuch.ID, api.Denied)

	_, err := s.Operations.Settle(t.Context(), s.Member(stack.Owner), unknown.ID, false, "It is not in the ledger.")
	require.NoError(t, err)
	expect.Denied(t, shop.Pay(clerk, 801), "denied_by_rule")
	expect.Confirmed(t, shop.Pay(clerk, 800))
}

func TestALimitThatWasTakenOutAndPutBackCountsTheCallsBetween(t *testing.T) {
	s := shop.Start(t, shop.Rule(dailyCap)...)
	clerk, with := s.Token("clerk"), s.File
	expect.Confirmed(t, shop.Pay(clerk, 300))
	s.Change("  - "+dailyCap+"\n", "")
	expect.Confirmed(t, shop.Pay(clerk, 500))
	s.Apply(with)
	expect.Denied(t, shop.Pay(clerk, 101), "denied_by_rule")
	expect.Confirmed(t, shop.Pay(clerk, 100))
}

func TestApplySaysWhichCallsALimitCannotCount(t *testing.T) {
	s := shop.Start(t)
	expect.Confirmed(t, s.Token("clerk").Propose("shop.pay", `{"total":3}`))
	file := s.Document(stack.Edit(t, s.File, shop.Rule(dailyCap)...))
	applied, err := s.Authority.Apply(t.Context(), "test", file)
	require.NoError(t, err)
	require.Contains(t, strings.Join(applied.Warnings, "\n"), `the limit of the rule "daily" leaves out 1 of its period's calls`)
}

func TestALimitHoldsWhileItIsEditedUnderTraffic(t *testing.T) {
	short.Skip(t, "makes hundreds of calls or commits")
	s := shop.StartAlone(t, shop.Rule(`{name: cap, tools: shop.pay, when: args.amount > -1, limit: {calls: 150, period: 1d}, deny: Enough.}`)...)
	clerk := s.Token("clerk").On(s.Another())
	var traffic sync.WaitGroup
	for worker := range 4 {
		traffic.Go(func() {
			for i := 0; shop.Pay(clerk, 4*i+worker).State != api.Denied; i++ {
			}
		})
	}
	for edit := 1; edit < 20 && s.Payments() < 150; edit++ {
		s.Change(fmt.Sprintf("> -%d,", edit), fmt.Sprintf("> -%d,", edit+1))
	}
	traffic.Wait()
	require.Equal(t, 150, s.Payments())
}

func TestLimitsAgreeWithAPlainSumThroughRandomEdits(t *testing.T) {
	short.Skip(t, "makes hundreds of calls or commits")
	s := shop.Start(t, shop.PayWith(`target: "{{args.to}}"`)...)
	type payment struct {
		to     string
		amount int
	}
	var made []payment
	random, clerk := rand.New(rand.NewPCG(15, 6)), s.Token("clerk")
	for range 25 {
		over, per, most := random.IntN(3)*3, []string{"agent", "target"}[random.IntN(2)], 20+random.IntN(150)
		s.Apply(stack.Edit(t, s.File, shop.Rule(fmt.Sprintf(`{name: cap%d, tools: shop.pay, when: args.amount > %d, `+
			`limit: {sum: args.amount, max: %d, period: 1d, per: %s}, deny: Enough.}`, random.IntN(2), over, most, per))...))
		for range 3 {
			next, total := payment{[]string{"ann", "bob", "eve"}[random.IntN(3)], 1 + random.IntN(9)}, 0
			for _, p := range append(slices.Clone(made), next) {
				if p.amount > over && (per == "agent" || p.to == next.to) {
					total += p.amount
				}
			}
			reply := clerk.Propose("shop.pay", fmt.Sprintf(`{"to":%q,"amount":%d,"n":%d}`, next.to, next.amount, random.Int32()))
			if next.amount > over && total > most {
				expect.Denied(t, reply, "denied_by_rule")
			} else {
				expect.Confirmed(t, reply)
				made = append(made, next)
			}
		}
	}
	require.Len(t, made, s.Payments())
	require.Less(t, len(made), 70, "some calls must meet a limit")
}

func TestALimitFollowsAServerThatIsRenamed(t *testing.T) {
	s := shop.Start(t, shop.Rule(dailyCap)...)
	clerk := s.Token("clerk")
	expect.Confirmed(t, shop.Pay(clerk, 800))
	s.File = strings.NewReplacer("{name: shop,", "{name: bank,", "shop.", "bank.").Replace(s.File)
	for _, edit := range [][]string{nil, {"sum: args.amount", "sum: args.amount + 0"}} {
		s.Change(edit...)
		expect.Denied(t, clerk.Propose("bank.pay", `{"amount":101}`), "denied_by_rule")
	}
	expect.Confirmed(t, clerk.Propose("bank.pay", `{"amount":100}`))
}
