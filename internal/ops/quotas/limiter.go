package quotas

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"countersign/internal/api"
)

// Limits bound what one node takes on. A field that is zero has its value in Defaults.
type Limits struct {
	AgentRate, WorkspaceRate int // proposals a second
	// An agent past FairRate is flooding. While people or other agents are using the node too, it is slowed to half that.
	FairRate int
	// StoppedRate is the proposals a second that a token may make to no effect, once it has made stoppedBurst times that many.
	// It stops an agent that loops on a denial or a duplicate, and leaves one that is merely busy alone.
	StoppedRate  int
	WaitingCalls int // calls of one agent that wait for a person
	WaitingPolls int // and streams, of one workspace
}

// Defaults are above what a busy team brings.
var Defaults = Limits{
	AgentRate: 20_000, WorkspaceRate: 50_000, FairRate: 2000, StoppedRate: 100, WaitingCalls: 20_000, WaitingPolls: 20_000,
}

const (
	stoppedBurst = 100
	// othersLinger is how long after their last request others still count as using the node.
	othersLinger = 500 * time.Millisecond
	maxFairWait  = time.Second
	// overloadLingers is how long the console tells of a refusal.
	overloadLingers = time.Minute
	// Waiting calls are counted again after this share of the quota has been added here, since other nodes add theirs too.
	recountShare = 20
)

// Limiter holds a node's callers to its quotas.
type Limiter struct {
	limits Limits
	files  OpenFiles

	loads            sync.Map // workspace → *workspaceLoad
	otherUse         atomic.Pointer[otherUse]
	waits, toolCalls atomic.Int64 // over all workspaces
}

func NewLimiter(q Limits, files OpenFiles) *Limiter {
	d := Defaults
	return &Limiter{files: files, limits: Limits{
		cmp.Or(q.AgentRate, d.AgentRate), cmp.Or(q.WorkspaceRate, d.WorkspaceRate), cmp.Or(q.FairRate, d.FairRate),
		cmp.Or(q.StoppedRate, d.StoppedRate), cmp.Or(q.WaitingCalls, d.WaitingCalls), cmp.Or(q.WaitingPolls, d.WaitingPolls),
	}}
}

// workspaceLoad is what one workspace is asking of this node.
type workspaceLoad struct {
	rate     *rate.Limiter
	polls    atomic.Int64
	agents   sync.Map // name → *agentLoad
	servers  sync.Map // name → *slots
	overload atomic.Pointer[Overload]
}

type agentLoad struct {
	rate, fair *rate.Limiter
	slowed     *rate.Limiter
	allowance  *rate.Limiter // of bytes that it stores to no effect
	floodedAt  atomic.Int64  // Unix nanoseconds

	waitingMu                    sync.Mutex
	waitingSince, waitingCounted int // since the last count, and as of it
	countedAt                    time.Time
}

// Overload is a request that was refused for want of room.
type Overload struct {
	At      time.Time
	Message string
}

func perSecond(count int) *rate.Limiter { return rate.NewLimiter(rate.Limit(count), count) }

func loadOrMake[V any](known *sync.Map, name string, create func() *V) *V {
	value, ok := known.Load(name)
	if !ok {
		value, _ = known.LoadOrStore(name, create())
	}
	return value.(*V)
}

func (l *Limiter) loadOf(workspace string) *workspaceLoad {
	return loadOrMake(&l.loads, workspace, func() *workspaceLoad { return &workspaceLoad{rate: perSecond(l.limits.WorkspaceRate)} })
}

func (l *Limiter) agentLoadOf(workspace, agent string) *agentLoad {
	return loadOrMake(&l.loadOf(workspace).agents, agent, func() *agentLoad {
		limits := l.limits
		return &agentLoad{
			rate: perSecond(limits.AgentRate), fair: perSecond(limits.FairRate), allowance: newAllowance(),
			slowed: rate.NewLimiter(rate.Limit(limits.FairRate)/2, 1+limits.FairRate/100),
		}
	})
}

// overloaded refuses a request for now, and lets the console know.
func (l *Limiter) overloaded(workspace string, kind api.Kind, code, format string, args ...any) error {
	refusal := api.Refuse(kind, code, format+"; nothing was sent, so try again shortly", args...)
	l.loadOf(workspace).overload.Store(&Overload{time.Now(), refusal.Message})
	return refusal
}

// RecentOverload returns what this node last refused a workspace for want of room, if that was within a minute.
func (l *Limiter) RecentOverload(workspace string) *Overload {
	if latest := l.loadOf(workspace).overload.Load(); latest != nil && time.Since(latest.At) < overloadLingers {
		return latest
	}
	return nil
}
