package views

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/operations"
	"countersign/internal/rules/masking"
	"countersign/models"
)

// fate is where a call stands, in the words that count several: "2 happened".
type fate struct{ one, several string }

var (
	happened  = fate{"happened", "happened"}
	failed    = fate{"failed", "failed"}
	uncertain = fate{"has an unknown outcome", "have unknown outcomes"}
	notSent   = fate{"was not sent", "were not sent"}
	waiting   = fate{"still waits for a person", "still wait for a person"}
	cleared   = fate{"is approved and not yet sent", "are approved and not yet sent"}
	underWay  = fate{"is under way", "are under way"}

	fates = []fate{happened, failed, uncertain, notSent, waiting, cleared, underWay}
)

func fateOf(op *models.Operation) fate {
	switch {
	case op.State == api.Blocked:
		return waiting
	case op.State == api.Prepared:
		return cleared
	case op.State == api.Sent:
		return underWay
	case op.State == api.Unknown:
		return uncertain
	case op.State == api.Confirmed:
		return happened
	case op.WasMade():
		return failed
	}
	return notSent
}

// tallyOfFates counts calls by what became of them.
func tallyOfFates(ops []*models.Operation) string {
	counts := map[fate]int{}
	for _, op := range ops {
		counts[fateOf(op)]++
	}
	var parts []string
	for _, f := range fates {
		if counts[f] > 0 {
			parts = append(parts, english.Plural(counts[f], f.one, f.several))
		}
	}
	return fmt.Sprintf("Of %s, %s.", count(len(ops), "call"), english.WordSeries(parts, "and"))
}

// whatBecameOf says where a call stands and why, from its record alone.
func whatBecameOf(access *authority.Access, op *models.Operation, veil *masking.Veil) string {
	why := "."
	if len(op.Reasons) > 0 && op.Arguments != nil { // Without the arguments, what a reason quotes of them cannot be masked.
		why = ": " + strings.TrimRight(veil.Text(strings.Join(op.Reasons, "; ")), ".") + "."
	}
	switch fateOf(op) {
	case waiting:
		return whyItStillWaits(access, op)
	case cleared:
		if access.PauseOn(op.Agent) != nil {
			return "It is held while its agent is paused, and has not been sent."
		} else if op.AgentExecuted {
			return "It waits for the agent to claim it."
		}
		return "It has not been sent yet" + why
	case failed:
		return "It failed" + why
	case notSent:
		return "It was not sent" + why
	}
	return outcomeHeadline(op)
}

func whyItStillWaits(access *authority.Access, op *models.Operation) string {
	switch {
	case op.VoteBy(access.Member.Email) != nil:
		return "It has " + voteTally(op) + ", and waits for the rest."
	case op.ShownBefore != nil:
		return "It was not sent: its target changed after it was shown. Review it as it is now."
	}
	return "It was not sent, and waits for a decision. Review it as it is now."
}

func becameOf(ctx context.Context, op *models.Operation) string {
	return whatBecameOf(accessOf(ctx), op, veilOf(ctx, op, nil))
}

// AfterApproval says what has come of the viewer's approval. It is a warning unless the call has happened, or is on its way.
func AfterApproval(access *authority.Access, a Action) (done, warning string) {
	became, f := whatBecameOf(access, a.Operation, a.Veil), fateOf(a.Operation)
	switch {
	case f == notSent, a.VoteBy(access.Member.Email) == nil:
		return "", became
	case f == failed, f == uncertain:
		return "", "You approved it. " + became
	}
	return "Your approval is recorded. " + became, ""
}

// AfterCheck says what "Check again" did. It is a warning if that was nothing.
func AfterCheck(checked operations.Checked) (done, warning string) {
	var said []string
	answered := checked.Finding != "" && checked.Finding != models.FoundUnreachable && checked.Finding != models.FoundError
	switch {
	case answered:
		said = append(said, "Checked again: "+lookUpFindings[checked.Finding]+".")
	case checked.Finding != "" && checked.Resent:
		said = append(said, "It could not be read back: "+lookUpFindings[checked.Finding]+".")
	case checked.Finding != "":
		said = append(said, "It was not checked: "+lookUpFindings[checked.Finding]+".")
	case !checked.Resent:
		said = append(said, "It was not checked.")
	}
	switch {
	case checked.Resent:
		said = append(said, "It was sent again, under the same key.")
	case checked.Held != "":
		said = append(said, "It was not sent again under its key: "+checked.Held+".")
	case checked.Finding == "":
		said = append(said, "It cannot be read back or sent again, so only evidence can settle it.")
	}
	if answered || checked.Resent {
		return strings.Join(said, " "), ""
	}
	return "", strings.Join(said, " ")
}
