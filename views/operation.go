package views

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"countersign/internal/api"
	"countersign/internal/rules/findings"
	"countersign/internal/rules/masking"
	"countersign/internal/rules/policy"
	"countersign/internal/rules/reading"
	"countersign/models"
)

// maxCompared bounds the arguments of which a diff is made.
const maxCompared = 256 << 10

// Action is an operation and all that a person needs in order to decide it.
type Action struct {
	*models.Operation
	// Veil hides what this viewer must not see of it.
	Veil       *masking.Veil
	Call       ShownCall
	Run        *models.Run
	Token      *models.Credential
	RunSoFar   []*models.Operation // the latest, oldest first
	Identical  []*models.Operation
	Denied     *models.Operation   // the proposal that it follows, if that was denied
	Precedents []*models.Operation // those of Repeats, Since, Reopens and WrittenSince that the reader may read
	// WrittenSince names a write to the same target that came after this repeat was proposed.
	WrittenSince string
	Findings     findings.Report
}

// ActionPage is one action's own page.
type ActionPage struct {
	Action
	Events []*models.Event
	Input  DecisionInput
}

// DecisionInput is what a person has entered, kept if their decision is refused.
type DecisionInput struct {
	Reasons []string
	Note    string
}

// denialReasons reach the agent, so each says what it could do next.
var denialReasons = []struct{ label, sentence string }{
	{"Wrong target", "This is the wrong target."},
	{"Wrong values", "The values are wrong: check the arguments."},
	{"Not what was asked", "This is not what the user asked for."},
	{"Too broad", "This is too broad: propose something narrower."},
	{"Not now", "Not now: do not propose it again in this run."},
}

// Stopped reports whether Countersign held or refused a call, and its record can still become a regression case.
func Stopped(op *models.Operation) bool {
	return keptWhole(op) && (op.Decision != models.Allow || op.State == api.Denied || op.State == api.Blocked)
}

func keptWhole(op *models.Operation) bool { return !op.Erased && op.AbridgedFrom == 0 }

func destructive(op *models.Operation) bool { return op.Action == string(policy.Destructive) }

// changesSinceDenial compares under both operations' masks, so that neither side shows what its own page would hide.
func (a Action) changesSinceDenial(ctx context.Context) []reading.Change {
	access := accessOf(ctx)
	mask := masking.Mask{Paths: slices.Concat(access.Mask(a.Operation).Paths, access.Mask(a.Denied).Paths)}
	mask.AtAnyDepth = access.Mask(a.Denied).AtAnyDepth
	side := func(id string, arguments []byte) []byte {
		return bytes.ReplaceAll(mask.Over(arguments).Arguments(), []byte(id), []byte("(set by Countersign)"))
	}
	return reading.Changes(side(a.Denied.ID, a.Denied.Arguments), side(a.ID, a.Veil.Arguments()))
}

func (a Action) followsDenial() bool {
	return a.Denied != nil && keptWhole(a.Denied) && keptWhole(a.Operation) && max(len(a.Arguments), len(a.Denied.Arguments)) <= maxCompared
}

// stopReasons are why a call waits or, once it has moved on, why it first stopped.
func (p ActionPage) stopReasons() []string {
	if p.State == api.Blocked {
		return p.Reasons
	}
	if p.Decision == models.Block && len(p.Events) > 0 && p.Events[0].Kind == models.EventProposed {
		return p.Events[0].Payload.Reasons
	}
	return nil
}

// triesSinceSending counts the questions, read-backs and resends that have tried to settle an unknown outcome.
func (p ActionPage) triesSinceSending() string {
	lookUps := map[string]int{}
	for _, event := range p.Events {
		if event.Kind == models.EventLookedUp {
			lookUps[event.Detail.Purpose]++
		}
	}
	tries := count(lookUps[models.ForReadBack], "read-back") + " and " + count(p.Resends, "resend")
	if p.Remote {
		return count(lookUps[models.ForTask], "question") + " about its task, " + tries
	}
	return tries
}

func (a Action) lastSeen() time.Time {
	if used := a.Token.LastUsedAt; used != nil && used.After(a.CreatedAt) {
		return *used
	}
	return a.CreatedAt
}

// endedBySentence says what the person who ended an operation did.
func endedBySentence(op *models.Operation) string {
	switch op.Settlement {
	case api.ByHand:
		return "Done by " + op.EndedBy + "."
	case api.ByEvidence:
		return "Settled by " + op.EndedBy + "."
	}
	return "Denied by " + op.EndedBy + "."
}

func outcomeHeadline(op *models.Operation) string {
	switch op.State {
	case api.Prepared:
		if op.AgentExecuted {
			return "Ready for the agent to claim."
		}
		return "It has its authority, and has not been sent yet."
	case api.Sent:
		if op.AgentExecuted {
			return "The agent has claimed it, and has not reported yet."
		}
		return "Sent. Waiting for the tool's answer."
	case api.Unknown:
		return "It was sent, and nobody knows yet whether it happened."
	case api.Confirmed:
		return withSettlement("It happened", op)
	case api.Failed:
		return withSettlement("It failed", op)
	}
	return "Nothing was sent."
}

func withSettlement(outcome string, op *models.Operation) string {
	if op.Settlement == "" {
		return outcome + "."
	}
	return outcome + ", " + op.Settlement.Sentence() + "."
}

func needsPeople(op *models.Operation) bool {
	return op.Decision == models.Block || op.ApprovalsNeeded > 0 && op.Decision != models.Deny
}

// grantorsAwaited are those who have not voted, with the viewer first, as "you".
func grantorsAwaited(ctx context.Context, op *models.Operation) (names []string) {
	for _, grantor := range op.Grantors {
		switch {
		case op.VoteBy(grantor) != nil:
		case grantor == viewerOf(ctx).Email:
			names = slices.Insert(names, 0, "you")
		default:
			names = append(names, grantor)
		}
	}
	return names
}

// fewOf names as many as fit beside other facts on a phone, and counts the rest.
func fewOf(names []string) string {
	if len(names) <= 2 {
		return strings.Join(names, " and ")
	}
	return names[0] + " and " + count(len(names)-1, "other")
}
