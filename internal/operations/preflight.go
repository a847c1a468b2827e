package operations

import (
	"context"
	"strings"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/rules/arguments"
	"countersign/internal/rules/decide"
	"countersign/internal/rules/masking"
	"countersign/internal/runs"
	"countersign/models"
)

const MaxPlanCalls = 100

// CheckPlanSize lets a handler refuse a plan before it does any work on the plan's calls.
func CheckPlanSize(calls int) error {
	if calls == 0 || calls > MaxPlanCalls {
		return api.Refuse(api.Invalid, "invalid_plan", "a plan has from 1 to %d calls, and this one has %d", MaxPlanCalls, calls)
	}
	return nil
}

// Plan is the calls that an agent means to make.
type Plan struct {
	Calls  []api.Call
	RunID  string
	Intent string // if given, what the user asked for; it becomes the run's intent
}

// Branch is the judgement of one call of a plan.
type Branch struct {
	decide.ToolDecision
	// WouldBe tells a call that a person could approve from one that nobody can.
	WouldBe          string   `json:"would_be" enum:"sent,blocked,denied,failed,duplicate" doc:"What would become of the call if it were proposed now."`
	StopReason       string   `json:"stop_reason,omitempty"`
	ReasonCodes      []string `json:"reason_codes"`
	MissingScopes    []string `json:"missing_scopes"`
	ApprovalsNeeded  int      `json:"approvals_needed"`
	EligibleGrantors []string `json:"eligible_grantors"`
	Consequence      string   `json:"consequence"`
	Unchecked        []string `json:"unchecked,omitempty" doc:"What is only checked when the call is proposed."`
}

// PlanReport is the judgement of a plan.
type PlanReport = decide.Report[Branch]

// Preflight judges each call of a plan apart, as the boundary would now. It sends nothing and asks nobody; the run's
// history notes what would have stopped.
func (s *Service) Preflight(ctx context.Context, agent authority.Agent, plan Plan) (report *PlanReport, err error) {
	if err := CheckPlanSize(len(plan.Calls)); err != nil {
		return nil, err
	}
	if err := s.authority.PaceStoring(ctx, agent); err != nil {
		return nil, err
	}
	var affected []string
	err = s.authority.Prepare(ctx, agent, func(now authority.Standing) error {
		who := now.Bearer
		calls, needs := make([]*submission, len(plan.Calls)), runs.Needs(who, plan.RunID)
		for i, call := range plan.Calls {
			if err := checkToolName(call.Tool); err != nil {
				return err
			}
			args, malformed := arguments.Parse(call.Arguments)
			proposal := Proposal{Tool: call.Tool, Arguments: call.Arguments, RunID: plan.RunID}
			if calls[i], err = s.prepare(ctx, who, proposal, args, malformed); err != nil {
				return err
			}
			needs.Fingerprints = append(needs.Fingerprints, calls[i].fingerprints...)
		}
		masked := maskedIn(calls)
		intent := masked.RemoveDistinct(plan.Intent)
		return s.authority.Commit(ctx, who, needs, func(locked authority.Tx) error {
			tx := s.in(locked)
			run, err := tx.RunFor(who, plan.RunID)
			if err == nil && strings.TrimSpace(plan.Intent) != "" && !who.Delegated() && !runs.HasIntent(run, plan.Intent) {
				affected, err = tx.Revise(who, run, intent)
			}
			if err == nil {
				report, err = tx.preflight(who, run, calls, masked)
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return report, s.Reconsider(ctx, agent.Workspace(), affected)
}

func (tx transaction) preflight(
	who authority.Bearer, run *models.Run, calls []*submission, masked *masking.RunValues,
) (*PlanReport, error) {
	report := decide.NewReport[Branch]()
	event := models.Event{
		Kind: models.EventPreflight, Author: who.Author(), Detail: models.EventDetail{
			PolicyVersion: tx.Auth.Version, Count: int64(len(calls)),
		},
	}
	for _, p := range calls {
		decision, branch, err := tx.judgePlanned(run, p)
		if err != nil {
			return nil, err
		}
		report.Add(p.Tool, decision, func(judged decide.ToolDecision) Branch {
			branch.ToolDecision = judged
			return branch
		})
		if decision.Verdict != decide.Allow && !run.Erased {
			why := arguments.AbridgeText(strings.Join(decide.Texts(decision.Reasons), "; "))
			event.Payload.Reasons = append(event.Payload.Reasons, p.Tool+": "+masked.RemoveDistinct(why))
		}
	}
	run.ActiveAt = tx.Now
	tx.LogRun(run, event)
	return report, nil
}

// judgePlanned judges a call on a draft that is never stored.
func (tx transaction) judgePlanned(run *models.Run, p *submission) (decide.Decision, Branch, error) {
	op, e := new(p.draft), p.eval
	op.RunID, op.CreatedAt = run.ID, tx.Now
	earlier, err := tx.earlierByFingerprint(p)
	if err != nil {
		return decide.Decision{}, Branch{}, err
	}
	earlier.follows.applyTo(op)
	decision, err := tx.judge(op, run, e)
	if err != nil {
		return decision, Branch{}, err
	}
	op.Decision = models.Decision(decision.Verdict)
	state, reasons := openingState(op, e, decision)
	if state == api.Blocked && tx.coveringGrant(op, e) != nil {
		state, reasons = api.Prepared, nil
	}
	if earlier.op != nil && !earlier.op.State.Unsent() {
		state, reasons = "duplicate", because(decide.Duplicate, "the same action is already "+string(earlier.op.State)+" as "+earlier.op.ID)
	}
	branch := Branch{
		WouldBe: string(state), ReasonCodes: api.OrEmpty(decide.Codes(reasons)), Consequence: op.ConsequenceSentence(),
		MissingScopes: []string{}, EligibleGrantors: []string{},
	}
	if e.needsLookUp() {
		branch.Unchecked = []string{"precondition"}
	}
	if state == api.Prepared {
		branch.WouldBe = string(api.Sent)
		return decide.Decision{Verdict: decide.Allow}, branch, nil
	}
	if state == api.Blocked || state == api.Denied {
		branch.StopReason, branch.MissingScopes = op.StopReason(), api.OrEmpty(op.MissingScopes)
		branch.ApprovalsNeeded, branch.EligibleGrantors = op.ApprovalsNeeded, api.OrEmpty(op.Grantors)
	}
	return decide.Decision{Verdict: decide.Block, Reasons: reasons}, branch, nil
}
