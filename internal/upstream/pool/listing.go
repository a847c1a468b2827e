package pool

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"countersign/internal/api/spell"
	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/models"
)

const (
	listingTimeout = 20 * time.Second
	// listEvery bounds how long a tool can have changed, unannounced, before allowed calls of it stop.
	listEvery = 15 * time.Second
	// relistAfter keeps calls of a tool that does not exist from asking its server each time.
	relistAfter = time.Second
	// maxOwnToolName is MCP's limit.
	maxOwnToolName = 128
)

// listing is the outcome of one request for a server's tools.
type listing struct {
	started, ended time.Time
	err            error
	tools          map[string]offeredTool // from the latest listing that succeeded; nil if none has
	epoch          int64                  // the first whose snapshot holds these tools
	held           bool                   // some changes, to tools that are refused anyway, are not stored yet
}

// CheckTool makes sure that what auth holds about a tool is what this node's own connection to its server offered, no
// earlier than since. If that cannot be known, unreachable says why. If auth is out of date, err is authority.ErrStale.
func (p *Pool) CheckTool(ctx context.Context, auth *authority.Snapshot, tool string, since time.Time) (unreachable, err error) {
	settings := auth.ServerOf(tool)
	if settings == nil {
		return nil, nil
	}
	conn := p.Acquire(auth, settings)
	defer conn.Release()
	ownName, stored := strings.TrimPrefix(tool, conn.name+"."), ""
	if pinned := auth.Tools[tool]; pinned != nil {
		stored = pinned.OfferedDigest
	}
	differs := func(latest *listing) bool {
		return latest.tools[ownName].digest != stored && (!latest.held || auth.ObjectionTo(tool) == nil)
	}
	latest := conn.latest.Load()
	switch {
	case latest == nil || latest.tools == nil || conn.changed.Load() || differs(latest):
		since = time.Now()
	case stored == "":
		since = time.Now().Add(-relistAfter)
	case since.IsZero():
		return nil, nil
	}
	latest, err = p.listSince(ctx, conn, since)
	switch {
	case err != nil:
		return nil, err
	case latest.err != nil:
		return conn.Unreachable(latest.err), nil
	case latest.epoch > auth.Epoch || differs(latest):
		return nil, authority.ErrStale
	}
	return nil, nil
}

// listSince returns a listing that began no earlier than since. Callers who wait together share one.
func (p *Pool) listSince(ctx context.Context, conn *Server, since time.Time) (*listing, error) {
	select {
	case conn.listing <- struct{}{}:
		defer func() { <-conn.listing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	previous := conn.latest.Load()
	if previous == nil {
		previous = &listing{err: errors.New("not asked yet")}
	} else if !previous.started.Before(since) || previous.err != nil && previous.ended.After(since) {
		return previous, nil // those who queued behind a listing that timed out do not each wait out another
	}
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	next := &listing{started: time.Now(), tools: previous.tools, epoch: previous.epoch, held: previous.held}
	announced := conn.changed.Swap(false)
	tools, err := conn.tools(ctx)
	next.err = err
	if err == nil {
		next.tools = digestTools(tools, previous.tools)
		err = p.pin(ctx, conn, next)
	}
	if err != nil && announced {
		conn.changed.Store(true)
	}
	if err != nil && (next.err == nil || errors.Is(ctx.Err(), context.Canceled)) {
		return nil, err // our own trouble, not the server's
	}
	next.ended = time.Now()
	conn.latest.Store(next)
	if (next.err == nil) != (previous.err == nil) || previous.started.IsZero() {
		p.noteHealth(conn, next)
	}
	return next, nil
}

func (p *Pool) noteHealth(conn *Server, latest *listing) {
	ctx, cancel := context.WithTimeout(p.life.Alive, listingTimeout)
	defer cancel()
	problem := ""
	if latest.err != nil {
		problem = spell.Out(latest.err.Error())
	}
	jobs.Warn("noting a server's health", models.MarkServerChecked(p.db.Read(ctx), conn.workspace, conn.name, problem))
}

// ListInBackground asks each of a workspace's servers that is due, and waits for none.
func (p *Pool) ListInBackground(auth *authority.Snapshot) {
	for _, settings := range auth.Policy.Servers {
		conn := p.Acquire(auth, settings)
		latest := conn.latest.Load()
		due := latest == nil || time.Since(latest.ended) > listEvery || conn.changed.Load() && time.Since(latest.ended) > relistAfter
		if !due || len(conn.listing) > 0 {
			conn.Release()
			continue
		}
		p.life.Go(func() {
			defer conn.Release()
			latest, err := p.listSince(p.life.Draining, conn, time.Now())
			jobs.Warn("pinning tools", err)
			if err == nil {
				p.noteHealth(conn, latest)
			}
		})
	}
	p.closeUnused(auth)
}

// A list of all tools waits for a server that has never been reached until FirstListingWait after the first try, and
// from then on only for a moment, so that one slow server does not hold up the others.
const (
	FirstListingWait = 5 * time.Second
	laterListingWait = 500 * time.Millisecond
)

// AwaitFirstListings waits a while for the servers that have never been reached: one of them or, with "", all.
func (p *Pool) AwaitFirstListings(ctx context.Context, auth *authority.Snapshot, only string) {
	p.ListInBackground(auth) // so that giving up here does not cut a slow server's listing short
	var listings sync.WaitGroup
	for _, settings := range auth.Policy.Servers {
		if !auth.Reached[settings.Name] && (only == "" || only == settings.Name) {
			listings.Go(func() {
				conn := p.Acquire(auth, settings)
				defer conn.Release()
				wait := max(FirstListingWait-time.Since(conn.made), laterListingWait)
				if only != "" {
					wait = listingTimeout
				}
				ctx, cancel := context.WithTimeout(ctx, wait)
				defer cancel()
				_, _ = p.listSince(ctx, conn, time.Now()) // a server that is down lists nothing
			})
		}
	}
	listings.Wait()
}
