package mcp

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"countersign/internal/relay"
)

const (
	// maxPlainName is the longest tool name that the strictest models take.
	maxPlainName = 64
	digestDigits = 12
)

// endpoint is which tools a URL serves, and how it writes their names.
type endpoint struct {
	server string // empty: all of them
	plain  bool
}

func endpointOf(server string, address *url.URL) (endpoint, error) {
	e := endpoint{server: server, plain: address.RawQuery == "names=plain"}
	if strings.Contains(server, ".") {
		return e, noSuchServer(server)
	}
	if address.RawQuery != "" && !e.plain {
		return e, badRequest("the only query that this endpoint takes is names=plain")
	}
	return e, nil
}

func noSuchServer(name string) error {
	return invalidRequest(http.StatusNotFound, "the workspace has no server named %.100q", name)
}

// checkEndpoint also checks that the token is still valid.
func (x *exchange) checkEndpoint() error {
	has, err := x.Relay.HasServer(x.ctx, x.agent, x.server)
	if err == nil && !has && x.server != "" {
		return noSuchServer(x.server)
	}
	return err
}

var (
	notPlain     = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	endsInDigest = regexp.MustCompile(`-[0-9a-f]{12}$`)
)

// listedName gives the name under which the endpoint lists a tool. A plain name depends on no other tool, so it is stable,
// and ends in a digest of the full name wherever it could not be read back.
func (e endpoint) listedName(tool relay.Tool) string {
	name := tool.Name
	switch {
	case e.server == "" && e.plain:
		name = tool.Server + "__" + tool.Name
	case e.server == "":
		return tool.FullName()
	}
	if !e.plain || len(name) <= maxPlainName && !notPlain.MatchString(name) && !endsInDigest.MatchString(name) &&
		e.parseName(name) == tool.FullName() {
		return name
	}
	name = notPlain.ReplaceAllString(name, "_")
	sum := sha256.Sum256([]byte(tool.FullName()))
	return name[:min(len(name), maxPlainName-digestDigits-1)] + "-" + hex.EncodeToString(sum[:])[:digestDigits]
}

// parseName is the reverse of listedName for a name without a digest.
func (e endpoint) parseName(name string) string {
	switch {
	case name == "":
	case e.server != "":
		return e.server + "." + name
	case e.plain && !strings.Contains(name, "."):
		return strings.Replace(name, "__", ".", 1)
	}
	return name
}

type digestName struct{ workspace, server, name string }

// fullName gives the name that the workspace file uses.
func (x *exchange) fullName(name string) (string, error) {
	if !x.plain || !endsInDigest.MatchString(name) {
		return x.parseName(name), nil
	}
	key := digestName{x.agent.Workspace(), x.server, name}
	if full, known := x.fullNames.Load(key); known {
		return full.(string), nil
	}
	names, err := x.Relay.ToolNames(x.ctx, x.agent)
	for _, full := range names {
		server, own, _ := strings.Cut(full, ".")
		if (x.server == "" || x.server == server) && x.listedName(relay.Tool{Server: server, Name: own}) == name {
			x.fullNames.Store(key, full)
			return full, nil
		}
	}
	return x.parseName(name), err
}
