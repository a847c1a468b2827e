package operations

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/ledger"
	"countersign/internal/rules/decide"
	"countersign/internal/upstream"
	"countersign/models"
)

const (
	// maxResends bounds the keyed resends that are made without a person asking.
	maxResends = 5
	// maxChecks bounds the read-backs likewise: about a day's worth.
	maxChecks = 36
)

// Checked is an operation after a try to settle it, and what that try did.
type Checked struct {
	*models.Operation
	Finding string // of the read-back or the question about its task; empty if there was neither
	Resent  bool
	Held    string // why a resend that was due was not made
}

// CheckAgain tries at once to settle an unknown outcome, by its task, a read-back or a resend under the same key.
func (s *Service) CheckAgain(ctx context.Context, person authority.Person, id string) (Checked, error) {
	if err := s.life.Begin(); err != nil {
		return Checked{}, err
	}
	defer s.life.Done()
	var now time.Time
	err := s.authority.Commit(ctx, person, ledger.Needs{}, func(locked authority.Tx) error {
		now = locked.Now
		_, err := s.in(locked).unknownToSettle(id)
		return err
	})
	if err != nil {
		return Checked{}, err
	}
	stored, err := models.FindOperation(s.db.Read(ctx), person.Workspace, id)
	if err != nil {
		return Checked{}, err
	}
	return s.reconcile(ctx, stored, now, true)
}

// Settle records a person's evidence of whether an unknown operation happened.
func (s *Service) Settle(
	ctx context.Context, person authority.Person, id string, happened bool, evidence string,
) (op *models.Operation, err error) {
	evidence = strings.TrimSpace(evidence)
	err = s.authority.Commit(ctx, person, ledger.Needs{}, func(locked authority.Tx) (err error) {
		tx := s.in(locked)
		if op, err = tx.unknownToSettle(id); err != nil {
			return err
		}
		if evidence == "" {
			return api.Refuse(api.Invalid, "evidence_required", "Say what evidence you have, such as what you saw in the other system.")
		}
		if err := api.CheckTyped("The evidence", evidence, api.MaxNote); err != nil {
			return err
		}
		op.EndedBy, op.Note, op.Settlement = tx.Access.Member.Email, evidence, api.ByEvidence
		event := models.Event{
			Author: op.EndedBy, Detail: models.EventDetail{Settlement: op.Settlement}, Payload: models.EventPayload{Note: evidence},
		}
		if happened {
			return tx.move(op, api.Confirmed, nil, event)
		}
		return tx.end(op, api.Failed, decide.DidNotHappen, op.EndedBy+" found that it did not happen: "+evidence, event)
	})
	return op, err
}

// unknownToSettle reads an operation whose outcome is unknown, if the commit's person may settle it.
func (tx transaction) unknownToSettle(id string) (*models.Operation, error) {
	op, err := tx.Operation(id)
	switch {
	case err != nil:
		return nil, err
	case !tx.Access.MaySettle(op):
		return nil, api.Refuse(api.Forbidden, "not_a_grantor", "Only a grantor of this action or an owner can settle it.")
	case op.State != api.Unknown:
		return nil, api.Refuse(api.Conflict, "too_late", "This action is %s, so there is nothing to settle.", op.State)
	}
	return op, nil
}

// reconcile looks for evidence about an unknown operation. began is the database's time from before it started looking.
func (s *Service) reconcile(ctx context.Context, stored *models.Operation, began time.Time, asked bool) (Checked, error) {
	auth, e, err := s.reevaluateNow(ctx, stored)
	if err != nil {
		return Checked{}, err
	}
	var status *taskStatus
	if stored.Answered == "" {
		status = s.askForTask(ctx, auth, stored, e)
	}
	var found *lookUp
	if e.server == nil || e.destination == stored.Destination { // another server knows nothing of it
		found = s.readBack(ctx, stored.Workspace, e)
	}
	evidence := found
	if status != nil && (found == nil || status.lookUp.is(models.FoundUnfinished) && !found.is(models.FoundLanded)) {
		evidence = status.lookUp // a task that still runs may yet land
	}
	reversal := reversalOf(e, stored.Result)
	op, err := s.update(ctx, authority.Recorder(stored.Workspace), stored, 0, func(tx transaction, op *models.Operation) error {
		tx.logLookUp(op, found)
		err := tx.applyTaskStatus(op, stored, status)
		if err != nil || op.State != api.Unknown || op.Attempts != stored.Attempts || op.Answered != stored.Answered {
			return err // what was found is older than what has happened since
		}
		return tx.settleByEvidence(op, e, evidence, began, reversal)
	})
	checked := Checked{Operation: op}
	if evidence != nil {
		checked.Finding = evidence.finding
	}
	if err != nil || !resendable(op, e, began) || op.Resends >= maxResends && !asked {
		return checked, err
	}
	return s.sendAgain(ctx, stored, checked)
}

