package views

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"countersign/internal/api"
	"countersign/models"
)

var lookUpPurposes = map[string]string{models.ForPrecondition: "check the precondition", models.ForReadBack: "read the change back"}

var lookUpFindings = map[string]string{
	models.FoundHolds:       "it holds",
	models.FoundBroken:      "it does not hold",
	models.FoundLanded:      "the change is there",
	models.FoundAbsent:      "the change is not there",
	models.FoundFinished:    "it has finished",
	models.FoundUnfinished:  "it has not finished",
	models.FoundUnreachable: "the server could not be reached",
	models.FoundError:       "the look-up failed",
}

var verdicts = map[models.Decision]string{models.Allow: "allowed", models.Block: "blocked for a person to decide", models.Deny: "denied"}

var fixedSentences = map[models.EventKind]string{
	models.EventReplayed:        "A retry was answered with this operation. Nothing more was sent.",
	models.EventDuplicate:       "A second request for the same action was refused as a duplicate.",
	models.EventKeyReused:       "Its idempotency key was used again for another action, which was refused.",
	models.EventDelayed:         "It has its authority, but cannot be sent yet.",
	models.EventNeverLeft:       "The attempt never left, so the approval is unspent and it will be tried again.",
	models.EventAnswered:        "An answer arrived that changed nothing.",
	models.EventCancelAsked:     "The agent asked to cancel the remote task.",
	models.EventCancelConfirmed: "The cancellation was confirmed. What had been done by then is not undone.",
	models.EventUnknown:         "Its outcome is unknown.",
	models.EventExpired:         "It expired, and nothing was sent.",
	models.EventMasked:          "An upgrade masked values that had been recorded without their mask.",
	models.EventErased:          "Its payload was erased.",
}

// eventSentence says in plain words what an event about an operation records.
func eventSentence(op *models.Operation, event *models.Event) string {
	author, detail := authorName(event.Author), event.Detail
	switch event.Kind {
	case models.EventProposed:
		return fmt.Sprintf("%s proposed it, and it was %s.", author, verdicts[cmp.Or(detail.Decision, op.Decision)])
	case models.EventTaskStarted:
		return "The remote agent took it as the task " + detail.Subject + "."
	case models.EventCancelTooLate:
		if op.Cancelling != "" {
			return "The request to cancel came too late: the remote agent did not stop."
		}
		return author + " asked to stop it, too late: it had been sent. It will not be sent again."
	case models.EventLookedUp:
		if detail.Purpose == models.ForTask {
			return "Asked the remote agent for its task: " + lookUpFindings[detail.Finding] + "."
		}
		return fmt.Sprintf("Called %s to %s: %s.", detail.Tool, lookUpPurposes[detail.Purpose], lookUpFindings[detail.Finding])
	case models.EventApproved:
		if detail.Subject != "" {
			return "A standing grant of " + author + " approved it."
		}
		return author + " approved it."
	case models.EventRevoked:
		return author + " revoked the approval of " + strings.Join(detail.Members, ", ") + "."
	case models.EventReopened:
		return author + " reopened the denial, so that the same call could be proposed again. Nothing was sent."
	case models.EventReassessed:
		return "It was judged again, and is " + detail.State + "."
	case models.EventEscalated:
		return "Nobody answered in time, so it was escalated. It can now be granted by " + namesOrNobody(detail.Members) + "."
	case models.EventSent:
		return sentSentence(op, detail)
	case models.EventLinked:
		return author + " proposed a " + detail.Purpose + " of it."
	case models.EventDenied, models.EventCancelled:
		return author + " " + string(event.Kind) + " it. Nothing was sent."
	case models.EventConfirmed, models.EventFailed:
		return outcomeSentence(event)
	}
	return cmp.Or(fixedSentences[event.Kind], string(event.Kind))
}

func sentSentence(op *models.Operation, detail models.EventDetail) string {
	sentence := "It was sent"
	if op.AgentExecuted {
		sentence = "The agent claimed it"
	}
	if detail.Attempt > 1 {
		sentence += fmt.Sprintf(" (attempt %d)", detail.Attempt)
	}
	if len(detail.Members) > 0 {
		sentence += " on the approval of " + strings.Join(detail.Members, ", ")
	}
	return sentence + "."
}

func outcomeSentence(event *models.Event) string {
	outcome, finding := "It was confirmed", "happened"
	if event.Kind == models.EventFailed {
		outcome, finding = "It failed", "did not happen"
	}
	switch settlement := event.Detail.Settlement; settlement {
	case "":
		return outcome + "."
	case api.ByHand:
		return event.Author + " did it by hand. Nothing was sent."
	case api.ByEvidence:
		return event.Author + " gave evidence that it " + finding + "."
	default:
		return outcome + ", " + settlement.Sentence() + "."
	}
}

// eventTiming says how long a tool took, or how long a person did.
func eventTiming(op *models.Operation, event *models.Event) string {
	switch {
	case event.Detail.Micros > 0:
		return "Took " + duration(time.Duration(event.Detail.Micros)*time.Microsecond) + "."
	case byPerson(event):
		return "After " + duration(event.At.Sub(op.CreatedAt)) + "."
	}
	return ""
}

func byPerson(event *models.Event) bool {
	return strings.Contains(event.Author, "@") && !strings.HasPrefix(event.Author, "agent:") && event.Detail.Subject == ""
}

// eventReasons leaves out the reason of a person's ending, which only repeats their note.
func eventReasons(event *models.Event) []string {
	if byPerson(event) && api.State(event.Detail.State).Ended() {
		return nil
	}
	return event.Payload.Reasons
}

func eventTone(event *models.Event) string {
	return string(stateLooks[api.State(event.Detail.State)].tone)
}

// startsDay reports whether an event needs its date, as well as its time of day.
func startsDay(events []*models.Event, i int) bool {
	return i == 0 || events[i].At.Sub(events[i-1].At) > 6*time.Hour
}
