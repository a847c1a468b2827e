package relay

import (
	"context"
	"errors"
	"slices"
	"time"

	"countersign/internal/api"
	"countersign/internal/api/rawjson"
	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/ledger"
	"countersign/internal/rules/arguments"
	"countersign/internal/rules/policy"
	"countersign/internal/upstream"
	"countersign/internal/upstream/pool"
	"countersign/models"
)

const (
	// keepAliveEvery is how often a quiet listener's token is checked, and its stream kept alive.
	keepAliveEvery = 15 * time.Second
	// maxQueuedNotices is how far a listener can fall behind before it misses some.
	maxQueuedNotices = 256
)

// Interest is the changes that an agent wants to hear of. All but those to tools need a server.
type Interest struct {
	Server                    string
	Tools, Prompts, Resources bool     // the lists
	URIs                      []string // of resources
	Session                   string   // whose subscriptions count too
	RunID                     string
}

// Listener is a client's stream.
type Listener interface {
	// Opened comes first, with as much of the interest as is open to the agent.
	Opened(Interest)
	Notify(upstream.Notice)
	KeepAlive()
}

// listening is one stream's view, which is worked out again before each notice and whenever authority changes.
type listening struct {
	service *Service
	wanted  Interest
	open    Interest
	tools   arguments.Digest // of those that the agent is shown
	notices chan upstream.Notice

	server  *pool.Server // being watched, if any
	unwatch func()
}

// Listen reports changes until ctx ends, the node stops or the token dies. It holds no connection to the database.
func (s *Service) Listen(ctx context.Context, agent authority.Agent, wanted Interest, to Listener) error {
	done, err := s.quotas.AdmitPoll(agent.Workspace())
	if err != nil {
		return err
	}
	defer done()
	who, err := s.authority.Check(ctx, agent)
	if err == nil {
		wanted.URIs, err = s.admitWatch(ctx, agent, wanted)
	}
	if err != nil {
		return err
	}
	authorityChanged, stopAuthority := s.ledger.Watch(agent.Workspace(), ledger.AuthorityTopic)
	defer stopAuthority()
	subscriptionsChanged, stopSubscriptions := s.ledger.Watch(agent.Workspace(), sessionKey(who, wanted.Server, wanted.Session))
	defer stopSubscriptions()
	var revoked <-chan *ledger.Change
	if who.Delegated() {
		var stop func()
		revoked, stop = s.ledger.Watch(agent.Workspace(), ledger.RevocationTopic)
		defer stop()
	}
	ticker := time.NewTicker(keepAliveEvery)
	defer ticker.Stop()

	l := &listening{service: s, wanted: wanted, notices: make(chan upstream.Notice, maxQueuedNotices)}
	defer l.watch(nil, nil)
	if err := l.review(ctx, agent); err != nil {
		return err
	}
	to.Opened(l.open)
	for {
		var notice upstream.Notice
		select {
		case notice = <-l.notices:
		case <-authorityChanged:
		case <-subscriptionsChanged:
		case <-revoked:
		case <-ticker.C:
			to.KeepAlive()
		case <-s.life.Draining.Done():
			return nil
		case <-ctx.Done():
			return nil
		}
		shown := l.tools
		if err := l.review(ctx, agent); err != nil {
			return err
		}
		if l.open.Tools && l.tools != shown && notice.Method != upstream.ToolsChanged {
			to.Notify(upstream.Notice{Method: upstream.ToolsChanged})
		}
		if l.open.covers(notice) {
			to.Notify(notice)
		}
	}
}

// admitWatch records the watching of resources as a use, and returns none of them if that is not permitted.
func (s *Service) admitWatch(ctx context.Context, agent authority.Agent, wanted Interest) ([]string, error) {
	if err := checkResources(wanted.URIs); err != nil || len(wanted.URIs) == 0 {
		return nil, err
	}
	params := rawjson.Object{}.With("resourceSubscriptions", rawjson.Strings(wanted.URIs))
	use := Use{Server: wanted.Server, Feature: policy.Resources, Method: "subscriptions/listen", Params: params, RunID: wanted.RunID}
	_, _, err := s.admitUse(ctx, agent, use, nil)
	if refusal, ok := errors.AsType[*api.Refusal](err); ok && refusal.Kind == api.Forbidden || errors.Is(err, ErrNotExposed) {
		return nil, nil
	}
	return wanted.URIs, err
}

func (i Interest) covers(n upstream.Notice) bool {
	return n.Method == upstream.ToolsChanged && i.Tools || n.Method == upstream.PromptsChanged && i.Prompts ||
		n.Method == upstream.ResourcesChanged && i.Resources ||
		n.Method == upstream.ResourceUpdated && slices.Contains(i.URIs, n.Params.Text("uri"))
}

func (l *listening) review(ctx context.Context, agent authority.Agent) error {
	who, err := l.service.authority.Check(ctx, agent)
	if err != nil {
		return err
	}
	open, name := l.wanted, l.wanted.Server
	active := who.Auth.PauseOn(who.Agent) == nil
	open.Prompts = open.Prompts && active && opens(who, name, policy.Prompts)
	if !active || !opens(who, name, policy.Resources) {
		open.Resources, open.URIs = false, nil
	} else if open.Session != "" {
		open.URIs, err = models.SubscribedResources(l.service.db.Read(ctx), who.Workspace, sessionKey(who, name, open.Session))
		if err != nil {
			return err
		}
	}
	var conn *pool.Server
	if settings := who.Auth.Policy.Server(name); settings != nil {
		conn = l.service.servers.Acquire(who.Auth, settings.For(who.Member))
	}
	l.watch(conn, open.URIs)
	l.open, l.tools = open, digestOfTools(who, name)
	return nil
}

// watch takes over an acquired server, or none, in place of the last. The new watch starts before the old one ends.
func (l *listening) watch(conn *pool.Server, uris []string) {
	if l.server != nil {
		defer l.server.Release()
	}
	if conn == l.server && slices.Equal(uris, l.open.URIs) {
		return
	}
	if l.unwatch != nil {
		defer l.unwatch()
	}
	l.server, l.unwatch = conn, nil
	if conn == nil {
		return
	}
	if client, err := conn.Client(); err == nil {
		l.unwatch = client.Watch(uris, func(n upstream.Notice) { jobs.TrySend(l.notices, n) })
	}
}

func digestOfTools(who authority.Bearer, server string) arguments.Digest {
	var parts [][]byte
	for _, tool := range visibleTools(who, server) {
		parts = append(parts, []byte(tool.FullName()), tool.Definition)
	}
	return arguments.Sum(parts...)
}
