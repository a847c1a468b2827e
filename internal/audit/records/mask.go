package records

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api/spell"
	"countersign/internal/rules/arguments"
	"countersign/internal/rules/findings"
	"countersign/internal/rules/masking"
	"countersign/internal/rules/policy"
	"countersign/models"
)

// Veil makes masked copies of one operation or run, and of its events.
type Veil struct {
	veil *masking.Veil
	// Hid is set once anything has been hidden.
	Hid bool
}

// VeilOf makes the veil for an operation. The values of its run may be nil.
func VeilOf(op *models.Operation, run *masking.RunValues) *Veil {
	mask := op.Masking()
	mask.Run = Around(op, run)
	return &Veil{veil: mask.Over(op.Arguments)}
}

// VeilOfRun makes the veil for a run and its own events or, given nil, for the events of a workspace.
func VeilOfRun(run *masking.RunValues) *Veil { return &Veil{veil: masking.Mask{Run: run}.Over(nil)} }

// Operation returns a masked copy. Its JSON columns and salt are left out, since they would give the secrets away.
func (v *Veil) Operation(op *models.Operation) *models.Operation {
	masked := *op
	masked.Salt, masked.SummaryJSON, masked.Fingerprint, masked.ExactFingerprint = nil, nil, nil, nil
	masked.Arguments, masked.Result = v.json(op.Arguments, v.veil.Arguments()), v.json(op.Result, v.veil.Result(op.Result))
	masked.Target, masked.Consequence = v.text(op.Target, v.veil.Sentence), v.text(op.Consequence, v.veil.Sentence)
	masked.Link = v.text(op.Link, v.veil.Link)
	masked.Shown, masked.ShownBefore = v.derived(op.Shown), v.derived(op.ShownBefore)
	masked.Note, masked.Reasons = v.Text(op.Note), v.texts(op.Reasons, v.veil.Text)
	if op.Reversal != nil {
		arguments := v.derived(op.Reversal.Arguments, masking.Paths(op.Reversal.Mask)...)
		masked.Reversal = &models.Call{Tool: op.Reversal.Tool, Arguments: arguments}
	}
	return &masked
}

// Run returns a masked copy, without its salt.
func (v *Veil) Run(run *models.Run) *models.Run {
	masked := *run
	masked.Salt, masked.Intent, masked.SuccessCriteria = nil, v.RunText(run.Intent), v.RunText(run.SuccessCriteria)
	return &masked
}

// Payload masks an event's payload.
func (v *Veil) Payload(e *models.Event) models.EventPayload {
	p, note, prose := e.Payload, v.veil.Text, v.veil.Text
	if e.OperationID == "" {
		note = v.veil.RunText
	}
	if e.Kind == models.EventPolicyApplied {
		prose = policy.HideSecretsOfChange
	}
	p.Note, p.Reasons = v.text(p.Note, note), v.texts(p.Reasons, prose)
	p.Intent, p.Consequence = v.text(p.Intent, v.veil.RunText), v.text(p.Consequence, v.veil.Sentence)
	p.Shown, p.Arguments, p.Result = v.derived(p.Shown), v.derived(p.Arguments), v.json(p.Result, v.veil.Result(p.Result))
	p.Findings = findings.Masked(p.Findings, v.Text)
	return p
}

// Text masks a reason or a person's note.
func (v *Veil) Text(text string) string { return v.text(text, v.veil.Text) }

// RunText masks an intent, success criteria or an agent's note.
func (v *Veil) RunText(text []byte) []byte {
	if len(text) == 0 {
		return nil
	}
	return []byte(v.text(string(text), v.veil.RunText))
}

func (v *Veil) text(text string, mask func(string) string) string {
	masked := mask(text)
	v.Hid = v.Hid || masked != text
	return masked
}

func (v *Veil) texts(texts []string, mask func(string) string) (masked []string) {
	for _, text := range texts {
		masked = append(masked, v.text(text, mask))
	}
	return masked
}

func (v *Veil) derived(value []byte, more ...arguments.Path) []byte {
	return v.json(value, v.veil.Derived(value, more...))
}

func (v *Veil) json(value, masked []byte) []byte {
	v.Hid = v.Hid || !bytes.Equal(masked, value)
	return masked
}

// Strict returns stored JSON as any parser reads it alike. What a tool answered may repeat a key or hold invalid
// Unicode, and then becomes one string.
func Strict(value []byte) jsontext.Value {
	if len(value) == 0 || jsontext.Value(value).IsValid() {
		return value
	}
	quoted, _ := jsontext.AppendQuote(nil, spell.Out(string(value))) // Spell leaves only valid text
	return quoted
}
