// Package views holds the console's pages and their parts, as templ components.
//
// A view reads nothing: its handler gives it all that it shows. Whatever an agent, a tool or a person wrote goes
// through Text, Lines or Document, which spell out the characters that a reader would miss.
package views

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"countersign/internal/authority"
)

// Section is an entry of the navigation.
type Section struct{ Name, Path string }

// The sections of a workspace.
var (
	InboxSection    = Section{"Inbox", ""}
	HistorySection  = Section{"History", "/history"}
	OverviewSection = Section{"Overview", "/overview"}
	ActivitySection = Section{"Activity", "/activity"}
	AgentsSection   = Section{"Agents", "/agents"}
	ServersSection  = Section{"Servers", "/servers"}
	GrantsSection   = Section{"Grants", "/grants"}
	PolicySection   = Section{"Policy", "/policy"}
	NoticesSection  = Section{"Notices", "/notices"}

	sections = []Section{
		InboxSection, HistorySection, OverviewSection, ActivitySection,
		AgentsSection, ServersSection, GrantsSection, PolicySection, NoticesSection,
	}
)

// Page is what the layout needs to know of one page.
type Page struct {
	Title   string
	Section Section
	Narrow  bool   // a single panel, such as the sign-in
	Done    string // what the last form did
	Warning string // the same, where that is less than was asked for
	Problem string // why the last form was refused

	Following Following
	// OwnBanners says that the body shows the pauses, and keeps itself up to date.
	OwnBanners bool
	// AfterClick says that another page led to this one, so the second half of a double click may be on its way.
	AfterClick bool
}

// Viewer is the person who is looking.
type Viewer struct {
	Email      string // empty if nobody is signed in
	Workspaces []string
	Access     *authority.Access // nil outside a workspace
}

type viewerKey struct{}

// WithViewer returns a context in which components render for a viewer.
func WithViewer(ctx context.Context, viewer Viewer) context.Context {
	return context.WithValue(ctx, viewerKey{}, viewer)
}

func viewerOf(ctx context.Context) Viewer {
	viewer, _ := ctx.Value(viewerKey{}).(Viewer)
	return viewer
}

func accessOf(ctx context.Context) *authority.Access { return viewerOf(ctx).Access }

// WorkspacePath is the path of a workspace's inbox, under which its other pages lie.
func WorkspacePath(workspace string) string { return "/w/" + url.PathEscape(workspace) }

// at is a path within the viewer's workspace, such as at(ctx, "/history").
func at(ctx context.Context, path string) string {
	return WorkspacePath(accessOf(ctx).Workspace) + path
}

// withQuery adds to a path the parameters that have a value.
func withQuery(path string, parameters map[string]string) string {
	query := url.Values{}
	for name, value := range parameters {
		if value != "" {
			query.Set(name, value)
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// onlyIf gives a value if a condition holds, and otherwise the zero value.
func onlyIf[T any](condition bool, value T) (result T) {
	if condition {
		return value
	}
	return result
}

// LinkIf makes a link to another page of a list, which is left out unless that page exists.
func LinkIf(exists bool, label, url string) PageLink { return onlyIf(exists, PageLink{label, url}) }

func operationPath(ctx context.Context, id string) string { return at(ctx, "/operations/"+id) }

func runPath(ctx context.Context, id string) string { return at(ctx, "/runs/"+id) }

func policyPath(ctx context.Context, version int) string {
	return at(ctx, "/policy?version="+strconv.Itoa(version))
}

func (p Page) fullTitle(ctx context.Context) string {
	if access := accessOf(ctx); access != nil {
		return p.Title + " · " + access.Workspace + " · Countersign"
	}
	return p.Title + " · Countersign"
}
