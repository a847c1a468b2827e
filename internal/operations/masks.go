package operations

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/masking"
	"countersign/internal/rules/policy"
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
	p.draft.HideFromReaders(auth.Policy.FilledFromMasks(p.Tool))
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

// inheritedMask lists the paths at which a call passes on a masked value of an earlier one, as that one's reversal does.
// It need not say that it reverses it.
func (s *Service) inheritedMask(
	ctx context.Context, rules *policy.Policy, op *models.Operation, args *arguments.Arguments,
) (paths []arguments.Path, err error) {
	ids := []string{op.Reverses}
	if rules.ReversesMasked(op.Tool) {
		likely, err := models.LikelyOriginals(s.db.Read(ctx), op, masking.Scalars(args.Bytes()))
		if err != nil {
			return nil, err
		}
		ids = append(ids, likely...)
	}
	for _, id := range ids {
		if id == "" {
			continue
		}
		earlier, err := models.FindOperation(s.db.Read(ctx).Omit("result"), op.Workspace, id)
		if errors.Is(err, models.ErrNotFound) {
			continue // the proposal's own reference is checked if it becomes an operation
		} else if err != nil {
			return nil, err
		}
		if earlier.Actor == op.Actor && earlier.Reversal != nil && earlier.Reversal.Tool == op.Tool {
			paths = append(paths, passedOn(earlier, args)...)
		}
	}
	return paths, nil
}

// passedOn lists the paths at which the arguments hold the very value that an operation's reversal took from under its mask.
func passedOn(earlier *models.Operation, args *arguments.Arguments) []arguments.Path {
	if len(earlier.Mask) == 0 {
		return nil
	}
	offered, err := arguments.Parse(earlier.Reversal.Arguments)
	if err != nil {
		return nil // it could not have been sent either
	}
	paths := masking.Paths(earlier.Reversal.Mask)
	if earlier.Reversal.Mask == nil {
		veil := masking.Mask{Paths: masking.Paths(earlier.Mask), ShowSecrets: true}.Over(earlier.Arguments)
		paths = veil.PassedOn(offered.Bytes(), veil.Derived(offered.Bytes()))
	}
	return slices.DeleteFunc(paths, func(path arguments.Path) bool {
		value, given := args.CanonicalAt(path)
		original, _ := offered.CanonicalAt(path)
		return !given || !bytes.Equal(value, original)
	})
}
