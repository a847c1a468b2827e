package oauth

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

const (
	codeGrant    = "authorization_code"
	refreshGrant = "refresh_token"

	noSecret      = "none"
	secretInBasic = "client_secret_basic"
	secretInForm  = "client_secret_post"
)

var (
	grantTypes    = []string{codeGrant, refreshGrant}
	responseTypes = []string{"code"}
	authMethods   = []string{noSecret, secretInBasic, secretInForm}

	// endpointAddress is the path and query of an MCP endpoint, or of the origin, which stands for them all.
	endpointAddress = regexp.MustCompile(`^(?:/mcp(?:/([A-Za-z0-9_-]{1,100}))?)?/?(?:\?names=plain)?$`)
)

// ServerMetadata is the document of RFC 8414.
type ServerMetadata struct {
	oauthex.AuthServerMeta
	JWKSURI string `json:"jwks_uri,omitempty"` // hides the library's, which is written even when empty
}

func (s *Server) Metadata() ServerMetadata {
	issuer := s.options.PublicURL
	return ServerMetadata{AuthServerMeta: oauthex.AuthServerMeta{
		Issuer:                issuer,
		AuthorizationEndpoint: issuer + AuthorizePath,
		TokenEndpoint:         issuer + TokenPath,
		RegistrationEndpoint:  issuer + RegisterPath,
		RevocationEndpoint:    issuer + RevokePath,

		ResponseTypesSupported:                 responseTypes,
		ResponseModesSupported:                 []string{"query"},
		GrantTypesSupported:                    grantTypes,
		TokenEndpointAuthMethodsSupported:      authMethods,
		RevocationEndpointAuthMethodsSupported: authMethods,
		CodeChallengeMethodsSupported:          []string{"S256"},

		ClientIDMetadataDocumentSupported:          len(s.options.ClientHosts) > 0,
		AuthorizationResponseIssParameterSupported: true,
	}}
}

// ResourceMetadata describes the endpoint at a path and query, as RFC 9728 says, or is nil if there can be none.
// It answers alike for every server's name, so it tells a stranger nothing about a workspace.
func (s *Server) ResourceMetadata(address string) *oauthex.ProtectedResourceMetadata {
	if !endpointAddress.MatchString(address) {
		return nil
	}
	return &oauthex.ProtectedResourceMetadata{
		Resource: s.options.PublicURL + address, ResourceName: "Countersign",
		AuthorizationServers: []string{s.options.PublicURL}, BearerMethodsSupported: []string{"header"},
	}
}

// ResourceMetadataURL is where the endpoint at a path and query is described.
func ResourceMetadataURL(publicURL, address string) string {
	if !endpointAddress.MatchString(address) {
		address = "/mcp"
	}
	return publicURL + ResourceMetadataPath + address
}

// serverOf reads a resource parameter: the server that it names, or "" for the whole gateway. Clients of revision
// 2025-03-26 send none.
func (s *Server) serverOf(resource string) (string, error) {
	if resource == "" {
		return "", nil
	}
	u, err := url.Parse(resource)
	if err == nil && u.User == nil && u.Fragment == "" && strings.EqualFold(u.Scheme+"://"+u.Host, s.options.PublicURL) {
		if match := endpointAddress.FindStringSubmatch(u.RequestURI()); match != nil {
			return match[1], nil
		}
	}
	return "", refuse(invalidTarget, "the resource must be %s/mcp, or a server's address under it", s.options.PublicURL)
}
