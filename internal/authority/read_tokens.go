package authority

import (
	"context"
	"crypto/rand"
	"strings"
	"time"
	"unicode/utf8"

	"countersign/internal/api"
	"countersign/internal/api/spell"
	"countersign/internal/ledger"
	"countersign/models"
)

const readTokenPrefix = "csr_"

// CreateReadToken makes a token that reads a workspace's whole history, masked, and can do nothing else.
// A lifetime of zero never ends.
func (s *Service) CreateReadToken(ctx context.Context, person Person, name string, lifetime time.Duration) (string, error) {
	token := readTokenPrefix + rand.Text() + rand.Text()
	name = strings.TrimSpace(name)
	return token, s.Commit(ctx, person, ledger.Needs{}, func(tx Tx) error {
		if err := tx.Access.mustOwn("create a read-only token"); err != nil {
			return err
		}
		if name == "" || utf8.RuneCountInString(name) > api.MaxName {
			return api.Refuse(api.Invalid, "invalid_name",
				"a read-only token needs a name of at most %d characters, to say whose it is", api.MaxName)
		}
		stored := &models.ReadToken{
			Workspace: person.Workspace, ID: models.NewID("read"), Hash: models.HashSecret(token), Name: spell.Out(name),
			CreatedBy: person.Author(), CreatedAt: tx.Now,
		}
		if lifetime != 0 {
			stored.ExpiresAt = new(tx.Now.Add(lifetime))
		}
		tx.Log(models.Event{Kind: models.EventReadTokenCreated, Author: stored.CreatedBy, Detail: models.EventDetail{
			Subject: stored.ID, Digest: models.PayloadDigest(nil, stored.Hash),
		}})
		return tx.DB().Create(stored).Error
	})
}

// RevokeReadToken ends a read-only token at once, on every node.
func (s *Service) RevokeReadToken(ctx context.Context, person Person, id string) error {
	return s.Commit(ctx, person, ledger.Needs{}, func(tx Tx) error {
		if err := tx.Access.mustOwn("revoke a read-only token"); err != nil {
			return err
		}
		stored, err := models.FindReadToken(tx.DB(), person.Workspace, id)
		if err != nil {
			return err
		}
		return tx.revokeReadToken(stored, person.Author())
	})
}

func (tx Tx) revokeReadToken(token *models.ReadToken, author string) error {
	if token.RevokedAt != nil {
		return nil
	}
	tx.Log(models.Event{Kind: models.EventReadTokenRevoked, Author: author, Detail: models.EventDetail{Subject: token.ID}})
	return tx.DB().Model(token).Update("revoked_at", tx.Now).Error
}
