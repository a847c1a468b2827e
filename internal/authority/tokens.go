package authority

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"countersign/internal/api"
	"countersign/internal/api/spell"
	"countersign/internal/ledger"
	"countersign/internal/rules/policy"
	"countersign/models"
)

const tokenPrefix = "cs_"

type TokenOrder struct {
	Agent    string
	Member   string   // whom it acts for, if anyone
	Scopes   []string // narrows what the agent holds and may request; nil does not
	Lifetime time.Duration
	Name     string
	Key      string // if it is not empty, a second order with the same key is refused
}

// Issued is a new credential and its token, which is shown once.
type Issued struct {
	*models.Credential
	Token string
}

func NewToken() string { return tokenPrefix + rand.Text() + rand.Text() }

// MayIssue reports whether the person may create and revoke tokens for an actor: an owner any, and a member their own
// for an agent that acts for them.
func (a *Access) MayIssue(actor models.Actor) bool {
	agent := a.Policy.Agent(actor.Agent)
	return a.Owner() || agent != nil && actor.Member == a.Member.Email && slices.Contains(agent.ActsFor, actor.Member)
}

func (s *Service) CreateToken(ctx context.Context, person Person, order TokenOrder) (issued Issued, err error) {
	actor := models.Actor{Agent: order.Agent, Member: policy.LowerEmail(strings.TrimSpace(order.Member))}
	issued.Token = NewToken()
	err = s.Commit(ctx, person, ledger.Needs{}, func(tx Tx) (err error) {
		switch {
		case !tx.Access.MayIssue(actor):
			return api.Refuse(api.Forbidden, "not_an_owner",
				"You can create a token only for yourself, and for an agent whose acts_for lists you.")
		case tx.Access.Policy.Agent(actor.Agent) == nil:
			return api.Refuse(api.Invalid, "unknown_agent", "the workspace %s has no agent %q", person.Workspace, actor.Agent)
		case actor.Member != "" && tx.Access.Policy.Member(actor.Member) == nil:
			return api.Refuse(api.Invalid, "unknown_member", "the workspace %s has no member %q", person.Workspace, actor.Member)
		}
		parent := Bearer{&models.Credential{Workspace: person.Workspace, Actor: actor}, tx.Auth}
		if issued.Credential, err = tx.draftCredential(parent, order, issued.Token); err != nil {
			return err
		}
		id, err := Once(tx, parent, "token", order.Key, order, func() (string, error) {
			return issued.ID, tx.storeCredential(issued.Credential, person.Author())
		})
		if err == nil && id != issued.ID {
			return api.Refuse(api.Conflict, "already_created", "This form has already made the token %s, so no other was made. "+
				"A token is shown only once: if you have not copied it, revoke it below and create another.", id)
		}
		return err
	})
	return issued, err
}

// draftCredential makes a credential that is no wider than parent.
func (tx Tx) draftCredential(parent Bearer, order TokenOrder, token string) (*models.Credential, error) {
	for _, scope := range order.Scopes {
		if !parent.MayUse(scope) {
			return nil, api.Refuse(api.Forbidden, "scope_too_wide",
				"a token cannot have the scope %q: it can only have some of %s", scope, strings.Join(parent.UsableScopes(), ", "))
		}
	}
	if err := api.CheckTyped("the token's name", order.Name, api.MaxName); err != nil {
		return nil, err
	}
	credential := &models.Credential{
		Workspace: parent.Workspace, ID: models.NewID("tok"), Hash: models.HashSecret(token), Actor: parent.Actor,
		Name: spell.Out(order.Name), Scopes: order.Scopes, CreatedAt: tx.Now,
	}
	if order.Lifetime < 0 {
		return nil, api.Refuse(api.Invalid, "invalid_lifetime", "a token's lifetime cannot be negative")
	} else if order.Lifetime > 0 {
		credential.ExpiresAt = new(tx.Now.Add(order.Lifetime).Truncate(time.Microsecond))
	}
	return credential, nil
}

func (tx Tx) storeCredential(credential *models.Credential, author string) error {
	credential.CreatedBy = author
	event := models.Event{Kind: models.EventTokenCreated, Author: author, Detail: models.EventDetail{
		Subject: credential.ID, Agent: credential.Agent, Scopes: credential.Scopes, Until: credential.ExpiresAt, Run: credential.RunID,
		Digest: hex.EncodeToString(models.HashSecret(string(credential.Hash))),
	}}
	if credential.Member != "" {
		event.Detail.Members = []string{credential.Member}
	}
	tx.Log(event)
	return tx.DB().Create(credential).Error
}

// FindToken finds a credential, in any workspace, by its token or its id.
func (s *Service) FindToken(ctx context.Context, tokenOrID string) (*models.Credential, error) {
	credential, err := models.FindCredentialAnywhere(s.db.Read(ctx), tokenOrID)
	if errors.Is(err, models.ErrNotFound) {
		return models.FindCredentialByHash(s.db.Read(ctx), models.HashSecret(tokenOrID))
	}
	return credential, err
}

// RevokeToken revokes a token and all that were delegated from it. Once it returns, no node sends on their authority.
func (s *Service) RevokeToken(ctx context.Context, person Person, id string) error {
	err := s.Commit(ctx, person, ledger.Needs{}, func(tx Tx) error {
		credential, err := models.FindCredential(tx.DB(), person.Workspace, id)
		if err != nil {
			return err
		}
		if !tx.Access.MayIssue(credential.Actor) {
			return api.Refuse(api.Forbidden, "not_an_owner", "Only an owner, or the member who can create this token, can revoke it.")
		}
		return tx.revokeCredential(credential, person.Author())
	})
	return s.afterChange(ctx, person.Workspace, err)
}

// revokeCredential leaves the epoch alone for a delegated token. Agents end those by the thousand, and each time every
// call in the workspace would start over. They are looked up in each commit that rests on them instead.
func (tx Tx) revokeCredential(credential *models.Credential, author string) error {
	if !credential.Delegated() && credential.RevokedAt == nil {
		tx.AuthorityChanged()
	}
	return tx.RevokeChain(credential.ID, credential.Agent, author)
}

func (tx Tx) RevokeChain(id, agent, author string) error {
	count, err := tx.Revoke(id)
	if count > 0 {
		tx.Log(models.Event{
			Kind: models.EventTokenRevoked, Author: author, Detail: models.EventDetail{Subject: id, Agent: agent, Count: int64(count)},
		})
	}
	return err
}

// RevokedSinceRead reports whether a credential has been revoked since it was read. Only a delegated one can be, within an epoch.
func (tx Tx) RevokedSinceRead(credential *models.Credential) bool {
	return credential.Delegated() && credential.RevokedAt == nil && tx.Revoked(credential.ID)
}
