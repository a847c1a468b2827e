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

func (w Bearer) standing(ctx context.Context, s *Service, fresh bool) (Standing, error) {
	return Standing{Auth: w.Auth, Bearer: w, workspace: w.Workspace}.standing(ctx, s, fresh)
}

func (w Bearer) Author() string { return AgentAuthor(w.Agent) }

func AgentAuthor(name string) string { return "agent:" + name }

// UsableScopes lists what the credential holds or may request.
func (w Bearer) UsableScopes() []string {
	agent := w.Auth.Policy.Agent(w.Agent)
	if agent == nil {
		return nil
	}
	return assess.Narrow(slices.Concat(agent.Scopes, agent.MayRequest), w.Scopes)
}

// MayUse reports whether a scope is among UsableScopes. Each answer asks, so it builds no list.
func (w Bearer) MayUse(scope string) bool {
	agent := w.Auth.Policy.Agent(w.Agent)
	return agent != nil && (slices.Contains(agent.Scopes, scope) || slices.Contains(agent.MayRequest, scope)) &&
		(w.Scopes == nil || slices.Contains(w.Scopes, scope))
}

// Handles reports whether the credential may see and act on the arguments of an operation that it reaches.
func (w Bearer) Handles(op *models.Operation) bool {
	return op.CredentialID == w.ID || w.MayUse(op.Scope)
}

func (w Bearer) MustHandle(op *models.Operation) error {
	if !w.Handles(op) {
		return api.Refuse(api.Forbidden, "missing_scope", "this token neither holds nor may request %s", op.Scope)
	}
	return nil
}

// Owns reports whether the credential reaches a record: its actor's or, if it was delegated, only its own.
func (w Bearer) Owns(actor models.Actor, credentialID string) bool {
	return actor == w.Actor && (!w.Delegated() || credentialID == w.ID)
}

func (w Bearer) Reaches(op *models.Operation) bool { return w.Owns(op.Actor, op.CredentialID) }

func (w Bearer) ReachesRun(run *models.Run) bool {
	switch {
	case run.Actor != w.Actor:
		return false
	case !w.Delegated():
		return true
	case w.RunID != "":
		return run.ID == w.RunID
	}
	return run.Implicit && run.CredentialID == w.RootID()
}

// OwnRows narrows a query on the actor's operations or notes to those that the credential reaches.
func (w Bearer) OwnRows(db *gorm.DB) *gorm.DB {
	if w.Delegated() {
		return db.Where("credential_id = ?", w.ID)
	}
	return db
}

// KeyHash names an idempotency key. Keys belong to the actor, and each kind of request has its own.
func (w Bearer) KeyHash(kind, key string) []byte {
	if key == "" {
		return nil
	}
	hash := arguments.Sum([]byte(w.Agent), []byte(w.Member), []byte(kind), []byte(key))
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
