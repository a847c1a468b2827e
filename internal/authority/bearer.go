package authority

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"gorm.io/gorm"

	"countersign/internal/api"
	"countersign/internal/rules/arguments"
	"countersign/internal/rules/assess"
	"countersign/models"
)

// Bearer is a live credential under one authority.
type Bearer struct {
	*models.Credential
	Auth *Snapshot
}

func (b Bearer) standing(ctx context.Context, s *Service, fresh bool) (Standing, error) {
	return Standing{Auth: b.Auth, Bearer: b, workspace: b.Workspace}.standing(ctx, s, fresh)
}

func (b Bearer) Author() string { return AgentAuthor(b.Agent) }

func AgentAuthor(name string) string { return "agent:" + name }

// UsableScopes lists what the credential holds or may request.
func (b Bearer) UsableScopes() []string {
	agent := b.Auth.Policy.Agent(b.Agent)
	if agent == nil {
		return nil
	}
	return assess.Narrow(slices.Concat(agent.Scopes, agent.MayRequest), b.Scopes)
}

// MayUse reports whether a scope is among UsableScopes. Each answer asks, so it builds no list.
func (b Bearer) MayUse(scope string) bool {
	agent := b.Auth.Policy.Agent(b.Agent)
	return agent != nil && (slices.Contains(agent.Scopes, scope) || slices.Contains(agent.MayRequest, scope)) &&
		(b.Scopes == nil || slices.Contains(b.Scopes, scope))
}

// Handles reports whether the credential may see and act on the arguments of an operation that it reaches.
func (b Bearer) Handles(op *models.Operation) bool {
	return op.CredentialID == b.ID || b.MayUse(op.Scope)
}

func (b Bearer) MustHandle(op *models.Operation) error {
	if !b.Handles(op) {
		return api.Refuse(api.Forbidden, "missing_scope", "this token neither holds nor may request %s", op.Scope)
	}
	return nil
}

// Owns reports whether the credential reaches a record: its actor's or, if it was delegated, only its own.
func (b Bearer) Owns(actor models.Actor, credentialID string) bool {
	return actor == b.Actor && (!b.Delegated() || credentialID == b.ID)
}

func (b Bearer) Reaches(op *models.Operation) bool { return b.Owns(op.Actor, op.CredentialID) }

func (b Bearer) ReachesRun(run *models.Run) bool {
	switch {
	case run.Actor != b.Actor:
		return false
	case !b.Delegated():
		return true
	case b.RunID != "":
		return run.ID == b.RunID
	}
	return run.Implicit && run.CredentialID == b.RootID()
}

// OwnRows narrows a query on the actor's operations or notes to those that the credential reaches.
func (b Bearer) OwnRows(db *gorm.DB) *gorm.DB {
	if b.Delegated() {
		return db.Where("credential_id = ?", b.ID)
	}
	return db
}

// KeyHash names an idempotency key. Keys belong to the actor, and each kind of request has its own.
func (b Bearer) KeyHash(kind, key string) []byte {
	if key == "" {
		return nil
	}
	hash := arguments.Sum([]byte(b.Agent), []byte(b.Member), []byte(kind), []byte(key))
	return hash[:]
}

func ErrKeyReused() *api.Refusal {
	return api.Refuse(api.Invalid, "key_reused", "this idempotency key was already used for a different request; nothing was done")
}

// Once carries out a request unless its key has been used already, and returns the id of the record that answers it.
func Once[R any](tx Tx, who Bearer, kind, key string, request R, do func() (subject string, err error)) (string, error) {
	if key == "" {
		return do()
	}
	if err := api.CheckText("the idempotency key", key, api.MaxKey); err != nil {
		return "", err
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	hash, digest := who.KeyHash(kind, key), arguments.Sum([]byte(key), encoded)
	earlier, err := tx.Key(hash)
	switch {
	case err != nil:
		return "", err
	case earlier == nil:
		subject, err := do()
		tx.SaveKey(hash, digest[:], subject)
		return subject, err
	case !bytes.Equal(earlier.Request, digest[:]):
		return "", ErrKeyReused()
	}
	return earlier.Subject, nil
}
