package operations

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/rules/arguments"
	"countersign/internal/rules/decide"
	"countersign/internal/rules/policy"
	"countersign/internal/runs"
	"countersign/models"
)

// judge decides a call under the lock, from its evaluation and from what only the lock can tell: the run, the limits and the
// votes. It brings the operation's terms up to date, and leaves its state alone.
func (tx transaction) judge(op *models.Operation, run *models.Run, e *evaluation) (decide.Decision, error) {
	facts := e.Facts
	facts.Obstacles = slices.Concat(facts.Obstacles, tx.presentObstacles(op, run, e))
	facts.RunScopes = run.Scopes
	facts.ApprovalsNeeded = max(facts.ApprovalsNeeded, op.ApprovalsNeeded) // a looser policy never releases a call
	routes := e.Routes
	for _, limit := range e.Limits {
		used, err := tx.usedOf(limit, op)
		if err != nil {
			return decide.Decision{}, err
		}
		if limit.PassedWith(used) {
			facts.Rules, routes = append(slices.Clip(facts.Rules), limit.Rule), append(slices.Clip(routes), limit.Route)
		}
	}

	decision := decide.Decide(facts)
	var rules []string
	for _, rule := range facts.Rules {
		rules = append(rules, rule.Name)
	}
	seen := op.Rules
	if op.PolicyVersion != tx.Auth.Version {
		seen = slices.DeleteFunc(slices.Clone(seen), func(name string) bool { return slices.Contains(e.rewritten, name) })
	}
	if op.State != "" && decision.Verdict == decide.Block && (addsTo(seen, rules) || addsTo(op.MissingScopes, decision.MissingScopes)) {
		op.Tightenings++ // whoever has voted, or has the page open, did not see these
	}
	op.PolicyVersion, op.MissingScopes, op.Rules = tx.Auth.Version, decision.MissingScopes, rules
	if e.Entry != nil {
		op.Hide(e.Entry.Mask)
	}
	if op.State == "" || decision.Verdict != decide.Deny {
		adoptTerms(op, run, e)
	}
	if decision.Verdict == decide.Block {
		op.ApprovalsNeeded = decision.ApprovalsNeeded
		tx.countVotes(op, e, routes)
	}
	facts.Approvals = len(op.Votes)
	if facts.Approvals > 0 {
		decision = decide.Decide(facts)
	}
	return decision, nil
}

// addsTo reports whether now has a name that before lacks.
func addsTo(before, now []string) bool {
	return slices.ContainsFunc(now, func(name string) bool { return !slices.Contains(before, name) })
}

func (tx transaction) presentObstacles(op *models.Operation, run *models.Run, e *evaluation) (obstacles []decide.Reason) {
	if !e.credential.Live(tx.Now) || tx.RevokedSinceRead(e.credential) {
		obstacles = because(decide.CredentialEnded, "the token that proposed the call was revoked or has expired")
	}
	if pause := tx.Auth.PauseOn(op.Agent); pause != nil && op.State == "" {
		obstacles = append(obstacles, authority.PausedReason(op.Agent))
	}
	if run.EndedAt != nil {
		obstacles = append(obstacles, runs.EndedReason(run))
	}
	return append(obstacles, tx.OverBudget(run, op.State == "")...)
}

// adoptTerms copies what the present policy says of the call into its record.
func adoptTerms(op *models.Operation, run *models.Run, e *evaluation) {
	op.IntentRevision, op.Definition, op.Destination = run.IntentRevision, e.definition, e.destination
	op.Target, op.Consequence, op.Link = e.Target, e.Consequence, e.Link
	entry := e.Entry
	if entry == nil {
		return
	}
	op.Action, op.Scope = string(entry.Action), entry.Scope
	op.AgentExecuted = entry.AgentExecuted()
	for _, end := range []*time.Time{new(op.CreatedAt.Add(entry.Expires)), e.credential.ExpiresAt} {
		if end != nil && (op.ExpiresAt.IsZero() || end.Before(op.ExpiresAt)) {
			op.ExpiresAt = end.Truncate(time.Microsecond).UTC()
		}
	}
}

