package policy

import (
	"cmp"
	"maps"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
)

const (
	defaultMaxResult     = 8 << 20
	defaultMaxConcurrent = 2000
)

// Server is an MCP server or a remote agent: a URL with its headers, or a command with its environment.
type Server struct {
	Name, URL     string
	Headers, Env  map[string]string
	Command       []string
	MaxResult     int64
	MaxConcurrent int // calls in hand, from each node
	Kind          Kind
	Delegate      []string // bounds the token that a remote agent is lent
	// Expose holds the scope of each feature that is open.
	Expose map[Feature]string
	// Accounts are the server as each member with headers of their own reaches it.
	Accounts map[string]*Server
	Member   string // whose account this is, if anyone's
	// DestinationDigest covers all that the file says about where a call goes, and as whom. An approval is bound to it.
	DestinationDigest string
	// Referenced holds the values that stood behind each ${NAME}, and the secrets that were written out. Only Resolve sets it.
	Referenced []string

	secrets []string // that a stored file has written out
}

// Kind is the protocol that a server speaks.
type Kind string

const (
	MCP Kind = "mcp"
	A2A Kind = "a2a"
)

func (f serverFile) kind() Kind {
	if f.A2A.set() {
		return A2A
	}
	return MCP
}

// Feature is a part of MCP other than tools. Its name is that of the capability.
type Feature string

// A server offers the first two, and asks a client for the rest.
const (
	Resources   Feature = "resources"
	Prompts     Feature = "prompts"
	Sampling    Feature = "sampling"
	Elicitation Feature = "elicitation"
	Roots       Feature = "roots"
)

// For gives the settings for what is sent on a member's behalf: their own account's, else the workspace's.
func (s *Server) For(member string) *Server { return cmp.Or(s.Accounts[member], s) }

const (
	notInHeader = "\r\n\x00"
	notInEnv    = "\x00"
)

var (
	headerName        = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	referenceInOrigin = regexp.MustCompile(`^([^/?#]*//)?[^/?#]*` + reference.String())
	envName           = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)
)

func (c *compiler) compileServers(files []serverFile) {
	seen := uniqueNames{}
	for _, f := range files {
		c.unique(seen, f.Name, "server")
		if strings.Contains(f.Name.Value, ".") || strings.Contains(f.Name.Value, "__") {
			c.addf(f.Name.Line, `the server name %q cannot hold "." or "__", which part it from a tool's name`, f.Name.Value)
		}
		c.checkTransport(f)
		server := &Server{
			Name:      c.name(f.Name, "server"),
			URL:       cmp.Or(f.URL.Value, f.A2A.Value),
			Kind:      f.kind(),
			Delegate:  c.delegated(f),
			Command:   valuesOf(f.Command),
			Headers:   c.settings(f.Headers, "header", headerName, notInHeader),
			Env:       c.settings(f.Env, "variable", envName, notInEnv),
			MaxResult: int64(f.MaxResult.or(defaultMaxResult)),
			Expose:    c.expose(f.Expose),

			MaxConcurrent: int(positive(c, f.MaxConcurrent, "max_concurrent", defaultMaxConcurrent)),
		}
		server.DestinationDigest, server.secrets = server.digestDestination(), valuesOfSecrets(f.secrets())
		server.Accounts = c.accounts(*server, f.MemberHeaders)
		c.policy.Servers = append(c.policy.Servers, server)
		c.policy.servers[server.Name] = server
	}
}

func (c *compiler) delegated(f serverFile) (scopes []string) {
	if f.Delegate.set() && !f.A2A.set() {
		c.addf(f.Delegate.Line, "delegate goes with a2a; an MCP server is never given a token")
	}
	for _, scope := range f.Delegate.Value {
		scopes = append(scopes, c.scope(scope, false))
	}
	return scopes
}

func (c *compiler) expose(f *exposeFile) map[Feature]string {
	if f == nil {
		return nil
	}
	scopes := map[Feature]string{}
	for feature, scope := range map[Feature]text{
		Resources: f.Resources, Prompts: f.Prompts, Sampling: f.Sampling, Elicitation: f.Elicitation, Roots: f.Roots,
	} {
		if scope.set() {
			scopes[feature] = c.scope(scope, false)
		}
	}
	return scopes
}

