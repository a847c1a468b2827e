package relay

import (
	"context"
	"maps"
	"slices"
	"strings"

	"countersign/internal/authority"
	"countersign/internal/rules/inputschema"
	"countersign/internal/rules/policy"
)

// Tool is a served tool as an agent is shown it. Being shown one is no permission to call it.
type Tool struct {
	Server     string
	Name       string // the server's own
	Definition []byte // the pinned one, whole but for the argument that Countersign fills in
}

// FullName is the name that operations and the workspace file use.
func (t Tool) FullName() string { return t.Server + "." + t.Name }

// Tools lists the served tools whose scope the agent holds or may request, by name: one server's, or with "" all.
func (s *Service) Tools(ctx context.Context, agent authority.Agent, server string) ([]Tool, error) {
	who, err := s.authority.Check(ctx, agent)
	if err != nil {
		return nil, err
	}
	s.servers.AwaitFirstListings(ctx, who.Auth, server)
	if who, err = s.authority.Check(ctx, agent); err != nil { // with what those pinned
		return nil, err
	}
	return visibleTools(who, server), nil
}

func visibleTools(who authority.Bearer, server string) (tools []Tool) {
	scopes := who.UsableScopes()
	for name, pinned := range who.Auth.Tools {
		if server != "" && pinned.Server != server {
			continue
		}
		if tool, visible := visibleTool(who.Auth, name, pinned, scopes); visible {
			tools = append(tools, tool)
		}
	}
	slices.SortFunc(tools, func(a, b Tool) int { return strings.Compare(a.FullName(), b.FullName()) })
	return tools
}

// ToolNames lists the full names of all the workspace's pinned tools, visible to the agent or not, for a handler that has
// to map another spelling back to one. They are not for showing to the agent.
func (s *Service) ToolNames(ctx context.Context, agent authority.Agent) ([]string, error) {
	who, err := s.authority.Check(ctx, agent)
	if err != nil {
		return nil, err
	}
	return slices.Collect(maps.Keys(who.Auth.Tools)), nil
}

// Definition is a tool's pinned definition as this node last knew it, or nil. It reads no database once the workspace
// is known, and is for shaping a message, not for showing or deciding.
func (s *Service) Definition(ctx context.Context, agent authority.Agent, tool string) []byte {
	if auth, err := s.authority.Remembered(ctx, agent.Workspace()); err == nil && auth.Tools[tool] != nil {
		return auth.Tools[tool].Pinned
	}
	return nil
}

func (s *Service) HasServer(ctx context.Context, agent authority.Agent, name string) (bool, error) {
	who, err := s.authority.Check(ctx, agent)
	return err == nil && who.Auth.Policy.Server(name) != nil, err
}

func visibleTool(auth *authority.Snapshot, name string, pinned *authority.PinnedTool, scopes []string) (Tool, bool) {
	entries := auth.Policy.EntriesFor(name)
	usable := func(entry *policy.Entry) bool { return slices.Contains(scopes, entry.Scope) }
	if auth.Policy.Server(pinned.Server) == nil || auth.ObjectionTo(name) != nil || !slices.ContainsFunc(entries, usable) {
		return Tool{}, false
	}
	tool := Tool{Server: pinned.Server, Name: pinned.Name, Definition: pinned.Pinned}
	for _, entry := range entries {
		if entry.KeyArgument != nil {
			if hidden, err := inputschema.HideProperty(tool.Definition, entry.KeyArgument); err == nil {
				tool.Definition = hidden
			}
		}
	}
	return tool, true
}