// countVotes works out what an approval would cover and who may give one, and drops the votes that no longer count.
func (tx transaction) countVotes(op *models.Operation, e *evaluation, routes []policy.Route) {
	if e.precondition.is(models.FoundHolds) && !sameJSON(op.Shown, e.shown) {
		op.ShownBefore, op.Shown = op.Shown, e.shown
	}
	op.Digest = actionDigest(op)

	ask := policy.Ask{Scope: op.Scope, ActsFor: op.Member, Quorum: op.ApprovalsNeeded, Routes: routes, Waited: tx.Now.Sub(op.CreatedAt)}
	op.Grantors, op.EscalatesAt = tx.Auth.Policy.Grantors(ask), time.Time{}
	if after, ok := ask.NextEscalation(); ok {
		op.EscalatesAt = op.CreatedAt.Add(after)
	}
	op.Votes = slices.DeleteFunc(slices.Clone(op.Votes), func(vote models.Vote) bool {
		return vote.Digest != op.Digest || !slices.Contains(op.Grantors, vote.Member) ||
			vote.GrantID != "" && !tx.grantStands(op, vote.GrantID)
	})
}

// actionDigest names exactly what an approval covers. It is salted, since the log holds it.
func actionDigest(op *models.Operation) string {
	parts := [][]byte{op.Salt, canonical(op.Shown)}
	for _, part := range []string{
		op.Workspace, op.ID, op.Agent, op.Member, op.Tool, op.Definition, op.Destination, op.Action, op.Scope, op.ArgumentsDigest,
		op.Target, op.Consequence, strconv.Itoa(op.IntentRevision), strconv.FormatInt(op.ExpiresAt.UnixMicro(), 10),
	} {
		parts = append(parts, []byte(part))
	}
	if !op.RestoredFrom.IsZero() { // no vote or page from before the restore counts
		parts = append(parts, []byte(strconv.FormatInt(op.RestoredFrom.UnixMicro(), 10)))
	}
	if op.Tightenings > 0 {
		parts = append(parts, []byte("tightened "+strconv.Itoa(op.Tightenings)))
	}
	return arguments.Sum(parts...).String()
}

func canonical(value []byte) []byte {
	if form, err := arguments.Canonical(value); err == nil {
		return form
	}
	return value
}

func sameJSON(a, b []byte) bool { return bytes.Equal(canonical(a), canonical(b)) }

// waitingReasons adds to a decision's reasons what else a grantor and the agent should know about a blocked call.
func waitingReasons(op *models.Operation, decision decide.Decision) []decide.Reason {
	reasons := slices.Concat(decision.Reasons, precedentReasons(op))
	add := func(code decide.Code, text string) { reasons = append(reasons, because(code, text)...) }
	if op.Tightenings > 0 {
		add(decide.ApprovalRequired, "a rule or a missing scope came to apply while it waited, so no approval from before then counts")
	}
	if op.ShownBefore != nil {
		add(decide.StateMoved, "the target changed after it was shown, so it must be approved as it is now")
	}
	if eligible := len(op.Grantors); eligible == 0 {
		add(decide.NoGrantor, "nobody in the workspace is eligible to grant "+op.Scope+" for this call")
	} else if eligible < op.ApprovalsNeeded {
		add(decide.NoGrantor, "fewer people are eligible than the "+strconv.Itoa(op.ApprovalsNeeded)+" who must approve")
	}
	return reasons
}

// restoredReasons qualifies each state that would otherwise say that a restored call has not run.
func restoredReasons(op *models.Operation, to api.State) []decide.Reason {
	if op.RestoredFrom.IsZero() || to == api.Prepared || to == api.Sent || to == api.Confirmed || to == api.Failed {
		return nil
	}
	return because(decide.Restored, "it was restored from a backup of "+op.RestoredFrom.Format("2006-01-02 15:04 MST")+
		" and may have run since then, so check in the tool's own system")
}
