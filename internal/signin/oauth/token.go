package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/models"
)

const (
	day        = 24 * time.Hour
	accessLife = time.Hour
	// ConnectionLife is how long a consent can be refreshed.
	ConnectionLife = 90 * day
	// credentialGrace is how much longer its credential lasts, so that the last calls can still wait for approval.
	credentialGrace = 7 * day
)

var verifierShape = regexp.MustCompile(`^[A-Za-z0-9._~-]{43,128}$`)

// Tokens is the token endpoint's answer.
type Tokens struct {
	AccessToken  string `json:"access_token"`
	TokenType    string `json:"token_type"`
	ExpiresIn    int    `json:"expires_in"`
	RefreshToken string `json:"refresh_token"`
	Scope        string `json:"scope"`
}

func (s *Server) Token(ctx context.Context, caller Caller, form url.Values) (tokens *Tokens, err error) {
	if err := cmp.Or(refuseRepeats(form), s.authenticate(caller)); err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx) // hanging up must neither leave a credential half made nor spare one from revocation
	switch form.Get("grant_type") {
	case codeGrant:
		tokens, err = s.redeem(ctx, caller, form)
	case refreshGrant:
		tokens, err = s.refresh(ctx, caller, form)
	default:
		return nil, refuse("unsupported_grant_type", "grant_type must be %s or %s, in a form-encoded body", codeGrant, refreshGrant)
	}
	if refusal, ok := errors.AsType[*api.Refusal](err); ok {
		return nil, refuse(invalidGrant, "%s", refusal.Message)
	} else if errors.Is(err, models.ErrNotFound) {
		return nil, refuse(invalidGrant, "the code or refresh token is unknown, has expired or is another client's")
	}
	return tokens, err
}

// redeem turns a code into a credential. A second redemption revokes what the first made, but only if it is right in
// every other way: whoever has merely seen a code can end nothing (OAuth 2.1, section 4.1.3).
func (s *Server) redeem(ctx context.Context, caller Caller, form url.Values) (*Tokens, error) {
	c, err := findConsent(s.read(ctx).Where("code_hash = ?", models.HashSecret(form.Get("code"))), caller)
	if err != nil {
		return nil, err
	}
	server, err := s.audience(c, form.Get("resource"))
	if err := cmp.Or(c.checkProof(form), err); err != nil {
		return nil, err
	}
	if c.CredentialID != "" {
		return nil, s.replayed(ctx, c, "code")
	}
	order := authority.TokenOrder{Agent: c.Agent, Scopes: c.Scopes, Name: c.ClientName, Lifetime: ConnectionLife + credentialGrace}
	credential, err := s.authority.ConnectClient(ctx, authority.Member(c.Workspace, c.Member), order)
	if err != nil {
		return nil, err
	}
	c.CredentialID = credential.ID
	tokens, err := s.issue(ctx, c, server, refreshPrefix+rand.Text()+"."+rand.Text()+rand.Text())
	if err != nil {
		return nil, err
	}
	if won, err := advance(s.read(ctx).Where("credential_id = ''"), c, tokens.RefreshToken); err != nil || won {
		return tokens, err
	}
	if err := s.authority.DisconnectClient(ctx, c.credential(), "replayed-code"); err != nil {
		return nil, err
	}
	return s.redeem(ctx, caller, form) // another request redeemed it meanwhile, which this now finds
}

func (c *consent) checkProof(form url.Values) error {
	verifier := form.Get("code_verifier")
	if !verifierShape.MatchString(verifier) || !same(oauth2.S256ChallengeFromVerifier(verifier), c.Challenge) {
		return refuse(invalidGrant, "the code_verifier does not match the code_challenge")
	}
	if asked := form.Get("redirect_uri"); asked != "" {
		if to := parseRedirect(asked); to == nil || to.String() != c.RedirectURI {
			return refuse(invalidGrant, "the redirect_uri is not the one that the code was sent to")
		}
	}
	return nil
}

// audience is the server for which a token is asked. It can be narrower than the consent's, and never wider.
func (s *Server) audience(c *consent, resource string) (string, error) {
	if resource == "" {
		return c.Server, nil
	}
	server, err := s.serverOf(resource)
	if err == nil && c.Server != "" && server != c.Server {
		return "", refuse(invalidTarget, "the consent is only for %s/mcp/%s", s.options.PublicURL, c.Server)
	}
	return server, err
}

func (s *Server) issue(ctx context.Context, c *consent, server, refreshToken string) (*Tokens, error) {
	token, err := s.authority.NewAccessToken(ctx, c.credential(), server, accessLife)
	if err != nil {
		return nil, err
	}
	return &Tokens{token, "Bearer", int(accessLife.Seconds()), refreshToken, strings.Join(c.Scopes, " ")}, nil
}

// replayed ends a connection whose secret two parties may hold.
func (s *Server) replayed(ctx context.Context, c *consent, secret string) error {
	return cmp.Or[error](
		s.authority.DisconnectClient(ctx, c.credential(), "replayed-"+secret),
		refuse(invalidGrant, "this %s was used before, so the connection has been revoked; connect again", secret),
	)
}
