package quotas

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"countersign/internal/api"
)

// NewStopped counts one token's calls that come to nothing. Its owner calls Allow for each.
func (l *Limiter) NewStopped() *rate.Limiter {
	return rate.NewLimiter(rate.Limit(l.limits.StoppedRate), stoppedBurst*l.limits.StoppedRate)
}

// Pace holds an agent's request to its limits, before any work is done on it. stopped is its token's NewStopped.
func (l *Limiter) Pace(ctx context.Context, workspace, name string, stopped *rate.Limiter) error {
	limits, now := &l.limits, time.Now()
	load := l.agentLoadOf(workspace, name)
	switch {
	case stopped.TokensAt(now) < 1:
		return l.overloaded(workspace, api.OverQuota, "too_many_stopped_calls",
			"a token of the agent %s keeps making calls that are denied or repeated, past the limit of %d a second", name,
			limits.StoppedRate)
	case !load.rate.AllowN(now, 1):
		return l.overloaded(workspace, api.OverQuota, "agent_rate",
			"the agent %s is past its limit of %d calls a second", name, limits.AgentRate)
	case !l.loadOf(workspace).rate.AllowN(now, 1):
		return l.overloaded(workspace, api.OverQuota, "workspace_rate",
			"the workspace is past its limit of %d calls a second", limits.WorkspaceRate)
	}
	return l.share(ctx, workspace, name, load, now)
}

// share slows an agent that floods, for as long as others are using the node and it keeps asking for more than its share.
func (l *Limiter) share(ctx context.Context, workspace, name string, load *agentLoad, now time.Time) error {
	if !load.fair.AllowN(now, 1) {
		load.floodedAt.Store(now.UnixNano())
	}
	if now.UnixNano()-load.floodedAt.Load() > int64(maxFairWait) {
		l.otherUse.Store(&otherUse{load, now})
		return nil
	}
	if other := l.otherUse.Load(); other == nil || other.by == load || now.Sub(other.at) > othersLinger || load.slowed.AllowN(now, 1) {
		return nil
	}
	load.floodedAt.Store(now.UnixNano())
	turn, cancel := context.WithTimeout(ctx, maxFairWait)
	defer cancel()
	if load.slowed.Wait(turn) == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return l.overloaded(workspace, api.OverQuota, "fair_rate", "the agent %s went past %d calls a second while others are using the node",
		name, l.limits.FairRate)
}

// otherUse is the latest request of a person, or of an agent that is not flooding.
type otherUse struct {
	by *agentLoad
	at time.Time
}

// NotePerson makes a flooding agent give way for a moment.
func (l *Limiter) NotePerson() { l.otherUse.Store(&otherUse{at: time.Now()}) }

// Any token can make requests that come to nothing, so little is kept of them: maxStoppedBytes of each payload while the
// agent's allowance lasts, and minStoppedBytes after that.
const (
	MaxStoppedBytes = 64 << 10
	minStoppedBytes = 2 << 10

	allowanceBytes     = 32 << 20
	allowancePerSecond = 16 << 10
)

func newAllowance() *rate.Limiter { return rate.NewLimiter(allowancePerSecond, allowanceBytes) }

// BytesKept says how much may be kept of a payload that came to nothing, and takes that from the agent's allowance.
func (l *Limiter) BytesKept(workspace, agent string, payload []byte) int {
	size := min(len(payload), MaxStoppedBytes)
	if size > minStoppedBytes && l.agentLoadOf(workspace, agent).allowance.AllowN(time.Now(), size) {
		return MaxStoppedBytes
	}
	return minStoppedBytes
}

// PaceScopeless holds an agent that has no scope to its allowance in all that it stores, since none of it can lead to a call.
func (l *Limiter) PaceScopeless(workspace, agent string) error {
	if l.agentLoadOf(workspace, agent).allowance.AllowN(time.Now(), MaxStoppedBytes) {
		return nil
	}
	return l.overloaded(workspace, api.OverQuota, "too_many_stopped_calls",
		"the agent %s has no scopes, and has stored all that it may", agent)
}
