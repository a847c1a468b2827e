package console

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/labstack/echo/v4"

	"countersign/internal/authority"
	"countersign/internal/rules/policy"
	"countersign/models"
	"countersign/views"
)

func (h *Console) showAgents(c echo.Context) error {
	tallies, err := accessOf(c).Reader.TokenTallies(h.db(c))
	if err != nil {
		return err
	}
	return h.show(c, views.AgentsSection, "Agents", views.AgentsPage(tallies))
}

func agentOf(c echo.Context) (*policy.Agent, error) {
	if agent := accessOf(c).Policy.Agent(c.Param("agent")); agent != nil {
		return agent, nil
	}
	return nil, models.ErrNotFound
}

func (h *Console) showAgent(c echo.Context) error {
	agent, err := agentOf(c)
	if err != nil {
		return err
	}
	return h.agentPage(c, agent, views.TokenInput{Scopes: views.AgentScopes(agent)}, nil)
}

func (h *Console) agentPage(c echo.Context, agent *policy.Agent, input views.TokenInput, refusal error) (err error) {
	reader, detail := accessOf(c).Reader, views.AgentDetail{Agent: agent, Input: input}
	for _, member := range accessOf(c).Policy.Members {
		if member.Role != policy.Auditor && accessOf(c).MayIssue(models.Actor{Agent: agent.Name, Member: member.Email}) {
			detail.Members = append(detail.Members, member.Email)
		}
	}
	detail.Tokens, detail.Newest, detail.Older, err = newestFirst(c, func(before string, limit int) ([]*models.Credential, error) {
		return reader.TokensOf(h.db(c), agent.Name, before, limit)
	}, func(token *models.Credential) string { return token.ID })
	if err == nil {
		detail.Uses, err = reader.RecentToolUse(h.db(c), agent.Name, listLength)
	}
	if err != nil {
		return cmp.Or(refusal, err)
	}
	page := views.Page{Title: agent.Name, Section: views.AgentsSection, Following: views.Following{Agent: agent.Name}}
	return h.renderForm(c, refusal, page, views.AgentPage(detail))
}

// createToken answers with the token itself, which therefore never passes through a cookie or an address.
func (h *Console) createToken(c echo.Context) error {
	agent, err := agentOf(c)
	if err != nil {
		return err
	}
	form := c.Request().PostForm
	input := views.TokenInput{Name: form.Get("name"), Member: form.Get("member"), Span: form.Get("span"), Scopes: form["scope"]}
	order, err := tokenOrder(agent, input)
	if err != nil {
		return h.agentPage(c, agent, input, err)
	}
	order.Key = formKey(c) // A reload makes no second token, even after the kept answer has expired.
	issued, err := h.Authority.CreateToken(c.Request().Context(), accessOf(c).Person, order)
	if err != nil {
		return h.agentPage(c, agent, input, err)
	}
	return h.show(c, views.AgentsSection, "New token", views.NewTokenPage(issued, h.PublicURL))
}

func tokenOrder(agent *policy.Agent, input views.TokenInput) (authority.TokenOrder, error) {
	span, err := chosenSpan(views.TokenSpans, input.Span)
	order := authority.TokenOrder{Agent: agent.Name, Member: input.Member, Name: input.Name, Lifetime: span.Length}
	switch {
	case slices.Equal(input.Scopes, views.AgentScopes(agent)): // With every scope chosen, the token follows the workspace file.
	case len(input.Scopes) == 0:
		return order, invalid("Choose at least one scope for the token.")
	default:
		order.Scopes = input.Scopes
	}
	return order, err
}

func (h *Console) revokeToken(c echo.Context) error {
	if err := h.Authority.RevokeToken(c.Request().Context(), accessOf(c).Person, c.Param("id")); err != nil {
		return err
	}
	return h.done(c, at(c, "/agents/"+url.PathEscape(c.Param("agent"))), "The token is revoked, with all that were delegated from it.")
}
