package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"countersign/internal/authority"
	"countersign/internal/node"
	"countersign/internal/ops/integrations"
	"countersign/internal/rules/policy"
	"countersign/internal/upstream/pool"
)

// listWithin leaves time for a server that is downloaded when it first starts.
const listWithin = 2 * time.Minute

type toolsCommand struct {
	Server string `arg:"" help:"A server's name in the workspace file, or its URL."`
	File   string `default:"workspace.yaml" help:"The workspace file that names the server."`
	Name   string `help:"What to call a server that is given by its URL. Without it, \"server\"."`
}

func (c *toolsCommand) Run(e *env) error {
	server, heading, err := c.settings()
	if err != nil {
		return err
	}
	listed, err := integrations.Tools(e.ctx, server, listWithin)
	if err != nil {
		return err
	} else if len(listed) == 0 {
		return fmt.Errorf("the server %s offers no tools", server.Name)
	}
	tools := make([]policy.OfferedTool, len(listed))
	for i, tool := range listed {
		tools[i] = policy.OfferedTool{Name: tool.Name, Definition: tool.Definition}
	}
	e.say("Check each entry before you use it: a server's hints are only its own word.")
	_, err = e.out.Write(append(heading, policy.Draft(server.Name, tools)...))
	return err
}

// settings finds the server. One that is given by its URL also gets its own section of the draft.
func (c *toolsCommand) settings() (server *policy.Server, heading []byte, err error) {
	if strings.Contains(c.Server, "://") {
		heading = policy.DraftServer(cmp.Or(c.Name, "server"), c.Server)
		p, err := policy.Compile(policy.Document{Name: "the draft", Source: append([]byte("workspace: draft\n"), heading...)})
		if err != nil {
			return nil, nil, err
		}
		return p.Servers[0], heading, nil
	}
	if c.Name != "" {
		return nil, nil, errors.New("--name is only for a server that is given by its URL")
	}
	p, err := compileFile(c.File)
	if err != nil {
		return nil, nil, err
	}
	server = p.Server(c.Server)
	if server == nil {
		return nil, nil, fmt.Errorf("%s has no server %q; add it under servers, or give its URL", c.File, c.Server)
	}
	return server, nil, nil
}

type integrationsCommand struct {
	Workspace string `required:"" help:"The workspace whose servers are asked."`
	Check     string `placeholder:"FILE" help:"Print how the servers differ from this earlier output, and exit 1 if they do."`
}

func (c *integrationsCommand) Run(e *env) (err error) {
	var pinned integrations.Manifest
	if c.Check != "" {
		pinned, err = integrations.ReadFile(c.Check)
		if err != nil {
			return err
		}
	}
	return e.inWorkspace(c.Workspace, node.Options{}, func(n *node.Node, _ *authority.Access) error {
		inForce, err := n.Authority.Policy(e.ctx, c.Workspace)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(e.ctx, listWithin)
		defer cancel()
		servers, err := pool.Integrations(ctx, inForce, os.LookupEnv)
		if err != nil {
			return err
		}
		present := integrations.Manifest{Workspace: c.Workspace, Servers: servers}
		if c.Check == "" {
			return present.Write(e.out)
		}
		return c.report(e, present.Differences(pinned))
	})
}

func (c *integrationsCommand) report(e *env, differences []string) error {
	for _, difference := range differences {
		e.print("%s", difference)
	}
	if len(differences) > 0 {
		return fmt.Errorf("the servers differ from %s", c.Check)
	}
	e.say("The servers match %s.", c.Check)
	return nil
}
