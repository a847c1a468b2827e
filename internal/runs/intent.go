package runs

import (
	"context"
	"strings"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/models"
)

// ReviseIntent changes what a run is for. Approvals that have not been spent were given for something else, and are void.
func (s *Service) ReviseIntent(ctx context.Context, agent authority.Agent, id, intent, key string) (*RunAnswer, error) {
	if strings.TrimSpace(intent) == "" {
		return nil, api.Refuse(api.Invalid, "intent_required", "the intent is empty")
	}
	var affected []string
	run, err := s.changeRun(ctx, agent, id, func(tx Tx, run *models.Run) error {
		_, err := authority.Once(tx.Tx, tx.Bearer, "intent "+id, key, intent, func() (_ string, err error) {
			affected, err = tx.Revise(tx.Bearer, run, intent)
			return id, err
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return run, s.operations.Reconsider(ctx, agent.Workspace(), affected)
}

// Revise returns the ids of the run's unsent operations. Their digests hold the revision, so from this commit on none can be sent on
// its old votes; Reconsider then makes their records say so.
func (tx Tx) Revise(who authority.Bearer, run *models.Run, intent string) ([]string, error) {
	if err := api.CheckText("the intent", intent, api.MaxIntent); err != nil {
		return nil, err
	}
	if who.Delegated() {
		return nil, errDelegated("revise its intent")
	}
	if err := mustBeOpen(run); err != nil || HasIntent(run, intent) {
		return nil, err
	}
	setIntent(run, intent)
	run.ActiveAt = tx.Now
	tx.LogRun(run, models.Event{
		Kind: models.EventIntentRevised, Author: who.Author(),
		Detail: models.EventDetail{IntentRevision: run.IntentRevision}, Payload: models.EventPayload{Intent: intent},
	})
	if run.OpenOperations == 0 {
		return nil, nil
	}
	return tx.UnsentIDs(run.ID)
}

func setIntent(run *models.Run, intent string) {
	run.Intent = []byte(intent)
	run.IntentDigest, run.IntentRevision = models.PayloadDigest(run.Salt, run.Intent), run.IntentRevision+1
}

func HasIntent(run *models.Run, intent string) bool {
	return run.IntentDigest == models.PayloadDigest(run.Salt, []byte(intent))
}
