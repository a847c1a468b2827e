package authority

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"countersign/internal/api"
	"countersign/internal/ledger"
	"countersign/models"
)

// An access token is "csa_SECRET.EXPIRY.SERVER". The stored hash covers all of it, so its terms can be believed
// without a query, and cannot be changed. It only stands for a credential: calls rest on that, and outlive the token.
const accessPrefix = "csa_"

var (
	errNotYourAgent  = api.Refuse(api.Forbidden, "not_in_acts_for", "You can connect a client only to an agent whose acts_for lists you.")
	errOtherAudience = api.Refuse(api.Unauthenticated, "invalid_token", "the token was issued for another address")
)

// ActsForMe reports whether an agent's acts_for lists the person. Being an owner does not stand in for that.
func (a *Access) ActsForMe(name string) bool {
	agent := a.Policy.Agent(name)
	return agent != nil && slices.Contains(agent.ActsFor, a.Member.Email)
}

// ConnectClient makes a credential that acts for the person, and that only access tokens can show.
func (s *Service) ConnectClient(ctx context.Context, person Person, order TokenOrder) (credential *models.Credential, err error) {
	err = s.Commit(ctx, person, ledger.Needs{}, func(tx Tx) (err error) {
		if !tx.Access.ActsForMe(order.Agent) {
			return errNotYourAgent
		}
		actor := models.Actor{Agent: order.Agent, Member: tx.Access.Member.Email}
		parent := Bearer{&models.Credential{Workspace: person.Workspace, Actor: actor}, tx.Auth}
		if credential, err = tx.draftCredential(parent, order, NewToken()); err != nil {
			return err
		}
		return tx.storeCredential(credential, person.Author())
	})
	return credential, err
}

// DisconnectClient revokes a client's credential when OAuth calls for it. The log gives the cause as its author.
func (s *Service) DisconnectClient(ctx context.Context, ref models.Ref, cause string) error {
	err := s.Commit(ctx, Recorder(ref.Workspace), ledger.Needs{}, func(tx Tx) error {
		credential, err := models.FindCredential(tx.DB(), ref.Workspace, ref.ID)
		if err != nil {
			return err
		}
		return tx.revokeCredential(credential, "oauth:"+cause)
	})
	return s.afterChange(ctx, ref.Workspace, err)
}

// NewAccessToken makes a token that shows a credential at one server's MCP endpoint or, if server is empty, at all of
// them. The credential must be live, and its agent must still act for its member.
func (s *Service) NewAccessToken(ctx context.Context, ref models.Ref, server string, life time.Duration) (string, error) {
	credential, err := models.FindCredential(s.db.Read(ctx), ref.Workspace, ref.ID)
	if err != nil {
		return "", err
	} else if !credential.Live(time.Now()) {
		return "", ErrBadToken
	}
	access, err := s.Access(ctx, Member(ref.Workspace, credential.Member))
	if err != nil {
		return "", err
	} else if !access.ActsForMe(credential.Agent) {
		return "", errNotYourAgent
	}
	expiry := time.Now().Add(life)
	token := fmt.Sprintf("%s%s%s.%d.%s", accessPrefix, rand.Text(), rand.Text(), expiry.Unix(), server)
	token = strings.TrimSuffix(token, ".")
	return token, models.StoreAccessToken(s.db.Read(ctx), &models.AccessToken{
		Workspace: ref.Workspace, CredentialID: ref.ID, Hash: models.HashSecret(token), ExpiresAt: expiry,
	})
}

// FindAccessToken finds the credential that an access token stands for.
func (s *Service) FindAccessToken(ctx context.Context, token string) (*models.Credential, error) {
	return models.FindCredentialByAccessToken(s.db.Read(ctx), models.HashSecret(token))
}

// AuthenticateAt is Authenticate for an MCP endpoint, which also takes the access tokens that were issued for it.
func (s *Service) AuthenticateAt(ctx context.Context, token, server string) (Agent, error) {
	if !strings.HasPrefix(token, accessPrefix) {
		return s.Authenticate(ctx, token)
	}
	_, terms, _ := strings.Cut(token, ".")
	expiry, audience, _ := strings.Cut(terms, ".")
	if until, err := strconv.ParseInt(expiry, 10, 64); err != nil || time.Now().Unix() >= until {
		return Agent{}, ErrBadToken
	}
	if audience != "" && audience != server {
		return Agent{}, errOtherAudience
	}
	return s.recognise(ctx, token, models.FindCredentialByAccessToken)
}
