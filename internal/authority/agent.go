package authority

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"gorm.io/gorm"

	"countersign/internal/api"
	"countersign/models"
)

// forgetTokensAfter is how long an unused token stays in a node's memory.
const forgetTokensAfter = 10 * time.Minute

var ErrBadToken = api.Refuse(api.Unauthenticated, "invalid_token", "the token is unknown, revoked or expired")

// Agent is a caller that has shown a token. Each method checks again that the token is still good.
type Agent struct {
	token string
	known *knownToken
}

func (a Agent) Workspace() string { return a.known.ref.Workspace }

type knownToken struct {
	ref     models.Ref
	latest  atomic.Pointer[credentialAt]
	seen    atomic.Int64  // Unix time
	noted   int64         // the last value of seen that was stored
	stopped *rate.Limiter // of its calls that came to nothing
}

// credentialAt is a credential as read under one snapshot. Revoking it raises the epoch, unless it was delegated.
type credentialAt struct {
	*models.Credential
	under time.Time
}

// Authenticate recognises a token, from memory if it can. A revocation may be a moment behind here, and never in the
// method that the agent then calls.
func (s *Service) Authenticate(ctx context.Context, token string) (Agent, error) {
	if !strings.HasPrefix(token, tokenPrefix) {
		return Agent{}, ErrBadToken
	}
	return s.recognise(ctx, token, models.FindCredentialByHash)
}

// recognise finds a token's credential by the token's hash, from memory if it can.
func (s *Service) recognise(ctx context.Context, token string, find func(*gorm.DB, []byte) (*models.Credential, error)) (Agent, error) {
	hash := models.HashSecret(token)
	stored, ok := s.tokens.Load(string(hash))
	if !ok {
		credential, err := find(s.db.Read(ctx), hash)
		if errors.Is(err, models.ErrNotFound) {
			return Agent{}, ErrBadToken
		} else if err != nil {
			return Agent{}, err
		}
		known := &knownToken{ref: models.Ref{Workspace: credential.Workspace, ID: credential.ID}, stopped: s.quotas.NewStopped()}
		known.latest.Store(&credentialAt{Credential: credential})
		stored, _ = s.tokens.LoadOrStore(string(hash), known)
	}
	known, now := stored.(*knownToken), time.Now()
	if !known.latest.Load().Live(now) {
		return Agent{}, ErrBadToken
	}
	known.seen.Store(now.Unix())
	return Agent{token, known}, nil
}

// noteTokenUse stores when each token was last seen, off the path of a call.
func (s *Service) noteTokenUse(ctx context.Context) error {
	for hash, stored := range s.tokens.Range {
		known := stored.(*knownToken)
		seen := known.seen.Load()
		if seen > known.noted {
			if err := models.MarkCredentialUsed(s.db.Read(ctx), known.ref, time.Unix(seen, 0)); err != nil {
				return err
			}
			known.noted = seen
		} else if time.Since(time.Unix(seen, 0)) > forgetTokensAfter {
			s.tokens.Delete(hash)
		}
	}
	return nil
}

// Check returns an agent's standing if its token is good now. It is for requests that change nothing.
func (s *Service) Check(ctx context.Context, agent Agent) (Bearer, error) {
	now, err := agent.standing(ctx, s, true)
	return now.Bearer, err
}

func (a Agent) standing(ctx context.Context, s *Service, fresh bool) (Standing, error) {
	now, err := System(a.Workspace()).standing(ctx, s, fresh)
	if err != nil {
		return now, err
	}
	latest := a.known.latest.Load()
	credential := latest.Credential
	switch {
	case fresh && latest.Delegated(): // the epoch does not cover its revocation
		credential, err = models.FindCredential(s.db.Read(ctx), now.workspace, latest.ID)
	case !latest.under.Equal(now.Auth.loaded):
		credential, err = s.Credential(ctx, now.Auth, latest.ID)
	}
	if err != nil {
		return now, err
	}
	if credential != latest.Credential || !latest.under.Equal(now.Auth.loaded) {
		a.known.latest.Store(&credentialAt{credential, now.Auth.loaded})
	}
	if !credential.Live(time.Now()) {
		return now, ErrBadToken
	}
	now.Bearer = Bearer{Credential: credential, Auth: now.Auth}
	return now, nil
}

// Pace holds a request to the agent's quotas, before any work is done on it.
func (s *Service) Pace(ctx context.Context, agent Agent) error {
	return s.quotas.Pace(ctx, agent.Workspace(), agent.known.latest.Load().Agent, agent.known.stopped)
}

// PaceStoring is Pace for a request that needs no scope to store something.
func (s *Service) PaceStoring(ctx context.Context, agent Agent) error {
	if err := s.Pace(ctx, agent); err != nil {
		return err
	}
	auth, err := s.Remembered(ctx, agent.Workspace())
	if err != nil {
		return err
	}
	entry := auth.Policy.Agent(agent.known.latest.Load().Agent)
	if entry == nil || len(entry.Scopes)+len(entry.MayRequest) > 0 {
		return nil
	}
	return s.quotas.PaceScopeless(agent.Workspace(), entry.Name)
}

// CountStopped counts a request that came to nothing against the token's quota.
func (a Agent) CountStopped() { a.known.stopped.Allow() }

// DeriveToken gives the same token for the same key. Tokens are not stored, so that is how a retry gets its token again.
func (a Agent) DeriveToken(key string) string {
	mac := hmac.New(sha256.New, []byte(a.token))
	mac.Write([]byte(cmp.Or(key, rand.Text())))
	return tokenPrefix + base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(mac.Sum(nil))
}
