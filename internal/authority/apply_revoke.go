package authority

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"gorm.io/gorm"

	"countersign/internal/ledger"
	"countersign/internal/rules/policy"
	"countersign/models"
)

// unsupported are the tokens and standing grants that a policy no longer supports. They are revoked with it, so that undoing
// the change revives none.
type unsupported struct {
	tokens     []*models.Credential
	readTokens []*models.ReadToken
	grants     []*models.Grant
}

func findUnsupported(db *gorm.DB, before, p *policy.Policy) (unsupported, error) {
	const live = "revoked_at IS NULL AND (expires_at IS NULL OR expires_at > now())"
	// Delegated tokens end with those that they come from.
	tokens, tokensErr := models.Credentials(db.Where(live).Where("created_by NOT LIKE 'agent:%'"), p.Workspace)
	readTokens, readErr := models.ReadTokens(db.Where(live), p.Workspace)
	grants, grantsErr := models.Grants(db.Where("revoked_at IS NULL AND until > now()"), p.Workspace)
	return unsupported{
		tokens:     slices.DeleteFunc(tokens, func(token *models.Credential) bool { return tokenStands(token, p) }),
		readTokens: slices.DeleteFunc(readTokens, func(token *models.ReadToken) bool { return makerUnder(p, token.CreatedBy).Owner() }),
		grants:     slices.DeleteFunc(grants, func(grant *models.Grant) bool { return grantStands(grant, before, p) }),
	}, errors.Join(tokensErr, readErr, grantsErr)
}

// makerUnder is what a policy lets the author of a token do.
func makerUnder(p *policy.Policy, author string) *Access {
	if strings.HasPrefix(author, operatorPrefix) && p.Member(author) == nil {
		return &Access{Policy: p, Member: &policy.Member{Role: policy.Owner}}
	}
	return &Access{Policy: p, Member: cmp.Or(p.Member(author), &policy.Member{Email: author})}
}

func tokenStands(token *models.Credential, p *policy.Policy) bool {
	named := p.Agent(token.Agent) != nil && (token.Member == "" || p.Member(token.Member) != nil)
	return named && makerUnder(p, token.CreatedBy).MayIssue(token.Actor)
}

// grantStands is false once the file has changed where a grant's calls go, who may approve them, or what a rule that its
// grantor saw means.
func grantStands(grant *models.Grant, before, p *policy.Policy) bool {
	name, _, _ := strings.Cut(grant.Tool, ".")
	was, now := before.Server(name), p.Server(name)
	if was != nil && (now == nil || was.For(grant.Member).DestinationDigest != now.For(grant.Member).DestinationDigest) {
		return false
	}
	if slices.ContainsFunc(p.Rewritten(before, grant.Rules), p.HasRule) {
		return false
	}
	return couldApprove(p, grant)
}

func (o unsupported) describe() (sentences []string) {
	for _, token := range o.tokens {
		name := ""
		if token.Name != "" {
			name = fmt.Sprintf(" (%s)", token.Name)
		}
		sentences = append(sentences, fmt.Sprintf("Revokes the token %s%s of the agent %s, made by %s for %s.",
			token.ID, name, token.Agent, token.CreatedBy, cmp.Or(token.Member, "nobody")))
	}
	for _, token := range o.readTokens {
		sentences = append(sentences,
			fmt.Sprintf("Revokes the read-only token %s (%s), made by %s.", token.ID, token.Name, token.CreatedBy))
	}
	for _, grant := range o.grants {
		sentences = append(sentences, fmt.Sprintf("Revokes the standing grant %s of %s to the agent %s, made by %s.", grant.ID, grant.Tool,
			grant.Agent, grant.Grantor))
	}
	return sentences
}

// revokeUnsupported says in words what it revoked.
func (tx Tx) revokeUnsupported(before, p *policy.Policy, author string) ([]string, error) {
	lost, err := findUnsupported(tx.DB(), before, p)
	for _, token := range lost.tokens {
		err = cmp.Or(err, tx.revokeCredential(token, author))
	}
	for _, token := range lost.readTokens {
		err = cmp.Or(err, tx.revokeReadToken(token, author))
	}
	for _, grant := range lost.grants {
		err = cmp.Or(err, tx.RevokeGrant(grant, author))
	}
	return lost.describe(), err
}

// revokeUnsupported holds tokens and grants to a version that is in force already.
func (s *Service) revokeUnsupported(ctx context.Context, p *policy.Policy, version int, author string) (revoked []string, err error) {
	if lost, err := findUnsupported(s.db.Read(ctx), p, p); err != nil || lost.describe() == nil {
		return nil, err
	}
	err = s.Commit(ctx, Recorder(p.Workspace), ledger.Needs{}, func(tx Tx) (err error) {
		if tx.Workspace.PolicyVersion != version {
			return ErrStale
		}
		revoked, err = tx.revokeUnsupported(p, p, author)
		return err
	})
	return revoked, err
}

// RevokeUnsupported is for a node that starts. A database of format 1 can hold tokens of owners who have left.
func (s *Service) RevokeUnsupported(ctx context.Context) error {
	workspaces, err := models.Workspaces(s.db.Read(ctx))
	for _, workspace := range workspaces {
		failure := s.Prepare(ctx, Fresh{System(workspace.Name)}, func(now Standing) error {
			revoked, err := s.revokeUnsupported(ctx, now.Auth.Policy, now.Auth.Version, models.System)
			for _, sentence := range revoked {
				slog.Warn("the maker of a token or a grant may no longer make it", "workspace", workspace.Name, "change", sentence)
			}
			return err
		})
		if !IsUnreadable(failure) { // it lets nobody in
			err = cmp.Or(err, failure)
		}
	}
	return err
}
