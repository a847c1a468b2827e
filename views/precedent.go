package views

import (
	"slices"
	"strings"

	"countersign/internal/api"
	"countersign/models"
)

// findPrecedent gives nil for an operation that the reader may not read.
func (a Action) findPrecedent(id string) *models.Operation {
	i := slices.IndexFunc(a.Precedents, func(op *models.Operation) bool { return op.ID == id })
	if i < 0 {
		return nil
	}
	return a.Precedents[i]
}

// purposelyRepeats names the operation that the agent asked to repeat. Any other repeat may be a late retry.
func (a Action) purposelyRepeats() string {
	if a.Since != "" || a.Moved || a.Reopens != "" {
		return ""
	}
	return a.Repeats
}

func whyItWaitsAgain(op *models.Operation) string {
	switch {
	case op.Since != "":
		return "This waits because the same call was done before, and a later call may have undone it or be about to. " +
			"The agent may mean to do it again, or this may be a late retry. Approve only if it should happen again."
	case op.Moved:
		return "This waits because the same call was done before its server's settings changed. " +
			"The agent may mean to do it there too, or this may be a late retry. Approve only if it should happen again."
	case op.Repeats != "":
		return "This waits because the same call has already been done. Approve only if it should happen again."
	}
	return "This waits because the same call was denied, and that denial was reopened. It needs a new decision."
}

// stopReason is empty for a call whose agent holds the scope, and that waits because it was asked for before.
func stopReason(op *models.Operation) string {
	if len(op.MissingScopes) == 0 && (op.Repeats != "" || op.Reopens != "") {
		return ""
	}
	return op.StopReason()
}

// withoutPrecedentIDs puts words in place of the ids that reasons give to an agent. The page links to those calls.
func withoutPrecedentIDs(op *models.Operation, reasons []string) []string {
	reasons = slices.Clone(reasons)
	for id, words := range map[string]string{op.Repeats: "an earlier call", op.Since: "a later call", op.Reopens: "an earlier call"} {
		for i, reason := range reasons {
			if id != "" {
				reasons[i] = strings.ReplaceAll(reason, id, words)
			}
		}
	}
	return reasons
}

// remarksOnItsPast say in a few words what the part "Asked before" tells of a waiting call.
func (a Action) remarksOnItsPast() (remarks []string) {
	switch {
	case a.State != api.Blocked:
		return nil
	case a.Repeats != "":
		remarks = append(remarks, "The same call has been done before.")
	case a.Reopens != "":
		remarks = append(remarks, "The same call was denied before.")
	}
	if a.WrittenSince != "" {
		remarks = append(remarks, "Its target has been written to since.")
	}
	return remarks
}
