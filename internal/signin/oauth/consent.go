package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"slices"
	"time"

	"gorm.io/gorm"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/rules/policy"
	"countersign/models"
)

const codeLife = 5 * time.Minute

// consent is one person's permission for one client: first a code, then a credential and a chain of refresh tokens.
type consent struct {
	Workspace string `gorm:"primaryKey"`
	ID        string `gorm:"primaryKey"`
	models.Actor
	Scopes      []string `gorm:"serializer:json"`
	Server      string
	ClientID    string
	ClientName  string
	RedirectURI string
	Challenge   string
	CodeHash    []byte

	CredentialID string
	ChainHash    []byte // of the part that all its refresh tokens share
	RefreshHash  []byte // of the newest
	RefreshedAt  *time.Time
	CreatedAt    time.Time
	ExpiresAt    time.Time // of the code, and then of the newest refresh token
}

func (consent) TableName() string { return "oauth_consents" }

func (c *consent) credential() models.Ref {
	return models.Ref{Workspace: c.Workspace, ID: c.CredentialID}
}

// findConsent reads a consent that has not lapsed. To any other client than its own, there is none.
func findConsent(query *gorm.DB, caller Caller) (*consent, error) {
	var found consent
	query = query.Where("client_id = ? AND expires_at > now()", caller.ID).Find(&found)
	if query.Error == nil && query.RowsAffected == 0 {
		return nil, models.ErrNotFound
	}
	return &found, query.Error
}

// Choice is an agent that a person can connect a client as.
type Choice struct {
	Workspace string
	Agent     *policy.Agent
}

// Scopes lists what the agent holds, and then what it may request.
func (c Choice) Scopes() []string { return slices.Concat(c.Agent.Scopes, c.Agent.MayRequest) }

// Choices lists the agents that act for a person, in those of their workspaces that have what the request is for.
func (s *Server) Choices(ctx context.Context, r *Request, email string) (choices []Choice, err error) {
	workspaces, err := models.WorkspacesOf(s.read(ctx), email)
	if err != nil {
		return nil, err
	}
	for _, workspace := range workspaces {
		access, err := s.authority.Access(ctx, authority.Member(workspace, email))
		if errors.Is(err, models.ErrNotFound) { // removed this moment
			continue
		} else if err != nil {
			return nil, err
		}
		for _, agent := range access.Policy.Agents {
			if access.ActsForMe(agent.Name) && (r.Server == "" || access.Policy.Server(r.Server) != nil) {
				choices = append(choices, Choice{workspace, agent})
			}
		}
	}
	return choices, nil
}

// Consent stores that a person agreed to one of their Choices, and returns the address that hands the client its code.
func (s *Server) Consent(ctx context.Context, r *Request, email string, choice Choice, scopes []string) (string, error) {
	granted := []string{}
	for _, scope := range choice.Scopes() {
		if slices.Contains(scopes, scope) && !slices.Contains(granted, scope) {
			granted = append(granted, scope)
		}
	}
	if len(granted) == 0 {
		return "", api.Refuse(api.Invalid, "no_scope", "Tick at least one scope, or the client could do nothing.")
	}
	if err := s.read(ctx).Where("expires_at <= now()").Delete(&consent{}).Error; err != nil {
		return "", err
	}
	code := rand.Text() + rand.Text()
	err := s.read(ctx).Create(&consent{
		Workspace: choice.Workspace, ID: models.NewID("consent"), Actor: models.Actor{Agent: choice.Agent.Name, Member: email},
		Scopes: granted, Server: r.Server, ClientID: r.Client.ID, ClientName: r.Client.Name,
		RedirectURI: r.Redirect.String(), Challenge: r.challenge, CodeHash: models.HashSecret(code), ExpiresAt: time.Now().Add(codeLife),
	}).Error
	return r.answer(url.Values{"code": {code}}), err
}
