package authority

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"countersign/internal/api"
	"countersign/internal/ledger"
	"countersign/internal/rules/arguments"
	"countersign/internal/rules/assess"
	"countersign/internal/rules/policy"
	"countersign/models"
)

const (
	recountPage = 500
	// A recount goes over what happened meanwhile until no more than fewEvents are left for the lock, or maxCatchUps times.
	fewEvents   = 2000
	maxCatchUps = 10
)

// A recount charges the calls on record to the limits of a policy that is not in force yet. It does the bulk beforehand, and
// the rest in the commit that puts the policy in force, so that a limit never starts short.
//
// Calls that have not been sent are left out. They are charged when they are next judged, which comes before any sending.
type recount struct {
	policy  *policy.Policy
	rules   []*policy.Rule
	renamed map[string]string // servers' present names, by their former ones
	now     time.Time
	counted int64                      // up to this event
	failed  map[string]map[string]bool // by rule, the calls for which it cannot be evaluated
}

// countEnded counts the calls that have ended. Their charges no longer change, so it holds the lock only to store them.
func (s *Service) countEnded(ctx context.Context, r *recount, inForce int) (err error) {
	if len(r.rules) == 0 {
		return nil
	}
	workspace := r.policy.Workspace
	if r.renamed, err = renamedServers(s.db.Read(ctx), r.policy, inForce, time.Now().Add(-r.longestPeriod())); err != nil {
		return err
	}
	store := func(write models.Statement) error {
		return s.Commit(ctx, Recorder(workspace), ledger.Needs{}, func(tx Tx) error {
			tx.DeferChange(write)
			return nil
		})
	}
	for pass := range maxCatchUps {
		var seq int64
		err := s.Commit(ctx, Recorder(workspace), ledger.Needs{Stored: true}, func(tx Tx) error {
			seq, r.now = tx.Workspace.Seq, tx.Now
			return nil
		})
		if err != nil || pass > 0 && seq-r.counted <= fewEvents {
			return err
		}
		if err := r.count(s.db.Read(ctx), false, store); err != nil {
			return err
		}
		r.counted = seq
	}
	return nil
}

// countRest counts what has ended since, and what is in doubt.
func (tx Tx) countRest(r *recount) error {
	if len(r.rules) == 0 {
		return nil
	}
	return r.count(tx.DB(), true, func(write models.Statement) error {
		tx.DeferChange(write)
		return nil
	})
}

func (r *recount) longestPeriod() (longest time.Duration) {
	for _, rule := range r.rules {
		longest = max(longest, rule.Limit.Period)
	}
	return longest
}

func (r *recount) count(db *gorm.DB, inDoubt bool, store func(models.Statement) error) error {
	calls := models.MadeCalls{Workspace: r.policy.Workspace, Since: r.now.Add(-r.longestPeriod()), AfterSeq: r.counted, InDoubt: inDoubt}
	for _, rule := range r.rules {
		calls.Tools, calls.LookUps = append(calls.Tools, rule.Tools()...), calls.LookUps || rule.NeedsResult
	}
	for former := range r.renamed {
		calls.Tools = append(calls.Tools, former+".*")
	}
	for after := ""; ; {
		var charges models.PastCharges
		last, err := calls.Each(db, after, recountPage, func(call *models.MadeCall) { r.charge(call, &charges) })
		if err != nil || last == "" {
			return err
		}
		if err := store(charges.Store(calls.Workspace)); err != nil {
			return err
		}
		after = last
	}
}

func (r *recount) charge(call *models.MadeCall, charges *models.PastCharges) {
	op := &call.Operation
	if op.State.Ended() && !op.WasMade() {
		return
	}
	if server, tool, _ := strings.Cut(op.Tool, "."); r.renamed[server] != "" {
		op.Tool = r.renamed[server] + "." + tool
	}
	past, unreadable := pastCall(call)
	for _, rule := range r.rules {
		if !rule.Covers(op.Tool) || op.EndedAt != nil && r.now.Sub(*op.EndedAt) >= rule.Limit.Period {
			continue
		}
		limit, err := past.Under(r.policy, rule)
		if err != nil || unreadable != nil {
			r.fail(rule, op)
		} else if limit != nil {
			charge := models.Charge{Bucket: limit.Bucket, Amount: limit.Amount, Sums: limit.Sums}
			charges.Add(op, charge, op.State == api.Confirmed || !limit.Sums)
		}
	}
}

func pastCall(call *models.MadeCall) (past assess.Past, err error) {
	past.Call = assess.Call{Tool: call.Tool, Agent: call.Agent, Member: call.Member, OperationID: call.ID}
	if call.RunNamed {
		past.RunID = call.RunID
	}
	past.Target = call.Target
	if past.Arguments, err = arguments.Parse(call.Arguments); err == nil {
		past.Result, err = call.PreconditionResult()
	}
	return past, err
}

func (r *recount) fail(rule *policy.Rule, op *models.Operation) {
	if r.failed[rule.Name] == nil {
		r.failed[rule.Name] = map[string]bool{}
	}
	r.failed[rule.Name][op.ID] = true
}

func (r *recount) warnings() (warnings []string) {
	for rule, calls := range r.failed {
		warnings = append(warnings, fmt.Sprintf("the limit of the rule %q leaves out %d of its period's calls: "+
			"they have been erased, or it cannot be evaluated for them", rule, len(calls)))
	}
	slices.Sort(warnings)
	return warnings
}
