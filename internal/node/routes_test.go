package node_test

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/api"
)

// Who gets past a route's checks. A caller from another workspace is "other KIND", and is let in only to what is theirs.
const (
	ownAgent   = "agent" // the records are in a run that the delegated token does not share
	anyAgent   = "agent, delegated, other agent, other delegated"
	mcpClients = anyAgent + ", oauth, other oauth"
	readers    = "reader, other reader"
	people     = "member, grantor, auditor, owner"
	anyPerson  = people + ", other member, other grantor, other auditor, other owner"
	mayRead    = "grantor, auditor, owner"
	readAll    = "auditor, owner"
	everyone   = mcpClients + ", " + readers + ", " + anyPerson + ", nobody"
)

// routes are tried in order. A body's $NAME and a path's parameters stand for records made for that row.
var routes = []struct{ route, admits, body string }{
	{"GET /healthz", everyone, ""},
	{"GET /readyz", everyone, ""},
	{"GET /static/*", everyone, ""},
	{"GET /api/v1/openapi.json", everyone, ""},
	{"GET /api/v1/openapi.yaml", everyone, ""},
	{"GET /api/v1/openapi-3.0.json", everyone, ""},
	{"GET /api/v1/openapi-3.0.yaml", everyone, ""},
	{"GET /.well-known/oauth-authorization-server", everyone, ""},
	{"GET /.well-known/oauth-protected-resource", everyone, ""},
	{"GET /.well-known/oauth-protected-resource/*", everyone, ""},
	{"POST /oauth/register", everyone, "{}"},
	{"POST /oauth/token", "", "grant_type=refresh_token&refresh_token=x&client_id=x"},
	{"POST /oauth/revoke", "", "token=x&client_id=x"},
	{"GET /oauth/authorize", anyPerson, ""},
	{"POST /oauth/authorize", anyPerson, ""},

	{"POST /mcp", mcpClients, ping},
	{"POST /mcp/", mcpClients, ping},
	{"POST /mcp/:server", mcpClients, ping},

	{"POST /api/v1/preflight", anyAgent, "{}"},
	{"POST /api/v1/operations", anyAgent, "{}"},
	{"GET /api/v1/operations", anyAgent, ""},
	{"GET /api/v1/operations/:id", ownAgent, ""},
	{"POST /api/v1/operations/:id/cancel", ownAgent, "{}"},
	{"POST /api/v1/operations/:id/repeat", ownAgent, "{}"},
	{"POST /api/v1/operations/:id/claim", ownAgent, "{}"},
	{"POST /api/v1/operations/:id/report", ownAgent, `{"outcome":"confirmed"}`},
	{"POST /api/v1/runs", "agent, other agent", "{}"},
	{"GET /api/v1/runs/:id", ownAgent, ""},
	{"GET /api/v1/runs/:id/resume", ownAgent, ""},
	{"POST /api/v1/runs/:id/intent", ownAgent, `{"intent":"Another."}`},
	{"POST /api/v1/runs/:id/usage", ownAgent, `{"model_calls":1}`},
	{"POST /api/v1/runs/:id/finish", ownAgent, "{}"},
	{"POST /api/v1/runs/:id/cancel", ownAgent, "{}"},
	{"POST /api/v1/runs/:id/notes", ownAgent, note},
	{"GET /api/v1/runs/:id/notes", ownAgent, ""},
	{"PATCH /api/v1/notes/:id", ownAgent, `{"text":"Corrected."}`},
	{"DELETE /api/v1/notes/:id", ownAgent, ""},
	{"POST /api/v1/credentials", anyAgent, "{}"},
	{"DELETE /api/v1/credentials/:id", "agent", ""},
	{"GET /api/v1/audit/operations", readers, ""},
	{"GET /api/v1/audit/runs", readers, ""},
	{"GET /api/v1/audit/events", readers, ""},
	{"GET /api/v1/audit/checkpoint", readers, ""},

	{"GET /w/:workspace", people, ""},
	{"GET /w/:workspace/", people, ""},
	{"GET /w/:workspace/live", people, ""},
	{"GET /w/:workspace/following", people, ""},
	{"GET /w/:workspace/next", people, ""},
	{"GET /w/:workspace/review", people, ""},
	{"GET /w/:workspace/review/outcomes", people, ""},
	{"POST /w/:workspace/review", people, ""},
	{"GET /w/:workspace/operations/:id", mayRead, ""},
	{"POST /w/:workspace/operations/:id", "grantor", "decision=deny&digest=$DIGEST"},
	{"POST /w/:workspace/operations/:id/:decision", "grantor", "digest=$DIGEST"},
	{"GET /w/:workspace/operations/:id/events/:seq", mayRead, ""},
	{"GET /w/:workspace/operations/:id/perform", people, ""},
	{"GET /w/:workspace/operations/:id/reopen", people, ""},
	{"GET /w/:workspace/operations/:id/case", mayRead, ""},
	{"GET /w/:workspace/operations/:id/grant", "grantor", ""},
	{"POST /w/:workspace/operations/:id/grant", "grantor", "digest=$DIGEST"},
	{"GET /w/:workspace/grants", people, ""},
	{"POST /w/:workspace/grants/:id/revoke", "grantor, owner", ""},
	{"GET /w/:workspace/agents", people, ""},
	{"GET /w/:workspace/agents/:agent", people, ""},
	{"POST /w/:workspace/agents/:agent", "owner", "scope=billing:read&span=$SPAN"},
	{"POST /w/:workspace/agents/:agent/tokens/:id/revoke", "owner", ""},
	{"POST /w/:workspace/pause", "owner", "agent=reader"},
	{"POST /w/:workspace/resume", "owner", "agent=reader"},
	{"GET /w/:workspace/servers", people, ""},
	{"POST /w/:workspace/servers", "owner", "tool=billing.refund"},
	{"GET /w/:workspace/policy", people, ""},
	{"GET /w/:workspace/history", people, ""},
	{"POST /w/:workspace/history/export", people, "format=csv"},
	{"GET /w/:workspace/runs/:id", mayRead, ""},
	{"POST /w/:workspace/runs/:id/bundle", readAll, ""},
	{"GET /w/:workspace/overview", people, ""},
	{"GET /w/:workspace/activity", people, ""},
	{"POST /w/:workspace/activity/verify", readAll, ""},
	{"GET /w/:workspace/notices", people, ""},
	{"POST /w/:workspace/notices/retry", "owner", ""},

	{"GET /sign-in", everyone, ""},
	{"GET /sign-in/sent", everyone, ""},
	{"POST /sign-in/email", everyone, "email=stranger@example.com"},
	{"GET /sign-in/link/:secret", everyone, ""},
	{"POST /sign-in/link/:secret", everyone, ""},
	{"GET /sign-in/oidc", everyone, ""},
	{"GET /sign-in/oidc/callback", everyone, ""},
	{"GET /", anyPerson, ""},
	{"GET /account", anyPerson, ""},
	{"POST /account/sign-ins/:id/end", "owner", ""},
	{"POST /sign-out", anyPerson, ""},
}

