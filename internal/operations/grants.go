package operations

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"countersign/internal/api"
	"countersign/internal/api/rawjson"
	"countersign/internal/api/spell"
	"countersign/internal/authority"
	"countersign/internal/rules/arguments"
	"countersign/internal/runs"
	"countersign/models"
)

const (
	// MaxGrantUses and MaxGrantLife keep a standing grant from becoming policy that nobody reviews.
	MaxGrantUses = 1000
	MaxGrantLife = 30 * 24 * time.Hour
)

// GrantOrder is a standing grant as a grantor describes it. Every argument of the call that it does not name is fixed
// at the call's value, and an argument that the call lacks may not be given.
type GrantOrder struct {
	Free    []string                   // may have any value
	Caps    map[string]decimal.Decimal // may be from zero up to this
	ThisRun bool
	For     time.Duration // zero, with ThisRun: for as long as any grant may last
	MaxUses int
}

// ApproveAndGrant approves a call and allows more like it.
func (s *Service) ApproveAndGrant(
	ctx context.Context, person authority.Person, review Review, order GrantOrder,
) (*models.Operation, error) {
	return s.decideOn(ctx, person, review, func(tx transaction, access *authority.Access, op *models.Operation, e *evaluation) error {
		if err := cmp.Or(permit(access, op, access.Can(op).Approve), asShown(op, review)); err != nil {
			return err
		}
		grant, err := draftGrant(access, op, e.Arguments, order, tx.Now)
		if err != nil {
			return err
		}
		err = cmp.Or(grant.Encode(), tx.DB().Create(grant).Error, tx.vote(op, e, models.Vote{Member: grant.Grantor}, review.Note))
		if err != nil {
			return err
		}
		tx.AuthorityChanged()
		tx.Log(models.Event{Kind: models.EventGrantCreated, Author: grant.Grantor, Detail: models.EventDetail{
			Subject: grant.ID, Agent: grant.Agent, Tool: grant.Tool, Count: int64(grant.MaxUses),
			Digest: models.PayloadDigest(grant.Salt, grant.BoundsJSON),
			Scopes: []string{grant.Scope}, Members: []string{grant.Member}, Run: grant.RunID, Until: &grant.Until,
		}})
		return nil
	})
}

func draftGrant(
	access *authority.Access, op *models.Operation, args *arguments.Arguments, order GrantOrder, now time.Time,
) (*models.Grant, error) {
	if order.ThisRun && order.For == 0 {
		order.For = MaxGrantLife
	}
	switch {
	case !authority.Grantable(op):
		return nil, api.Refuse(api.Forbidden, "not_grantable",
			"A standing grant cannot cover a destructive tool, a repeat, a reopened call or one that needs several people.")
	case !access.MayGrantInAdvance(op):
		return nil, api.Refuse(api.Forbidden, "not_grantable",
			"This call reached you only because it was escalated, so a standing grant of yours would approve nothing.")
	case order.MaxUses < 1 || order.MaxUses > MaxGrantUses:
		return nil, api.Refuse(api.Invalid, "invalid_grant", "A standing grant allows from 1 to %d uses.", MaxGrantUses)
	case order.For <= 0 || order.For > MaxGrantLife:
		return nil, api.Refuse(api.Invalid, "invalid_grant", "A standing grant lasts for this run, or for a time of at most 30 days.")
	}
	grant := &models.Grant{
		Workspace: op.Workspace, ID: models.NewID("grant"), Actor: op.Actor, Tool: op.Tool, Scope: op.Scope,
		Definition: op.Definition + op.Destination, Rules: op.Rules, OperationID: op.ID, MaxUses: order.MaxUses,
		Until: now.Add(order.For).Truncate(time.Microsecond), UsedBy: []string{}, CreatedAt: now, Salt: models.NewSalt(),
		Grantor: access.Member.Email,
	}
	if order.ThisRun {
		grant.RunID = op.RunID
	}
	for _, name := range slices.Concat(order.Free, slices.Collect(maps.Keys(order.Caps))) {
		if _, given := args.Value()[name]; !given {
			return nil, api.Refuse(api.Invalid, "invalid_grant", "The call has no argument %s.", spell.Out(name))
		}
	}
	masked := map[string]string{}
	for _, member := range rawjson.Split(op.Masking().Over(args.Bytes()).Arguments()) {
		masked[member.Name] = string(member.Value)
	}
	for _, name := range slices.Sorted(maps.Keys(args.Value())) {
		bound := models.Bound{Argument: name}
		if limit, capped := order.Caps[name]; capped {
			if _, number := args.NumberAt(arguments.Path{name}); !number || runs.CheckAmount(name, limit) != nil {
				return nil, api.Refuse(api.Invalid, "invalid_grant",
					"Only a number can be capped, at a value from 0 to %s: %s.", runs.MaxAmount, spell.Out(name))
			}
			bound.AtMost = &limit
		} else if !slices.Contains(order.Free, name) {
			bound.Equals, bound.Display = valueDigest(grant, op, args, name), cmp.Or(masked[name], "null")
		}
		grant.Bounds = append(grant.Bounds, bound)
	}
	return grant, nil
}

