package operations

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"countersign/internal/authority"
	"countersign/internal/ledger"
	"countersign/internal/rules/arguments"
	"countersign/internal/rules/masking"
	"countersign/internal/rules/policy"
	"countersign/models"
)

// AddDueMasks gives the calls that format 1 stored the masks that they would get today. Any number of processes may run it at
// once, and it has nothing to do once one has finished.
func (s *Service) AddDueMasks(ctx context.Context) error {
	workspaces, err := models.MasksToAdd(s.db.Read(ctx))
	if err != nil {
		return err
	}
	for _, workspace := range workspaces {
		if err := s.addDueMasksIn(ctx, workspace); err != nil {
			return fmt.Errorf("mask the earlier calls of %s: %w", workspace, err)
		}
	}
	return nil
}

// addDueMasksIn first learns from all the reversals that were offered, and then masks the calls.
func (s *Service) addDueMasksIn(ctx context.Context, workspace string) error {
	for _, step := range []maskingStep{s.learnFromReversal, s.addDueMask} {
		if err := s.eachUnderMasks(ctx, workspace, step); err != nil {
			return err
		}
	}
	return models.NoteMasksAdded(s.db.Read(ctx), workspace)
}

type maskingStep func(ctx context.Context, then *policy.Policy, workspace string, call models.CallOutline) error

// eachUnderMasks visits the calls whose policy had masks, from the oldest on, since a reversal may pass on what it got from another.
func (s *Service) eachUnderMasks(ctx context.Context, workspace string, step maskingStep) error {
	var version int
	var then *policy.Policy
	for call, err := range models.UnerasedCalls(s.db.Read(ctx), workspace) {
		if err == nil && call.PolicyVersion != version {
			version = call.PolicyVersion
			then, err = s.readablePolicy(ctx, workspace, version)
		}
		if err == nil && then != nil && len(then.Masks()) > 0 {
			err = step(ctx, then, workspace, call)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) learnFromReversal(ctx context.Context, then *policy.Policy, workspace string, call models.CallOutline) error {
	if !then.ReversesFromResult(call.Tool) {
		return nil
	}
	op, err := models.FindOperation(s.db.Read(ctx).Omit("result"), workspace, call.ID)
	if err != nil || op.Reversal == nil {
		return err
	}
	taken := then.Unforeseen(op.Reversal.Tool, heldInReversal(op))
	if len(taken) == 0 {
		return nil
	}
	return s.authority.Commit(ctx, authority.Recorder(workspace), ledger.Needs{}, func(tx authority.Tx) error {
		s.in(tx).noteMasks(taken)
		return nil
	})
}

// readablePolicy gives nil for a version that names no masks because it cannot be read, so that it locks nobody out.
func (s *Service) readablePolicy(ctx context.Context, workspace string, version int) (*policy.Policy, error) {
	stored, err := models.FindPolicyVersion(s.db.Read(ctx), workspace, version)
	if errors.Is(err, models.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	then, _ := authority.LoadPolicy(stored)
	return then, nil
}

func mayBeMisspelt(then *policy.Policy, call models.CallOutline) bool {
	return call.Action == "" || call.Definition == "" && call.Decision == models.Deny && !then.Names(call.Tool)
}

func (s *Service) addDueMask(ctx context.Context, then *policy.Policy, workspace string, call models.CallOutline) error {
	if !call.Reverses && !then.ReversesMasked(call.Tool) && !mayBeMisspelt(then, call) {
		return nil
	}
	stored, err := models.FindOperation(s.db.Read(ctx).Omit("result"), workspace, call.ID)
	if err != nil || stored.Arguments == nil {
		return err
	}
	due, err := s.dueMask(ctx, then, stored)
	add := func(op *models.Operation) (added bool) {
		known := len(op.Mask)
		due.addTo(op, then)
		return len(op.Mask) > known
	}
	if err != nil || !add(stored) {
		return err
	}
	_, err = s.update(ctx, authority.Recorder(workspace), stored, 0, func(tx transaction, op *models.Operation) error {
		if !op.Erased && add(op) {
			op.MaskedLate = true
			tx.LogOperation(op, models.Event{Kind: models.EventMasked, Author: models.System})
		}
		return nil
	})
	return err
}

func (s *Service) dueMask(ctx context.Context, then *policy.Policy, op *models.Operation) (due inheritance, err error) {
	if args, malformed := arguments.Parse(op.Arguments); malformed == nil {
		due, err = s.inherit(ctx, then, op, args, mayBeMisspelt(then, op.Outline()))
	}
	if atPaths, _ := (masking.Mask{Paths: then.Masks(), AtAnyDepth: true}).Finds(op.Arguments); atPaths && mayBeMisspelt(then, op.Outline()) {
		due.offered = slices.Concat(due.offered, then.Masks())
	}
	return due, err
}
