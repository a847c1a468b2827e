package authority

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"countersign/internal/api/spell"
	"countersign/internal/ledger"
	"countersign/internal/rules/policy"
	"countersign/models"
)

// Applied is what applying a workspace file did, or would do.
type Applied struct {
	Policy   *policy.Policy
	Version  int  // in force afterwards
	Changed  bool // the file differs from the one in force before
	Changes  []string
	Revoked  []string // the tokens and standing grants that end with it, in words
	Warnings []string

	before *policy.Policy
}

// PlanApply checks a workspace file and says what applying it would change.
func (s *Service) PlanApply(ctx context.Context, file policy.Document) (*Applied, error) {
	next, err := policy.Compile(file)
	if err != nil {
		return nil, err
	}
	plan, err := s.planApply(ctx, file, next)
	if err != nil {
		return nil, err
	}
	lost, err := findUnsupported(s.db.Read(ctx), plan.before, next)
	plan.Revoked = lost.describe()
	return plan, err
}

func (s *Service) planApply(ctx context.Context, file policy.Document, next *policy.Policy) (*Applied, error) {
	auth, err := s.currentForOperator(ctx, next.Workspace)
	if errors.Is(err, models.ErrNotFound) {
		return &Applied{
			Policy: next, Version: 1, Changed: true, Changes: policy.Changes(nil, next), Warnings: next.Warnings(nil),
			before: policy.Empty(next.Workspace),
		}, nil
	} else if err != nil {
		return nil, err
	}
	stored, err := models.FindPolicyVersion(s.db.Read(ctx), next.Workspace, auth.Version)
	if err != nil {
		return nil, err
	}
	plan := &Applied{Policy: next, Version: auth.Version, Warnings: next.Warnings(auth.offeredTools()), before: auth.Policy}
	if bytes.Equal(stored.Source, file.Source) && maps.EqualFunc(stored.Manifests, file.Manifests, bytes.Equal) {
		return plan, nil
	}
	plan.Version, plan.Changed, plan.Changes = auth.Version+1, true, policy.Changes(auth.Policy, next)
	if unreadable, ok := errors.AsType[*UnreadablePolicy](auth.unreadable); ok {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("policy version %d cannot be read: %v", auth.Version, unreadable.Cause))
		plan.Changes = []string{fmt.Sprintf("Replaces policy version %d, which this version of Countersign cannot read.", auth.Version)}
	}
	return plan, nil
}

// Warnings lists what the policy in force probably does not mean, by all that is known of its servers' tools now.
func (a *Access) Warnings() []string { return a.Policy.Warnings(a.auth.offeredTools()) }

// offeredTools lists the tools that each server that has been reached offers.
func (a *Snapshot) offeredTools() policy.Offered {
	offered := policy.Offered{}
	for _, tool := range a.Tools {
		if tool.OfferedDigest == "" {
			continue
		}
		if offered[tool.Server] == nil {
			offered[tool.Server] = map[string]policy.SchemaOf{}
		}
		offered[tool.Server][tool.Name] = tool.Schema
	}
	return offered
}

// Apply stores a workspace file as the next policy version. It is in force on every node when Apply returns.
// A file that is wrong changes nothing.
func (s *Service) Apply(ctx context.Context, user string, file policy.Document) (*Applied, error) {
	next, err := policy.Compile(file)
	if err != nil {
		return nil, err
	}
	if err := models.EnsureWorkspace(s.db.Read(ctx), next.Workspace); err != nil {
		return nil, err
	}
	author := Operator(next.Workspace, user).Author()
	for range maxStaleTries {
		plan, err := s.planApply(ctx, file, next)
		if err != nil {
			return nil, err
		}
		if plan.Changed {
			err = s.putInForce(ctx, file, plan, author)
		} else {
			plan.Revoked, err = s.revokeUnsupported(ctx, next, plan.Version, author)
		}
		if !errors.Is(err, ErrStale) {
			return plan, s.afterChange(ctx, next.Workspace, err)
		}
	}
	return nil, ErrStale
}

// putInForce rests on no snapshot, since the operator may replace any policy. storePolicy checks the version instead.
func (s *Service) putInForce(ctx context.Context, file policy.Document, plan *Applied, author string) error {
	counters, uncounted := plan.Policy.CarryCounters(plan.before, plan.Version)
	limits := &recount{policy: plan.Policy, rules: uncounted, failed: map[string]map[string]bool{}}
	if err := s.countEnded(ctx, limits, plan.Version-1); err != nil {
		return err
	}
	version := models.PolicyVersion{
		Workspace: plan.Policy.Workspace, Version: plan.Version, FileName: spell.Out(file.Name), Source: file.Source,
		Manifests: file.Manifests, Counters: counters, Author: author,
	}
	err := s.Commit(ctx, Recorder(version.Workspace), ledger.Needs{Stored: true}, func(tx Tx) (err error) {
		if err := tx.storePolicy(version, plan); err != nil {
			return err
		}
		if plan.Revoked, err = tx.revokeUnsupported(plan.before, plan.Policy, author); err != nil {
			return err
		}
		return tx.countRest(limits)
	})
	plan.Warnings = append(plan.Warnings, limits.warnings()...)
	return err
}

func (tx Tx) storePolicy(version models.PolicyVersion, plan *Applied) error {
	if tx.Workspace.PolicyVersion != version.Version-1 {
		return ErrStale
	}
	tx.Workspace.PolicyVersion, version.CreatedAt = version.Version, tx.Now
	tx.AuthorityChanged()
	tx.Log(models.Event{
		Kind: models.EventPolicyApplied, Author: version.Author,
		Detail:  models.EventDetail{PolicyVersion: version.Version, Digest: version.Digest()},
		Payload: models.EventPayload{Reasons: plan.Changes},
	})
	var emails []string
	for _, member := range plan.Policy.Members {
		emails = append(emails, member.Email)
	}
	return cmp.Or(tx.DB().Create(&version).Error, models.ReplaceMembers(tx.DB(), tx.Workspace.Name, emails))
}
