package models

import (
	"crypto/sha256"
	"slices"
	"time"

	"gorm.io/gorm"

	"countersign/internal/api"
)

// Credential is an agent's bearer token. Only its hash is stored.
type Credential struct {
	Workspace string `gorm:"primaryKey"`
	ID        string `gorm:"primaryKey"`
	Hash      []byte
	Actor
	Name       string
	Scopes     []string   `gorm:"serializer:json"` // narrows what the agent holds and may request; nil does not
	Ancestors  []Delegate `gorm:"serializer:json"` // whom it was delegated from, the root first
	RunID      string     // the only run that a delegated credential can work in; empty for the root's implicit run
	CreatedBy  string
	CreatedAt  time.Time
	ExpiresAt  *time.Time
	RevokedAt  *time.Time
	LastUsedAt *time.Time
}

// Delegate is one link in a chain of delegation.
type Delegate struct {
	ID   string `json:"id"`
	Name string `json:"name,omitzero"`
}

// Delegated reports whether another credential made this one.
func (c *Credential) Delegated() bool { return len(c.Ancestors) > 0 }

// Chain lists the credential after its ancestors.
func (c *Credential) Chain() []Delegate {
	return append(slices.Clip(c.Ancestors), Delegate{c.ID, c.Name})
}

// RootID is the id of the credential at the head of the chain.
func (c *Credential) RootID() string {
	if c.Delegated() {
		return c.Ancestors[0].ID
	}
	return c.ID
}

// Live reports whether the credential is neither revoked nor expired.
func (c *Credential) Live(now time.Time) bool {
	return c.RevokedAt == nil && (c.ExpiresAt == nil || now.Before(*c.ExpiresAt))
}

// State is "active", "expired" or "revoked".
func (c *Credential) State(now time.Time) string {
	switch {
	case c.RevokedAt != nil:
		return "revoked"
	case !c.Live(now):
		return "expired"
	}
	return "active"
}

func FindCredential(db *gorm.DB, workspace, id string) (*Credential, error) {
	return byID[Credential](db, workspace, id)
}

// FindCredentialByHash reads a credential, of any workspace, by its token's hash.
func FindCredentialByHash(db *gorm.DB, hash []byte) (*Credential, error) {
	return first[Credential](db.Where("hash = ?", hash))
}

// FindCredentialAnywhere reads a credential, of any workspace, by its id.
func FindCredentialAnywhere(db *gorm.DB, id string) (*Credential, error) {
	if !api.ValidID(id) {
		return nil, ErrNotFound
	}
	return first[Credential](db.Where("id = ?", id))
}

// Credentials lists a workspace's credentials, oldest first. The query may narrow them.
func Credentials(db *gorm.DB, workspace string) ([]*Credential, error) {
	return all[Credential](db.Where("workspace = ?", workspace).Order("id"))
}

// RevokeCredential revokes a credential and all that were delegated from it, and lists those that were not revoked yet.
// The concatenation keeps the planner from looking for descendants among all of the workspace's credentials.
func RevokeCredential(db *gorm.DB, workspace, id string, now time.Time) (revoked []string, err error) {
	err = db.Raw(`UPDATE credentials SET revoked_at = ? WHERE revoked_at IS NULL AND (workspace = ? AND id = ?
		OR workspace || '' = ? AND ancestors @> jsonb_build_array(jsonb_build_object('id', ?::text))) RETURNING id`,
		now, workspace, id, workspace, id).Scan(&revoked).Error
	return revoked, err
}

// OfRevokedCredentials narrows a query on operations to those whose credential is revoked.
func OfRevokedCredentials(db *gorm.DB) *gorm.DB {
	return db.Where("(SELECT revoked_at FROM credentials " +
		"WHERE workspace = operations.workspace AND id = operations.credential_id) IS NOT NULL")
}

// MarkCredentialUsed notes when a credential was last seen. It never waits for a revocation's lock.
func MarkCredentialUsed(db *gorm.DB, credential Ref, at time.Time) error {
	return db.Exec(`UPDATE credentials SET last_used_at = greatest(last_used_at, ?) WHERE (workspace, id) IN (
		SELECT workspace, id FROM credentials WHERE workspace = ? AND id = ? FOR NO KEY UPDATE SKIP LOCKED)`,
		at, credential.Workspace, credential.ID).Error
}

// HashSecret is what is stored in place of a token, a code or a link. They are random and long, so it needs no salt.
func HashSecret(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
