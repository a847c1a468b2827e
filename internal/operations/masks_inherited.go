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
func (s *Service) inherit(
	ctx context.Context, rules *policy.Policy, op *models.Operation, args *arguments.Arguments, misspelt bool,
) (i inheritance, err error) {
	if i.copied, err = s.seenMasked(ctx, rules, op, args, misspelt); err != nil {
		return i, err
	}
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
		i.copied = append(i.copied, copiesOfMasked(earlier, args.Bytes())...)
		if earlier.Reversal != nil && earlier.Reversal.Tool == op.Tool {
			i.offered = append(i.offered, passedOn(earlier, args)...)
		}
	}
	return i, nil
}

// seenMasked lists those of a call's arguments that some reversal has filled with a masked value from a result.
func (s *Service) seenMasked(
	ctx context.Context, rules *policy.Policy, op *models.Operation, args *arguments.Arguments, misspelt bool,
) (paths []arguments.Path, err error) {
	var names []string
	switch {
	case !rules.HasUnforeseenMasks():
	case rules.ReversesMasked(op.Tool):
		names, err = models.ReversalMasks(s.db.Read(ctx), op.Workspace, op.Tool)
	case misspelt:
		names, err = models.ReversalMasks(s.db.Read(ctx), op.Workspace, "")
	}
	for _, name := range names {
		if _, given := args.Lookup(arguments.Path{name}); given {
			paths = append(paths, arguments.Path{name})
		}
	}
	return paths, err
}

// offeredReversal is a reversal, and what it has shown of where masked values go.
type offeredReversal struct {
	call       *models.Call
	unforeseen map[string][]arguments.Path
}

// offer stores what the reversal has shown in the same commit, so before any agent can make it.
func (tx transaction) offer(op *models.Operation, reversal offeredReversal) {
	op.Reversal = reversal.call
	tx.noteMasks(reversal.unforeseen)
}

func (tx transaction) noteMasks(taken map[string][]arguments.Path) {
	for _, write := range models.NoteReversalMasks(tx.Workspace.Name, taken) {
		tx.Defer(write)
	}
}

// copiesOfMasked lists the paths at which some arguments hold a masked value of an operation.
func copiesOfMasked(op *models.Operation, args []byte) []arguments.Path {
	veil := masking.Mask{Paths: masking.Paths(op.Mask), ShowSecrets: true}.Over(op.Arguments)
	return veil.PassedOn(args, veil.Derived(args))
}

// heldInReversal lists those paths of the operation's own reversal. Format 1 did not store them.
func heldInReversal(op *models.Operation) []arguments.Path {
	if op.Reversal.Mask != nil {
		return masking.Paths(op.Reversal.Mask)
	}
	return copiesOfMasked(op, op.Reversal.Arguments)
}

// passedOn lists the paths at which the arguments hold the very value that an operation's reversal took from under its mask.
func passedOn(earlier *models.Operation, args *arguments.Arguments) []arguments.Path {
	offered, err := arguments.Parse(earlier.Reversal.Arguments)
	if err != nil {
		return nil // it could not have been sent either
	}
	return slices.DeleteFunc(heldInReversal(earlier), func(path arguments.Path) bool {
		value, given := args.CanonicalAt(path)
		original, _ := offered.CanonicalAt(path)
		return !given || !bytes.Equal(value, original)
	})
}
