package authority_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/authority"
	"countersign/internal/dev/testkit/expect"
	"countersign/internal/dev/testkit/shop"
	"countersign/internal/dev/testkit/stack"
	"countersign/models"
)

const secondOwner = "finance@example.com, role: owner,"

func tokenBy(s *shop.Shop, email string, order authority.TokenOrder) *stack.Agent {
	s.T.Helper()
	issued, err := s.Authority.CreateToken(s.T.Context(), s.Member(email), order)
	require.NoError(s.T, err)
	agent := s.Agent(issued.Token)
	agent.ID = issued.ID
	return agent
}

func TestTokensEndWithTheOwnerWhoMadeThem(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string][]string{
		"removed":            {"  - {email: " + secondOwner + " may_grant: [shop:write]}\n", ""},
		"no longer an owner": {secondOwner, "finance@example.com,"},
	} {
		t.Run(name, func(t *testing.T) {
			s := shop.Start(t, "finance@example.com,", secondOwner)
			forNobody := tokenBy(s, stack.Finance, authority.TokenOrder{Agent: "clerk"})
			forAnother := tokenBy(s, stack.Finance, authority.TokenOrder{Agent: "clerk", Member: stack.Support})
			delegated := s.Agent(stack.Into[struct{ Token string }](t, forNobody.Post("/credentials", "{}")).Token)
			readToken, err := s.Authority.CreateReadToken(t.Context(), s.Member(stack.Finance), "warehouse", 0)
			require.NoError(t, err)
			kept := []*stack.Agent{tokenBy(s, stack.Owner, authority.TokenOrder{Agent: "clerk"}), s.Token("clerk")}

			file := s.Document(stack.Edit(t, s.File, edit...))
			plan, err := s.Authority.PlanApply(t.Context(), file)
			require.NoError(t, err)
			require.Len(t, plan.Revoked, 3)
			for _, named := range []string{forNobody.ID, forAnother.ID, "(warehouse), made by " + stack.Finance} {
				require.Contains(t, strings.Join(plan.Revoked, "\n"), named)
			}
			expect.Confirmed(t, shop.Pay(forNobody, 1))

			applied, err := s.Authority.Apply(t.Context(), "test", file)
			require.NoError(t, err)
			require.Equal(t, plan.Revoked, applied.Revoked)
			s.Apply(s.File) // coming back revives none
			for _, agent := range []*stack.Agent{forNobody, forAnother, delegated} {
				require.Equal(t, http.StatusUnauthorized, shop.Pay(agent, 2).Status)
			}
			_, err = s.Audit.Authenticate(t.Context(), readToken)
			require.Error(t, err)
			for i, agent := range kept {
				expect.Confirmed(t, shop.Pay(agent, 3+i))
			}
		})
	}
}

func TestAnOwnerWhoHasJustBeenRemovedMakesNoReadToken(t *testing.T) {
	s := shop.Start(t, "finance@example.com,", secondOwner)
	signedIn, err := s.Authority.Access(t.Context(), s.Member(stack.Finance))
	require.NoError(t, err)
	s.Change(secondOwner, "finance@example.com,")

	_, err = s.Authority.CreateReadToken(t.Context(), signedIn.Person, "late", 0)
	expect.Refused(t, err, "not_an_owner")
	tokens, err := models.ReadTokens(s.DB.Gorm, s.Workspace)
	require.NoError(t, err)
	require.Empty(t, tokens)
}