// valueDigest leaves out the operation's id, which Countersign itself puts in a key argument.
func valueDigest(grant *models.Grant, op *models.Operation, args *arguments.Arguments, name string) string {
	value, _ := args.CanonicalAt(arguments.Path{name})
	return models.PayloadDigest(grant.Salt, bytes.ReplaceAll(value, []byte(`"`+op.ID+`"`), []byte("<id>")))
}

// withinBounds reports whether a call's arguments are ones that the grant allows.
func withinBounds(grant *models.Grant, op *models.Operation, args *arguments.Arguments) bool {
	bounded := 0
	for _, bound := range grant.Bounds {
		if _, given := args.Value()[bound.Argument]; given {
			bounded++
		}
		if bound.Equals != "" && bound.Equals != valueDigest(grant, op, args, bound.Argument) {
			return false
		}
		if bound.AtMost != nil {
			if value, ok := args.NumberAt(arguments.Path{bound.Argument}); !ok || value.IsNegative() || value.GreaterThan(*bound.AtMost) {
				return false
			}
		}
	}
	return bounded == len(args.Value())
}

// appliesTo reports whether a grant is about calls like this one, whatever their arguments.
func appliesTo(grant *models.Grant, op *models.Operation) bool {
	return grant.Actor == op.Actor && grant.Tool == op.Tool && grant.Scope == op.Scope &&
		grant.Definition == op.Definition+op.Destination &&
		(grant.RunID == "" || grant.RunID == op.RunID) && authority.Grantable(op) && !addsTo(grant.Rules, op.Rules)
}

// grantStands reports whether a vote that a grant cast still counts.
func (tx transaction) grantStands(op *models.Operation, id string) bool {
	return slices.ContainsFunc(tx.Auth.Grants, func(grant *models.Grant) bool {
		return grant.ID == id && tx.Now.Before(grant.Until) && appliesTo(grant, op)
	})
}

// coveringGrant finds a grant with a use left that covers a blocked call, or returns nil. Its last use raises the epoch.
func (tx transaction) coveringGrant(op *models.Operation, e *evaluation) *models.Grant {
	for _, grant := range tx.Auth.Grants {
		if grant.Live(tx.Now) && appliesTo(grant, op) && slices.Contains(op.Grantors, grant.Grantor) &&
			withinBounds(grant, op, e.Arguments) {
			return grant
		}
	}
	return nil
}

// approveByGrant casts the vote that a grantor has ordered, in their name.
func (tx transaction) approveByGrant(op *models.Operation, e *evaluation) error {
	grant := tx.coveringGrant(op, e)
	if grant == nil {
		return nil
	}
	used, err := tx.Total(grant.ID, grant.CountUses())
	if err != nil {
		return err
	} else if used.IntPart()+1 == int64(grant.MaxUses) {
		tx.AuthorityChanged()
	}
	tx.DeferRaise(grant.AddUse(op), grant.ID, decimal.NewFromInt(1))
	return tx.vote(op, e, models.Vote{Member: grant.Grantor, GrantID: grant.ID}, "")
}
