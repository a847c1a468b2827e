// Package oauth is the authorization server through which a person connects an MCP client.
//
// A consent becomes one ordinary credential. Access tokens only stand for it, so they come and go while a call that
// rests on it waits. Nothing is stored until a signed-in member consents: a registration travels, signed, in its
// client id, and an authorization request in its own address. So a stranger cannot fill the database.
package oauth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"gorm.io/gorm"

	"countersign/internal/authority"
)

// The endpoints, under the public URL.
const (
	AuthorizePath        = "/oauth/authorize"
	TokenPath            = "/oauth/token"
	RegisterPath         = "/oauth/register"
	RevokePath           = "/oauth/revoke"
	ServerMetadataPath   = "/.well-known/oauth-authorization-server"
	ResourceMetadataPath = "/.well-known/oauth-protected-resource"
)

type Options struct {
	PublicURL string
	SecretKey []byte
	// ClientHosts are the only hosts from which a client's metadata document is fetched.
	ClientHosts []Host
	Transport   http.RoundTripper // for those documents; the default one if nil
}

// Server is the authorization server. Any node answers any step of a flow.
type Server struct {
	options   Options
	db        *gorm.DB
	authority *authority.Service
}

func New(db *gorm.DB, auth *authority.Service, options Options) *Server {
	return &Server{options: options, db: db, authority: auth}
}

// Error is a refusal in the protocol's terms.
type Error struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (e *Error) Error() string { return e.Description }

// Status is the HTTP status that the refusal travels under.
func (e *Error) Status() int {
	if e.Code == invalidClient {
		return http.StatusUnauthorized
	}
	return http.StatusBadRequest
}

const (
	invalidRequest  = "invalid_request"
	invalidClient   = "invalid_client"
	invalidGrant    = "invalid_grant"
	invalidTarget   = "invalid_target"
	invalidMetadata = "invalid_client_metadata"
	invalidRedirect = "invalid_redirect_uri"
)

// notInDescription is what RFC 6749 bars from an error's description.
var notInDescription = regexp.MustCompile(`[^\x20\x21\x23-\x5b\x5d-\x7e]`)

func refuse(code, format string, args ...any) *Error {
	return &Error{code, notInDescription.ReplaceAllString(fmt.Sprintf(format, args...), "'")}
}

// refuseRepeats holds a request to one value a parameter, so that no two readers can take it differently.
func refuseRepeats(parameters url.Values) error {
	for name, values := range parameters {
		if len(values) > 1 {
			return refuse(invalidRequest, "the parameter %.40s is given more than once", name)
		}
	}
	return nil
}

func (s *Server) read(ctx context.Context) *gorm.DB { return s.db.WithContext(ctx) }

var encoding = base64.RawURLEncoding

// sign derives from a text what only a holder of the secret key can.
func (s *Server) sign(purpose, text string) string {
	mac := hmac.New(sha256.New, s.options.SecretKey)
	mac.Write([]byte("oauth " + purpose + "\x00" + text))
	return encoding.EncodeToString(mac.Sum(nil))
}

func same(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }
