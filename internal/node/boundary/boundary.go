// Package boundary wires together the parts that every way in calls: the console, REST, MCP and the command line.
package boundary

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/ledger"
	"countersign/internal/operations"
	"countersign/internal/ops/database"
	"countersign/internal/ops/quotas"
	"countersign/internal/relay"
	"countersign/internal/runs"
	"countersign/internal/upstream/pool"
)

type Options struct {
	// PublicURL is where people reach the console.
	PublicURL string
	// Getenv expands ${NAME} in servers' settings. The default is the process's environment.
	Getenv    func(string) (string, bool)
	Quotas    quotas.Limits
	OpenFiles quotas.OpenFiles
}

// jobTimeout bounds one round of a background job.
const jobTimeout = time.Minute

// Boundary has no logic of its own.
type Boundary struct {
	Authority  *authority.Service
	Operations *operations.Service
	Runs       *runs.Service
	Relay      *relay.Service
	Quotas     *quotas.Limiter
	Ledger     *ledger.Ledger
	Readers    *database.Readers
	Life       *jobs.Lifetime

	servers *pool.Pool
}

// New does nothing in the background until Start. Commands that only change authority need no more.
func New(db *database.DB, options Options) *Boundary {
	if options.Getenv == nil {
		options.Getenv = os.LookupEnv
	}
	publicURL := strings.TrimRight(options.PublicURL, "/")
	b := &Boundary{Ledger: ledger.New(db), Readers: database.NewReaders(db), Quotas: quotas.NewLimiter(options.Quotas, options.OpenFiles)}
	b.Life = jobs.NewLifetime(database.Through(context.Background(), b.Readers.Background))
	b.Authority = authority.New(b.Readers, b.Ledger, b.Quotas)
	b.servers = pool.New(b.Authority, b.Readers, b.Life, options.Getenv)
	b.Operations = operations.New(b.Authority, b.servers, b.Quotas, b.Readers, b.Ledger, b.Life, publicURL)
	b.Runs = runs.New(b.Authority, b.Readers, b.Operations, publicURL)
	b.Relay = relay.New(b.Authority, b.Operations, b.servers, b.Quotas, b.Readers, b.Ledger, b.Life)
	return b
}

// Start announces the node and begins its background work.
func (b *Boundary) Start(ctx context.Context) error {
	heartbeat := b.Operations.Heartbeat()
	if err := b.Authority.RevokeUnsupported(ctx); err != nil {
		return err
	}
	if err := b.Operations.AddDueMasks(ctx); err != nil {
		return err
	}
	if err := heartbeat.Do(ctx); err != nil {
		return err
	}
	b.Life.Serving.Store(true)
	b.Life.Go(func() { b.Ledger.Listen(b.Life.Draining) })
	b.run(b.Life.Alive, heartbeat) // it goes on while the node waits for its last answers
	b.run(b.Life.Draining, jobs.Job{Name: "refreshing plans", Every: time.Second, Do: b.Readers.Background.RefreshPlans})
	b.run(b.Life.Draining, slices.Concat(b.Authority.Jobs(), b.Operations.Jobs(), b.Runs.Jobs(), b.Relay.Jobs())...)
	return nil
}

func (b *Boundary) run(ctx context.Context, all ...jobs.Job) {
	for i := range all {
		all[i].Timeout = jobTimeout
	}
	b.Life.Go(func() { jobs.Run(ctx, all...) })
}

// Stop waits until ctx ends for the calls that have been sent to be answered and recorded.
func (b *Boundary) Stop(ctx context.Context) {
	b.Life.End(ctx)
	b.servers.Close()
	if b.Life.Serving.Swap(false) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		jobs.Warn("retiring the node", b.Operations.Retire(ctx))
	}
	jobs.Warn("closing connections", b.Readers.Close())
}

func (b *Boundary) Close() {
	b.Stop(context.Background())
	b.Ledger.Close()
}
