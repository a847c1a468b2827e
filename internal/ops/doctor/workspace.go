package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"countersign/internal/authority"
	"countersign/internal/node"
	"countersign/internal/ops/integrations"
	"countersign/internal/rules/policy"
	"countersign/internal/upstream"
	"countersign/models"
)

const (
	serverTimeout = 20 * time.Second
	serversAtOnce = 8
)

func (c *checker) checkWorkspace(ctx context.Context, n *node.Node, name string) {
	access, err := n.Authority.Access(ctx, authority.Operator(name, "doctor"))
	if !c.passes(name, err) {
		return
	}
	c.checkLogKey(ctx, n, name)
	for _, pause := range access.Pauses {
		c.note(Warning, name, "%s paused %s: an owner can resume on the console's Agents page",
			pause.PausedBy, cmp.Or(pause.Agent, "all agents"))
	}
	if _, err := n.Authority.Policy(ctx, name); !c.passes(name+" policy", err) { // the operator has access even to one that is unreadable
		return
	}
	for _, warning := range access.Warnings() {
		c.note(Warning, name+" policy", "%s", warning)
	}
	c.checkServers(ctx, name, access.Policy)
	tools, err := models.ToolDefinitions(n.DB.Gorm.WithContext(ctx), name)
	c.passes(name, err)
	for _, tool := range tools {
		if tool.AwaitsOwner() {
			c.note(Warning, name+" tool "+tool.FullName(),
				"it is new or has changed, and is refused until an owner accepts it in the console")
		}
	}
	c.checkNotices(ctx, n, access)
}

// checkServers asks each server, and each member's own account on it, for its tools.
func (c *checker) checkServers(ctx context.Context, workspace string, p *policy.Policy) {
	var servers []*policy.Server
	for _, server := range p.Servers {
		servers = append(servers, server)
		for _, member := range slices.Sorted(maps.Keys(server.Accounts)) {
			servers = append(servers, server.Accounts[member])
		}
	}
	tools, faults := make([][]upstream.Tool, len(servers)), make([]error, len(servers))
	var asking errgroup.Group
	asking.SetLimit(serversAtOnce)
	for i, server := range servers {
		asking.Go(func() error {
			tools[i], faults[i] = integrations.Tools(ctx, server, serverTimeout)
			return nil
		})
	}
	_ = asking.Wait() // each keeps its own fault
	for i, server := range servers {
		switch subject := strings.TrimSpace(workspace + " server " + server.Name + " " + server.Member); {
		case faults[i] != nil:
			c.note(Failed, subject, "%v\nCheck that it runs, its settings in the workspace file, and that this is serve's environment",
				faults[i])
		case len(tools[i]) == 0:
			c.note(Warning, subject, "it answers, but offers no tools")
		default:
			c.note(OK, subject, "tools offered: %d", len(tools[i]))
		}
	}
}

func (c *checker) checkNotices(ctx context.Context, n *node.Node, access *authority.Access) {
	for _, channel := range access.Policy.Notices {
		if subject := access.Workspace + " channel " + channel.Name; c.passes(subject, n.Notify.Probe(ctx, channel)) {
			c.note(OK, subject, "it takes a connection; `countersign notify test` sends it a notice")
		}
	}
	if failing, err := n.Notify.Failing(ctx, access); c.passes(access.Workspace, err) && failing > 0 {
		c.note(Warning, access.Workspace+" notices", "%d failed in the last day: the console's Notices page says why", failing)
	}
}