func (s *Service) sendAgain(ctx context.Context, stored *models.Operation, checked Checked) (Checked, error) {
	resend := func(tx transaction, op *models.Operation, e *evaluation) (*attempt, error) {
		checked.Held = "it no longer has the authority"
		if reasons := tx.hold(op, e); reasons != nil {
			checked.Held = reasons[0].Text
		} else if !resendable(op, e, tx.Now) {
			checked.Held = "it changed while it was being checked"
		}
		return tx.resend(op, e, s.node)
	}
	op, started, err := s.checkAndCommit(ctx, authority.System(stored.Workspace), stored, resend)
	checked.Operation = op
	if err == nil && started != nil {
		checked.Operation, checked.Resent, checked.Held = s.dispatch(ctx, started), true, ""
	}
	return checked, err
}

// settleByEvidence settles an unknown operation if a read-back proves anything, and otherwise says when to look again.
func (tx transaction) settleByEvidence(
	op *models.Operation, e *evaluation, found *lookUp, began time.Time, reversal offeredReversal,
) error {
	var absentFrom time.Time
	if found != nil && found.purpose == models.ForReadBack && e.Entry.ReadBack.AbsentAfter > 0 && op.Answered == "" {
		absentFrom = op.AttemptDeadline.Add(e.Entry.ReadBack.AbsentAfter)
	}
	switch {
	case found.is(models.FoundLanded) && op.Answered != api.Failed:
		op.Settlement = api.ByReadBack
		tx.offer(op, reversal)
		return tx.move(op, api.Confirmed, nil, models.Event{Detail: models.EventDetail{Settlement: op.Settlement}})
	case found.is(models.FoundAbsent) && (op.Answered == api.Failed || !absentFrom.IsZero() && !began.Before(absentFrom)):
		op.Settlement = api.ByAbsence
		return tx.end(op, api.Failed, decide.DidNotHappen, "a read-back found no trace of it", models.Event{
			Detail: models.EventDetail{Settlement: op.Settlement},
		})
	}
	var due *time.Time
	if found != nil {
		op.Checks++ // stored with the look-up's event
	}
	if found != nil && op.Checks < maxChecks {
		due = tx.due(op)
	} else if resendable(op, e, tx.Now) && op.Resends < maxResends {
		due = new(tx.Now.Add(maxSendBackoff)) // in case the resend that follows is held
	}
	if began.Before(absentFrom) {
		due = earliest(absentFrom, *cmp.Or(due, &absentFrom))
	}
	tx.Reschedule(op, due)
	return nil
}

// resendable reports whether sending again cannot double the effect: the stored call carries its own id as the key.
func resendable(op *models.Operation, e *evaluation, now time.Time) bool {
	if !op.OpenToResend(now) || e.Entry == nil || e.Entry.KeyArgument == nil || e.destination != op.Destination {
		return false
	}
	key, _ := e.Arguments.Lookup(e.Entry.KeyArgument)
	return key == op.ID
}

// resend is a new side effect, so it needs all that the first attempt needed. If it lacks any, the outcome stays unknown.
func (tx transaction) resend(op *models.Operation, e *evaluation, node string) (*attempt, error) {
	run, err := tx.CurrentRun(op.RunID)
	if err != nil || !resendable(op, e, tx.Now) || tx.hold(op, e) != nil {
		return nil, err
	}
	judged := *op
	decision, err := tx.judge(&judged, run, e)
	if err != nil || !tx.Now.Before(judged.ExpiresAt) {
		return nil, err
	}
	if decision.Verdict == decide.Allow {
		op.Checks = max(op.Checks, op.Resends+1)
		return tx.startAttempt(op, e, node)
	}
	op.NoResend = true // or a later change of authority could send it with nobody asking
	reasons := because(decide.NoAnswer, "it got no answer, and was not sent again: "+strings.Join(decide.Texts(decision.Reasons), "; "))
	return nil, tx.move(op, api.Unknown, reasons, models.Event{Kind: models.EventReassessed})
}

// recoverOrphans settles what dead nodes had sent. It may have landed, so it is unknown and is never sent again unkeyed.
// If the node was only silent, its answer still settles it.
func (s *Service) recoverOrphans(ctx context.Context) error {
	orphans, err := models.OrphanedOperations(s.db.Read(ctx), deadAfter, sweepPage)
	return errors.Join(err, jobs.Each(orphans, func(orphan *models.Operation) error {
		if orphan.Node == s.node {
			return nil
		}
		return s.giveUpOn(ctx, orphan, "the node that sent it stopped before an answer was recorded")
	}))
}

// giveUpOn records that an operation's latest attempt will get no answer.
func (s *Service) giveUpOn(ctx context.Context, sent *models.Operation, why string) error {
	lost := upstream.Outcome{Fate: upstream.NoAnswer, Err: errors.New(why)}
	_, err := s.commitReply(ctx, latestAttempt(sent), reply{Outcome: lost})
	return err
}

func latestAttempt(op *models.Operation) *attempt {
	return &attempt{op: op, number: op.Attempts, node: op.Node}
}
