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

// inheritance is where a call passes on masked values of an earlier one.
type inheritance struct {
	offered []arguments.Path // just as that one's reversal had them
	copied  []arguments.Path // anywhere else, as under a misspelt name
}

func (i inheritance) addTo(op *models.Operation, rules *policy.Policy) {
	op.Hide(i.offered)
	op.HideFromReaders(slices.Concat(i.copied, rules.FilledFromMasks(op.Tool)))
}

// inherit finds the earlier calls that a call may reverse. It need not say that it does.
func (s *Service) inherit(ctx context.Context, rules *policy.Policy, op *models.Operation, args *arguments.Arguments) (i inheritance, _ error) {
	ids := []string{op.Reverses}
	if rules.ReversesMasked(op.Tool) {
		likely, err := models.LikelyOriginals(s.db.Read(ctx), op, masking.Scalars(args.Bytes()))
		if err != nil {
			return i, err
		}
		ids = append(ids, likely...)
	}
	for _, id := range ids {
		if id == "" {
			continue
		}
		earlier, err := models.FindOperation(s.db.Read(ctx).Omit("result"), op.Workspace, id)
		if errors.Is(err, models.ErrNotFound) || err == nil && (earlier.Actor != op.Actor || len(earlier.Mask) == 0) {
			continue // the proposal's own reference is checked if it becomes an operation
		} else if err != nil {
			return i, err
		}
		veil := masking.Mask{Paths: masking.Paths(earlier.Mask), ShowSecrets: true}.Over(earlier.Arguments)
		i.copied = append(i.copied, veil.PassedOn(args.Bytes(), veil.Derived(args.Bytes()))...)
		if earlier.Reversal != nil && earlier.Reversal.Tool == op.Tool {
			i.offered = append(i.offered, passedOn(earlier.Reversal, veil, args)...)
		}
	}
	return i, nil
}

// passedOn lists the paths at which the arguments hold the very value that a reversal took from under its call's veil.
func passedOn(reversal *models.Call, veil *masking.Veil, args *arguments.Arguments) []arguments.Path {
	offered, err := arguments.Parse(reversal.Arguments)
	if err != nil {
		return nil // it could not have been sent either
	}
	paths := masking.Paths(reversal.Mask)
	if reversal.Mask == nil {
		paths = veil.PassedOn(offered.Bytes(), veil.Derived(offered.Bytes()))
	}
	return slices.DeleteFunc(paths, func(path arguments.Path) bool {
		value, given := args.CanonicalAt(path)
		original, _ := offered.CanonicalAt(path)
		return !given || !bytes.Equal(value, original)
	})
}
