package operations

import (
	"bytes"
	"context"
	"slices"

	"countersign/internal/audit/records"
	"countersign/internal/authority"
	"countersign/internal/rules/findings"
	"countersign/internal/rules/masking"
	"countersign/internal/rules/reading"
	"countersign/models"
)

// maxMembersCompared bounds the grantors whose domains count as the workspace's own.
const maxMembersCompared = 20

// Findings is what a page points out about a call, from what its viewer may see through their veil.
func (s *Service) Findings(
	ctx context.Context,
	access *authority.Access,
	op *models.Operation,
	run *models.Run,
	veil *masking.Veil,
) findings.Report {
	if op.Erased || op.AbridgedFrom > 0 {
		return findings.Report{}
	}
	return findings.Check(callThrough(veil, access.Reading(op, nil).Tool, op, run), s.historyOf(ctx, access, op))
}

func callThrough(veil *masking.Veil, tool reading.Tool, op *models.Operation, run *models.Run) findings.Call {
	call := findings.Call{Tool: tool, Arguments: veil.Arguments(), Intent: veil.RunText(string(run.Intent))}
	if call.Intent == masking.Withheld {
		call.Intent = ""
	}
	call.Members = slices.Clone(op.Grantors[:min(len(op.Grantors), maxMembersCompared)])
	if op.Member != "" {
		call.Members = append(call.Members, op.Member)
	}
	return call
}

// historyOf is nil for a call that was never put to a person.
func (s *Service) historyOf(ctx context.Context, access *authority.Access, op *models.Operation) findings.History {
	if op.Digest == "" {
		return nil
	}
	return s.index.Before(ctx, access.Reader, op)
}

// findingsSeen works out again what a person's page pointed out, so that no door has to carry it and none can make it up.
// The digest fixes the call and its intent, and the history is as of the proposal.
func (s *Service) findingsSeen(
	ctx context.Context,
	access *authority.Access,
	op *models.Operation,
	review Review,
) ([]findings.Finding, error) {
	if !op.State.Unsent() || review.Digest != "" && review.Digest != op.Digest {
		return nil, nil
	}
	tool, history := access.Reading(op, nil).Tool, s.historyOf(ctx, access, op)
	// Without an intent, the run could only mask what a finding quotes.
	if op.IntentRevision == 0 && findings.Check(callThrough(access.Veil(op, nil), tool, op, &models.Run{}), history).Findings == nil {
		return nil, nil
	}
	run, hides, err := models.FindRunAndWhetherItHides(s.db.Read(ctx), op.Workspace, op.RunID)
	if err != nil {
		return nil, err
	}
	var values *masking.RunValues
	if hides {
		if values, err = records.ValuesOfRun(ctx, s.db.People.Pool, op.Workspace, op.RunID); err != nil {
			return nil, err
		}
	}
	around := records.Around(op, values)
	shown := callThrough(access.Veil(op, around), tool, op, run)
	seen := findings.Check(shown, history)
	if len(seen.Findings)+len(seen.Figures) == 0 {
		return nil, nil
	}
	mask := op.Masking()
	mask.Run = around
	if public := callThrough(
		mask.Over(op.Arguments),
		tool,
		op,
		run,
	); public.Intent != shown.Intent ||
		!bytes.Equal(public.Arguments, shown.Arguments) {
		return seen.Kept(findings.Check(public, history)), nil
	}
	return seen.Kept(seen), nil
}

// having makes the act record what its person was shown.
func (do personsAct) having(seen []findings.Finding) personsAct {
	return func(tx transaction, access *authority.Access, op *models.Operation, e *evaluation) error {
		tx.seen = seen
		return do(tx, access, op, e)
	}
}
