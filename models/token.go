package models

import (
	"time"

	"gorm.io/gorm"
)

// maxAccessTokens is how many are kept for one credential, however often its client refreshes.
const maxAccessTokens = 20

// AccessToken is a short-lived way to show a credential. Only its hash is stored.
type AccessToken struct {
	Workspace    string `gorm:"primaryKey"`
	CredentialID string `gorm:"primaryKey"`
	Hash         []byte `gorm:"primaryKey"`
	ExpiresAt    time.Time
}

// StoreAccessToken adds one, and clears away those that have expired and its credential's oldest.
func StoreAccessToken(db *gorm.DB, token *AccessToken) error {
	err := db.Exec(`DELETE FROM access_tokens WHERE hash IN (SELECT hash FROM access_tokens WHERE hash IN (
		SELECT hash FROM access_tokens WHERE expires_at <= now()
		UNION (SELECT hash FROM access_tokens WHERE workspace = ? AND credential_id = ? ORDER BY expires_at DESC OFFSET ?)
	) FOR UPDATE SKIP LOCKED)`,
		token.Workspace, token.CredentialID, maxAccessTokens-1).Error
	if err != nil {
		return err
	}
	return db.Create(token).Error
}

// FindCredentialByAccessToken reads the credential that an access token's hash stands for.
func FindCredentialByAccessToken(db *gorm.DB, hash []byte) (*Credential, error) {
	return first[Credential](db.Where("(workspace, id) IN (SELECT workspace, credential_id FROM access_tokens WHERE hash = ?)", hash))
}

// ReadToken lets an auditor's own tools read a workspace's history. Only its hash is stored.
type ReadToken struct {
	Workspace string `gorm:"primaryKey"`
	ID        string `gorm:"primaryKey"`
	Hash      []byte
	Name      string
	CreatedBy string
	CreatedAt time.Time
	ExpiresAt *time.Time
	RevokedAt *time.Time
}

// State is "active", "expired" or "revoked".
func (t *ReadToken) State(now time.Time) string {
	return (&Credential{ExpiresAt: t.ExpiresAt, RevokedAt: t.RevokedAt}).State(now)
}

func FindReadToken(db *gorm.DB, workspace, id string) (*ReadToken, error) {
	return byID[ReadToken](db, workspace, id)
}

// FindLiveReadToken reads a read-only token, of any workspace, that is neither revoked nor expired.
func FindLiveReadToken(db *gorm.DB, hash []byte) (*ReadToken, error) {
	return first[ReadToken](db.Where("hash = ? AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > now())", hash))
}

// ReadTokens lists a workspace's read-only tokens, oldest first.
func ReadTokens(db *gorm.DB, workspace string) ([]*ReadToken, error) {
	return all[ReadToken](db.Where("workspace = ?", workspace).Order("id"))
}
