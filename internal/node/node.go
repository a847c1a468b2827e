// Package node wires Countersign's parts to one database, and serves them.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"countersign/handlers"
	"countersign/handlers/console"
	"countersign/internal/audit"
	"countersign/internal/jobs"
	"countersign/internal/node/boundary"
	"countersign/internal/notify"
	"countersign/internal/ops/database"
	"countersign/internal/ops/metrics"
	"countersign/internal/ops/quotas"
	"countersign/internal/ops/secretkey"
	"countersign/internal/signin"
	"countersign/internal/signin/oauth"
)

const (
	// The log's followers and auditors' tools each have connections of their own, and leave the console's to people.
	followerConnections = 6
	auditorConnections  = 3
	// drainTimeout is how long a stopping node waits for the calls that it has sent. Those still unanswered become unknown.
	drainTimeout = 2 * time.Minute
)

type Options struct {
	PublicURL string
	SecretKey []byte
	Getenv    func(string) (string, bool) // the process's environment if nil
	Quotas    quotas.Limits
	Audit     audit.Options
	Notify    notify.Options
	OAuth     oauth.Options
	Provider  signin.ProviderOptions
	// TrustedProxies are those whose X-Forwarded-For names the caller.
	TrustedProxies []netip.Prefix
	BodyRoom       int64         // handlers.DefaultBodyRoom if zero
	ClientTimeout  time.Duration // DefaultClientTimeout if zero
	OpenFiles      int64         // the process's limit if zero
	// MetricsListener is where Serve offers metrics and profiles, if anywhere.
	MetricsListener net.Listener
}

// Node is the parts of one process. Commands that do not serve use them directly.
type Node struct {
	DB *database.DB
	*boundary.Boundary
	Audit  *audit.Service
	Notify *notify.Service

	PublicURL string
	// Serving is closed once Serve has started the boundary.
	Serving chan struct{}

	options  Options
	budget   quotas.OpenFiles
	services handlers.Services
}

// New wires the parts. The database stays the caller's to close.
func New(db *database.DB, options Options) *Node {
	n := &Node{DB: db, PublicURL: options.PublicURL, Serving: make(chan struct{})}
	n.budget = quotas.ShareOpenFiles(cmp.Or(options.OpenFiles, quotas.OpenFileLimit()), int64(db.Pool.Config().MaxConns))
	n.Boundary = boundary.New(db, boundary.Options{
		PublicURL: options.PublicURL, Getenv: options.Getenv, Quotas: options.Quotas, OpenFiles: n.budget,
	})
	options.Audit.SecretKey, options.Audit.Stopping = options.SecretKey, n.Life.Draining.Done()
	n.Audit = audit.New(db, n.Ledger, n.Authority, options.Audit)
	options.Notify.PublicURL, options.Notify.Getenv = options.PublicURL, options.Getenv
	n.Notify = notify.New(db, n.Authority, options.Notify)
	options.OAuth.PublicURL, options.OAuth.SecretKey = options.PublicURL, options.SecretKey
	n.options = options
	n.services = handlers.Services{
		Services: console.Services{
			DB: db, Boundary: n.Boundary, Audit: n.Audit, Notify: n.Notify, PublicURL: n.PublicURL,
			OAuth:      oauth.New(db.Gorm, n.Authority, options.OAuth),
			LinkSender: signin.NewLinkSender(db.Gorm, n.Notify, n.PublicURL),
			Provider:   signin.NewProvider(n.PublicURL, options.Provider),
		},
		TrustedProxies: options.TrustedProxies, BodyRoom: options.BodyRoom, Requests: n.budget.Requests,
	}
	return n
}

// Serve answers requests and does the background work until ctx ends. Then it stops taking on calls, and finishes those
// that it has sent.
func (n *Node) Serve(ctx context.Context, listener net.Listener) error {
	if err := n.Start(ctx); err != nil {
		return errors.Join(err, listener.Close())
	}
	followers, auditors := n.DB.NewPool(followerConnections, ""), n.DB.NewPool(auditorConnections, "")
	defer followers.Close()
	defer auditors.Close()
	n.services.AuditAPI = n.auditOn(auditors)
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { n.auditOn(followers).Run(ctx) })
	background.Go(func() { notify.New(followers, n.Authority, n.options.Notify).Run(ctx) })
	background.Go(func() { n.services.LinkSender.Run(ctx) })

	server, failed := n.newServer(nil), make(chan error, 3)
	background.Go(func() { failed <- n.untilKeyChanges(ctx, followers) })
	if n.options.MetricsListener != nil {
		n.services.Metrics = metrics.New(followers, n.Ledger)
		server.ConnState = n.services.Metrics.ConnState
		inside := n.newServer(handlers.OwnHostsOnly(n.services.Metrics.Handler()))
		defer inside.Close()
		go func() { failed <- inside.Serve(patientListener{n.options.MetricsListener, n.clientTimeout()}) }()
	}
	n.budget.Hold(server)
	server.Handler = handlers.New(n.services)
	close(n.Serving)
	go func() { failed <- server.Serve(patientListener{listener, n.clientTimeout()}) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	n.Life.Drain()
	patience, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	err = cmp.Or(err, server.Shutdown(patience))
	n.Stop(patience)
	return err
}

func (n *Node) auditOn(db *database.DB) *audit.Service {
	return audit.New(db, n.Ledger, n.Authority, n.options.Audit)
}

const keyCheckEvery = 2 * time.Second

// untilKeyChanges returns an error once another key has been put in force, and nil when ctx ends. An outage is no change.
func (n *Node) untilKeyChanges(ctx context.Context, db *database.DB) (changed error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	jobs.Run(ctx, jobs.Job{Every: keyCheckEvery, PausesFirst: true, Do: func(ctx context.Context) error {
		err := secretkey.CheckFingerprint(ctx, db.Pool, n.options.SecretKey)
		if _, mismatch := errors.AsType[secretkey.Mismatch](err); mismatch {
			changed = fmt.Errorf("the secret key was changed while this node served: %w", err)
			stop()
		}
		return nil
	}})
	return changed
}
