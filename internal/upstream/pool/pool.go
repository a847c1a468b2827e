// Package pool holds a node's connections to tool servers, and keeps their tools' definitions pinned.
package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/ops/database"
	"countersign/internal/ops/tracing"
	"countersign/internal/rules/policy"
	"countersign/internal/upstream"
	"countersign/internal/upstream/a2a"
)

// Pool gives a server whose settings change a new connection, and closes the old one once its calls have been answered.
type Pool struct {
	authority *authority.Service
	db        *database.Readers
	life      *jobs.Lifetime
	getenv    func(string) (string, bool)

	mu      sync.Mutex
	servers map[serverKey]*Server
	known   map[*policy.Server]*Server // spares each call the making of a key
}

// New expands ${NAME} in servers' settings with getenv.
func New(auth *authority.Service, db *database.Readers, life *jobs.Lifetime, getenv func(string) (string, bool)) *Pool {
	return &Pool{
		authority: auth, db: db, life: life, getenv: getenv, servers: map[serverKey]*Server{}, known: map[*policy.Server]*Server{},
	}
}

type serverKey struct{ workspace, settings string }

func keyOf(workspace string, settings *policy.Server) serverKey {
	return serverKey{workspace, fmt.Sprintf("%q %q %s %q %q %q %q %s",
		settings.Name, settings.Member, settings.Kind, settings.URL, settings.Headers, settings.Command, settings.Env,
		sessionCapabilities(settings).Bytes())}
}

// Acquire returns the connection for a server of a policy. The caller must release it.
func (p *Pool) Acquire(auth *authority.Snapshot, settings *policy.Server) *Server {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn := p.known[settings]
	if conn == nil {
		conn = p.connect(auth.Workspace, settings)
		p.known[settings] = conn
	}
	conn.users.Add(1)
	return conn
}

func (p *Pool) connect(workspace string, settings *policy.Server) *Server {
	key := keyOf(workspace, settings)
	if p.servers[key] == nil {
		conn := &Server{
			workspace: workspace, name: settings.Name, keepsTasks: KeepsTasks(settings), made: time.Now(),
			listing: make(chan struct{}, 1), allowance: newPinAllowance(),
		}
		conn.client, conn.broken = Connect(settings, p.getenv, func() { conn.changed.Store(true) })
		p.servers[key] = conn
	}
	return p.servers[key]
}

// closeUnused closes a workspace's idle connections that its policy no longer names.
func (p *Pool) closeUnused(auth *authority.Snapshot) {
	wanted := map[serverKey]bool{}
	for _, settings := range auth.Policy.Servers {
		wanted[keyOf(auth.Workspace, settings)] = true
		for _, account := range settings.Accounts {
			wanted[keyOf(auth.Workspace, account)] = true
		}
	}
	p.closeWhere(auth.Workspace, func(key serverKey, conn *Server) bool { return !wanted[key] && conn.users.Load() == 0 })
}

func (p *Pool) Close() { p.closeWhere("", func(serverKey, *Server) bool { return true }) }

// closeWhere looks at one workspace's connections or, given none, at all.
func (p *Pool) closeWhere(workspace string, unwanted func(serverKey, *Server) bool) {
	var closing sync.WaitGroup
	defer closing.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	within := func(conn *Server) bool { return workspace == "" || conn.workspace == workspace }
	maps.DeleteFunc(p.known, func(_ *policy.Server, conn *Server) bool { return within(conn) })
	for key, conn := range p.servers {
		if within(conn) && unwanted(key, conn) {
			delete(p.servers, key)
			if conn.client != nil {
				closing.Go(conn.client.Close)
			}
		}
	}
}

// Server is one connection of the pool.
type Server struct {
	workspace  string
	name       string
	keepsTasks bool
	made       time.Time
	client     Connection
	broken     error // why there is no client
	users      atomic.Int64

	listing   chan struct{} // a lock that a caller can stop waiting for
	latest    atomic.Pointer[listing]
	changed   atomic.Bool // the server has said that its tools changed
	allowance pinAllowance
}

// Release gives the connection back to the pool.
func (s *Server) Release() { s.users.Add(-1) }

func (s *Server) tools(ctx context.Context) ([]upstream.Tool, error) {
	if s.broken != nil {
		return nil, s.broken
	}
	return s.client.Tools(ctx)
}

// Call makes one request in the trace of the proposal that it serves.
func (s *Server) Call(ctx context.Context, request upstream.Request, trace tracing.Context, facts tracing.Facts) upstream.Outcome {
	span := tracing.Calling(trace)
	outcome := upstream.Outcome{Fate: upstream.NeverLeft, Err: s.broken}
	request.Meta = span.Meta()
	if s.broken == nil {
		outcome = s.client.Call(ctx, request)
	}
	facts.Workspace, facts.Remote = s.workspace, s.keepsTasks
	facts.Fate = outcome.Fate.String()
	if outcome.Fate != upstream.Answered {
		facts.Failure = facts.Fate
	} else if outcome.IsError {
		facts.Failure = "tool_error"
	}
	span.End(facts)
	return outcome
}

// Client returns the connection, or the reason why none could be made.
func (s *Server) Client() (Connection, error) { return s.client, s.broken }

// Inquire asks after the task of an earlier call, at a server that KeepsTasks.
func (s *Server) Inquire(ctx context.Context, query a2a.Query) (a2a.Standing, error) {
	keeper, ok := s.client.(taskKeeper)
	if !ok {
		return a2a.Standing{}, cmp.Or(s.broken, errors.New("it keeps no tasks"))
	}
	return keeper.Inquire(ctx, query), nil
}

// Unreachable says that the server could not be asked, so that nothing was sent to it.
func (s *Server) Unreachable(cause error) error {
	return fmt.Errorf("the server %s is not reachable: %s", s.name, cause.Error())
}