const (
	ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	note = `{"kind":"fact","source":"a test","text":"` + private + `"}`
)

func TestEveryRouteAsEveryCaller(t *testing.T) {
	t.Parallel()
	w := startWorld(t)
	var listed []string
	for _, row := range routes {
		listed = append(listed, row.route)
	}
	require.ElementsMatch(t, listed, w.served(), "every route needs a row")

	for _, row := range routes {
		method, route, _ := strings.Cut(row.route, " ")
		admits, records := strings.Split(row.admits, ", "), w.recordsFor(route)
		for _, c := range w.callers {
			if slices.Contains(admits, c.name) || c.name == forger && (method == http.MethodGet || row.admits == everyone && !strings.HasPrefix(route, "/sign-in")) {
				continue // another site can neither read what it gets, nor gain from what needs no cookie
			}
			got := w.tryAbout(c, method, route, row.body, records)
			assert.True(t, got.refused(), "%s let in %s: %d %.200s", row.route, c.name, got.status, got.body)
			assert.False(t, c.sawTooMuch(got), "%s showed %s what is not theirs", row.route, c.name)
		}
		if records.operation != "" {
			assert.Equal(t, api.Blocked, w.Operation(records.operation).State, row.route)
		}
		for _, c := range w.callers {
			if slices.Contains(admits, c.name) {
				got := w.tryAbout(c, method, route, row.body, w.recordsFor(route))
				assert.False(t, got.refused() || got.status == http.StatusInternalServerError, "%s kept out %s: %d %.200s", row.route, c.name, got.status, got.body)
				assert.False(t, c.sawTooMuch(got), "%s showed %s what is not theirs", row.route, c.name)
			}
		}
	}
}

// tryAbout also names the latest event of the records' operation.
func (w *world) tryAbout(c caller, method, route, body string, r records) answer {
	return w.try(c, method, w.withEvent(route, r), body, r)
}

func (w *world) withEvent(route string, r records) string {
	if !strings.Contains(route, ":seq") {
		return route
	}
	return strings.Replace(route, ":seq", strconv.FormatInt(w.Operation(r.id).LastSeq, 10), 1)
}

// served leaves out CORS's preflights, and all of the MCP endpoint's methods but one, since they share its checks.
func (w *world) served() (served []string) {
	for _, r := range w.Routes() {
		if r.Method != echo.RouteNotFound && r.Method != http.MethodOptions && (!strings.HasPrefix(r.Path, "/mcp") || r.Method == http.MethodPost) {
			served = append(served, r.Method+" "+r.Path)
		}
	}
	return served
}

func (c caller) sawTooMuch(got answer) bool {
	return strings.Contains(got.body, private) && !slices.Contains([]string{"agent", "oauth", "reader", "grantor", "auditor", "owner"}, c.name)
}

func (a answer) refused() bool {
	return a.status == http.StatusUnauthorized || a.status == http.StatusForbidden || a.status == http.StatusNotFound ||
		strings.HasPrefix(a.header.Get("Location"), "/sign-in?next=")
}
