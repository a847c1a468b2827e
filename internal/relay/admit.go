package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/api"
	"countersign/internal/api/rawjson"
	"countersign/internal/authority"
	"countersign/internal/rules/arguments"
	"countersign/internal/rules/assess"
	"countersign/internal/rules/decide"
	"countersign/internal/rules/policy"
	"countersign/internal/runs"
	"countersign/internal/upstream/pool"
	"countersign/models"
)

// ErrNotExposed is a feature that the workspace file does not open on that server.
var ErrNotExposed = errors.New("the workspace file does not expose it on this server")

// holdsScope reports whether the credential has a scope as its own. A feature's scope cannot be borrowed.
func holdsScope(who authority.Bearer, scope string) bool {
	agent := who.Auth.Policy.Agent(who.Agent)
	return agent != nil && scope != "" && slices.Contains(assess.Narrow(agent.Scopes, who.Scopes), scope)
}

// scopeOf is the scope that opens a server's feature, or "" if it is closed.
func scopeOf(auth *authority.Snapshot, server string, feature policy.Feature) string {
	if settings := auth.Policy.Server(server); settings != nil {
		return settings.Expose[feature]
	}
	return ""
}

func opens(who authority.Bearer, server string, feature policy.Feature) bool {
	return holdsScope(who, scopeOf(who.Auth, server, feature))
}

// exchange is something other than a tool call that is about to pass between an agent and a server.
type exchange struct {
	server   string
	features []policy.Feature
	runID    string // empty: the credential's implicit run
	event    models.Event
	// obstacles were found before the lock.
	obstacles []decide.Reason
	// then runs in the same commit, unless the exchange is refused.
	then func(authority.Tx) error
}

// admit decides and records in one commit, and returns the run that it joined. A refusal is recorded too.
func (s *Service) admit(ctx context.Context, who authority.Bearer, x exchange) (runID string, err error) {
	var refusal error
	needs := runs.Needs(who, x.runID)
	needs.Bytes = len(x.event.Payload.Arguments) + len(x.event.Payload.Result)
	err = s.authority.Commit(ctx, who, needs, func(tx authority.Tx) error {
		run, err := runs.Tx{Tx: tx, Operations: s.operations}.RunFor(who, x.runID)
		if err != nil {
			return err
		}
		event := x.event
		runID, refusal = run.ID, nil
		event.Author, event.Detail.Subject, event.Detail.PolicyVersion = who.Author(), x.server, tx.Auth.Version
		for _, feature := range x.features {
			if scope := scopeOf(tx.Auth, x.server, feature); scope != "" {
				event.Detail.Scopes = append(event.Detail.Scopes, scope)
			}
		}
		if reasons := obstaclesTo(tx, who, run, x); reasons != nil {
			event.Kind = models.EventUseDenied
			event.Detail.ReasonCodes, event.Payload.Reasons = decide.Codes(reasons), decide.Texts(reasons)
			event.Payload.Arguments, event.Payload.Result = s.abridge(who, event.Payload.Arguments), s.abridge(who, event.Payload.Result)
			refusal = api.Refuse(api.Forbidden, string(reasons[0].Code),
				"this is not permitted: %s", strings.Join(event.Payload.Reasons, "; "))
		}
		logExchange(tx, run, event)
		if refusal == nil && x.then != nil {
			return x.then(tx)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return runID, refusal
}

func (s *Service) abridge(who authority.Bearer, payload []byte) []byte {
	return arguments.Abridge(payload, s.quotas.BytesKept(who.Workspace, who.Agent, payload))
}

func obstaclesTo(tx authority.Tx, who authority.Bearer, run *models.Run, x exchange) []decide.Reason {
	reasons := slices.Clone(x.obstacles)
	add := func(code decide.Code, text string) { reasons = append(reasons, decide.Reason{Code: code, Text: text}) }
	for _, feature := range x.features {
		switch scope := scopeOf(tx.Auth, x.server, feature); {
		case scope == "":
			add(decide.MissingScope, fmt.Sprintf("the workspace file does not expose %s on the server %s", feature, x.server))
		case !holdsScope(who, scope):
			add(decide.MissingScope, "missing scope: "+scope)
		case len(run.Scopes) > 0 && !slices.Contains(run.Scopes, scope):
			add(decide.OutsideRunScopes, "the run is not allowed to use the scope "+scope)
		}
	}
	if !who.Live(tx.Now) {
		add(decide.CredentialEnded, "the token was revoked or has expired")
	}
	if tx.Auth.PauseOn(who.Agent) != nil {
		reasons = append(reasons, authority.PausedReason(who.Agent))
	}
	if run.EndedAt != nil {
		reasons = append(reasons, runs.EndedReason(run))
	}
	return reasons
}

func logExchange(tx authority.Tx, run *models.Run, event models.Event) {
	if run.Erased {
		event.Payload = models.EventPayload{}
	}
	run.ActiveAt = tx.Now
	tx.LogRun(run, event)
}

// Offer is what a server has for one agent beside its tools.
type Offer struct {
	Capabilities rawjson.Object // in MCP's form
	// Instructions are the server's own words, which are not pinned. So they go only where its prompts may.
	Instructions string
}

// Offer says what is open to an agent on a server. One that cannot be asked is taken to have all that is exposed.
func (s *Service) Offer(ctx context.Context, agent authority.Agent, name string) (offer Offer, err error) {
	who, err := s.authority.Check(ctx, agent)
	if err != nil {
		return offer, err
	}
	open := slices.DeleteFunc([]policy.Feature{policy.Resources, policy.Prompts}, func(f policy.Feature) bool {
		return !opens(who, name, f)
	})
	if len(open) == 0 {
		return offer, nil
	}
	own, instructions := s.introduction(ctx, who, name)
	for _, feature := range open {
		if capability := own.Get(string(feature)); capability.Kind() == '{' {
			offer.Capabilities = offer.Capabilities.With(string(feature), capability)
		}
	}
	if own.Has("completions") {
		offer.Capabilities = offer.Capabilities.With("completions", []byte("{}"))
	}
	if slices.Contains(open, policy.Prompts) {
		offer.Instructions = instructions
	}
	return offer, nil
}

func (s *Service) introduction(ctx context.Context, who authority.Bearer, name string) (capabilities rawjson.Object, instructions string) {
	conn := s.servers.Acquire(who.Auth, who.Auth.Policy.Server(name).For(who.Member))
	defer conn.Release()
	ctx, cancel := context.WithTimeout(ctx, pool.FirstListingWait)
	defer cancel()
	if client, err := conn.Client(); err == nil {
		if info, err := client.Info(ctx); err == nil {
			return rawjson.Split(info.Capabilities), info.Instructions
		}
	}
	return rawjson.Split([]byte(`{"resources":{},"prompts":{},"completions":{}}`)), ""
}
