package verify

import (
	"bytes"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"countersign/internal/api/spell"
	"countersign/models"
)

// Alteration is the first thing that does not agree with the log. Any other error means that the check was not finished.
type Alteration struct{ What string }

func (a *Alteration) Error() string { return a.What }

// Altered makes an *Alteration. What it quotes from a record is spelled out, since whoever altered that chose it.
func Altered(format string, args ...any) error {
	return &Alteration{spell.Out(fmt.Sprintf(format, args...))}
}

// EventName names an event in a message.
func EventName(e *models.Event) string {
	if subject := e.OperationID; subject != "" {
		return fmt.Sprintf("event %d (%s, of %s)", e.Seq, e.Kind, subject)
	}
	return fmt.Sprintf("event %d (%s)", e.Seq, e.Kind)
}

// Event checks an event against its hash and its payload, if it has one, against its digest. It returns the leaf's hash.
func Event(e *models.Event) (tlog.Hash, error) {
	hash := tlog.RecordHash(e.Leaf())
	if !bytes.Equal(hash[:], e.Hash) {
		return hash, Altered("%s was edited or moved: it does not match its hash", EventName(e))
	}
	if e.PayloadJSON != nil && !bytes.Equal(e.DigestPayload(), e.PayloadDigest) {
		return hash, Altered("the payload of %s was edited", EventName(e))
	}
	return hash, nil
}

// Sealed checks a record's seal against the one in its last event, which is nil if there is no such event.
func Sealed(name string, seal, logged []byte) error {
	if logged == nil {
		return Altered("%s was added or edited: no event in the log seals it", name)
	}
	if !bytes.Equal(seal, logged) {
		return Altered("%s was edited: it does not match the seal in its last event", name)
	}
	return nil
}

type payload struct {
	name   string
	stored []byte
	digest string
}

// OperationPayloads checks a sealed operation's payloads against the digests in it.
func OperationPayloads(op *models.Operation) error {
	return payloads("operation "+op.ID, op.Erased, op.Salt, payload{"arguments", op.Arguments, op.ArgumentsDigest},
		payload{"summary", op.SummaryJSON, op.SummaryDigest}, payload{"result", op.Result, op.ResultDigest})
}

// RunPayloads is OperationPayloads for a run.
func RunPayloads(run *models.Run) error {
	return payloads("run "+run.ID, run.Erased, run.Salt,
		payload{"intent", run.Intent, run.IntentDigest}, payload{"success criteria", run.SuccessCriteria, run.SuccessCriteriaDigest})
}

func payloads(record string, erased bool, salt []byte, all ...payload) error {
	for _, p := range all {
		switch {
		case erased && len(p.stored) > 0:
			return Altered("%s was erased, and has been given new %s", record, p.name)
		case erased:
		case len(p.stored) == 0 && p.digest != "":
			return Altered("%s has lost its %s, and no erasure is in the log", record, p.name)
		case models.PayloadDigest(salt, p.stored) != p.digest:
			return Altered("%s was edited: the log has another digest of its %s", record, p.name)
		}
	}
	if erased != (salt == nil) {
		return Altered("%s was edited: its salt does not go with whether it was erased", record)
	}
	return nil
}
