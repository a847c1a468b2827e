package cli

import (
	"context"
	"errors"
	"net"
	"os"

	"golang.org/x/sync/errgroup"

	"countersign/internal/demo"
	"countersign/internal/node"
	"countersign/internal/ops/database"
	"countersign/internal/signin"
	"countersign/models"
)

type demoCommand struct {
	Listen    string    `help:"Address to listen on." default:"127.0.0.1:8080"`
	PublicURL publicURL `help:"Where you reach it, if not at the address above." placeholder:"URL"`
}

// Run keeps everything in a temporary folder, whatever --data-dir says, since that folder may hold real records.
func (c *demoCommand) Run(e *env) (err error) {
	e.DataDir, err = os.MkdirTemp("", "countersign-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(e.DataDir)) }()
	e.say("Starting the demo. Nothing is kept once you press Ctrl-C.")
	options := node.Options{PublicURL: string(c.PublicURL)}
	err = e.serve(c.Listen, LogFlags{}, options, migrateIfUnused, func(n *node.Node, listener net.Listener) error {
		d, err := demo.Start(e.ctx, n.Boundary)
		if err != nil {
			return err
		}
		defer d.Close()
		parts, ctx := errgroup.WithContext(e.ctx)
		parts.Go(func() error { return n.Serve(ctx, listener) })
		parts.Go(func() error { return play(ctx, e, n, d) })
		return parts.Wait()
	})
	if e.ctx.Err() != nil {
		return nil // Ctrl-C is how it ends, at whatever step
	}
	return err
}

// migrateIfUnused keeps the demo, and its throwaway key, off real records.
func migrateIfUnused(db *database.DB, ctx context.Context) error {
	if err := db.Migrate(ctx); err != nil {
		return err
	}
	existing, err := models.Workspaces(db.Gorm.WithContext(ctx))
	if len(existing) > 0 {
		return errors.New("the demo needs an empty database, and this one has workspaces; leave --database-url out")
	}
	return err
}

func play(ctx context.Context, e *env, n *node.Node, d *demo.Demo) error {
	select {
	case <-n.Serving:
	case <-ctx.Done():
		return nil
	}
	follow, err := d.Play(ctx)
	if err != nil {
		return err
	}
	token, err := d.VisitorsToken(ctx)
	if err != nil {
		return err
	}
	link, err := signin.NewLink(n.DB.Gorm.WithContext(ctx), n.PublicURL, demo.Owner)
	if err != nil {
		return err
	}
	second, err := signin.NewLink(n.DB.Gorm.WithContext(ctx), n.PublicURL, demo.Finance)
	if err != nil {
		return err
	}
	e.say("\nAn agent has exported three invoices, and was stopped before it could cancel the plan. It is waiting for you,")
	e.say("and so are a page to publish, a file edit, a migration and an email.")
	e.say("To play an agent yourself, point an MCP client at %s/mcp with the bearer token\n%s", n.PublicURL, token)
	e.say("A refund over $1,000 needs two people. To be the second, %s, open this in a private window:\n%s", demo.Finance, second)
	e.say("\nSign in as %s:", demo.Owner)
	e.print("%s", link)
	return follow(func(heard string) { e.say("\nThe agent hears: %s", heard) })
}