func (c *compiler) accounts(shared Server, files []memberHeadersFile) map[string]*Server {
	accounts, seen := map[string]*Server{}, uniqueNames{}
	for _, f := range files {
		c.unique(seen, f.Member, "member")
		if shared.URL == "" {
			c.addf(f.Line, "member_headers go with url; a server with a command is one process for all members")
		}
		member := c.policy.Member(f.Member.Value)
		if member == nil {
			c.addf(f.Member.Line, "%q is not listed under members%s", f.Member.Value, suggestKey(f.Member.Value, c.policy.members))
			continue
		}
		account := shared
		account.Member, account.Headers = member.Email, map[string]string{}
		for _, headers := range []map[string]string{shared.Headers, c.settings(f.Headers, "header", headerName, notInHeader)} {
			for name, value := range headers {
				account.Headers[textproto.CanonicalMIMEHeaderKey(name)] = value
			}
		}
		account.DestinationDigest = account.digestDestination()
		accounts[member.Email] = &account
	}
	return accounts
}

// exposes reports whether some feature needs a scope, or one that a pattern covers.
func (p *Policy) exposes(pattern string) bool {
	for _, server := range p.Servers {
		for _, scope := range server.Expose {
			if matches(pattern, scope) {
				return true
			}
		}
	}
	return false
}

func valuesOf(written texts) (values []string) {
	for _, item := range written.Value {
		values = append(values, item.Value)
	}
	return values
}

func (c *compiler) checkTransport(f serverFile) {
	command, address := valuesOf(f.Command), cmp.Or(f.URL, f.A2A)
	switch {
	case address.set() == (len(command) > 0) || f.URL.set() && f.A2A.set():
		c.addf(f.Line, "the server %q needs either url or command or a2a", f.Name.Value)
	case f.A2A.set() && f.Expose != nil:
		c.addf(f.Expose.Line, "expose is for MCP servers; a remote agent has only the tool send")
	case address.set() && f.Env.set():
		c.addf(f.Env.Line, "env goes with command; a server with a url takes headers")
	case address.set():
		c.checkURL(address)
	case f.Headers.set():
		c.addf(f.Headers.Line, "headers go with url; a server with a command takes env")
	case strings.TrimSpace(command[0]) == "" ||
		len(command) == 1 && strings.Contains(command[0], " ") && !strings.HasPrefix(command[0], "/"):
		c.addf(f.Command.Line, "no shell reads command, so write it as a list of words: [program, argument, argument]")
	}
}

func (c *compiler) checkURL(written text) {
	switch address := webAddress(reference.ReplaceAllString(written.Value, "0")); {
	case referenceInOrigin.MatchString(written.Value):
		c.addf(written.Line, "in a url, ${NAME} can stand only after the host, as in https://tools.example.com/mcp?key=${NAME}")
	case address == nil:
		c.addf(written.Line, "url must be an http or https address, such as https://tools.example.com/mcp")
	case address.User != nil:
		c.addf(written.Line, `url cannot hold a user or password; use headers, such as Authorization: "Bearer ${TOKEN}"`)
	}
}

func (c *compiler) checkReferencesInURL(written text) {
	if strings.Contains(reference.ReplaceAllString(written.Value, ""), "${") {
		c.addf(written.Line, "url holds a ${ that is not of the form ${NAME}")
	}
}

func (c *compiler) settings(written settings, what string, form *regexp.Regexp, forbidden string) map[string]string {
	if len(written.Value) == 0 {
		return nil
	}
	values, seen := map[string]string{}, uniqueNames{}
	for _, name := range slices.Sorted(maps.Keys(written.Value)) {
		value := written.Value[name]
		if form == headerName {
			c.unique(seen, text{name, value.Line}, what)
		}
		switch {
		case !form.MatchString(name):
			c.addf(value.Line, "%q cannot be the name of a %s", name, what)
		case strings.ContainsAny(value.Value, forbidden):
			c.addf(value.Line, "the %s %s holds a line break or NUL", what, name)
		case strings.Contains(reference.ReplaceAllString(value.Value, ""), "${"):
			c.addf(value.Line, "the %s %s holds a ${ that is not of the form ${NAME}", what, name)
		}
		values[name] = value.Value
	}
	return values
}
