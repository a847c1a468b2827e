package operations

import (
	"errors"

	"countersign/internal/rules/masking"
	"countersign/models"
)

// maskDraft hides what a call's own entry will not. A call that no entry was written for may have been meant for any tool, so
// whichever was meant, its hidden paths stay hidden. Such a call is never put to a person.
func (p *submission) maskDraft() {
	e, auth := p.eval, p.who.Auth
	mask := masking.Mask{AtAnyDepth: true}
	unlisted := e.server != nil && e.pinned == nil
	if e.Entry == nil || unlisted || !isNamedTool(auth, p.Tool) && e.Denied() {
		mask.Paths = auth.Policy.Masks()
	}
	atPaths, secret := mask.Finds(e.Arguments.Bytes())
	p.draft.HoldsSecret = secret
	if atPaths {
		p.draft.Hide(mask.Paths)
		e.Target, e.Consequence, e.Link = "", "", "" // they were made without that mask
	}
}

// maskedIn gives what some planned calls would hide. They leave no record that could say so later.
func maskedIn(calls []*submission) *masking.RunValues {
	values := &masking.RunValues{}
	for _, p := range calls {
		mask := masking.Mask{Paths: masking.Paths(p.draft.Mask), AtAnyDepth: p.eval.Denied()}
		if entry := p.eval.Entry; entry != nil {
			mask.Paths = append(mask.Paths, entry.Mask...)
		}
		values.Add(mask, p.draft.Arguments)
	}
	return values
}

// maskedError is for a server's complaint, which may quote the arguments.
func maskedError(op *models.Operation, e *evaluation, err error) error {
	mask := op.Masking()
	mask.KeysOnly = true
	return errors.New(mask.Text(err.Error(), e.Arguments.Bytes()))
}
