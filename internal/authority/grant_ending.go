package authority

import (
	"slices"
	"strings"
	"time"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/policy"
	"countersign/models"
)

// GrantEnding says why a standing grant can approve no further call, or gives "" while it can.
func (a *Access) GrantEnding(grant *models.Grant, runEnded bool) string {
	switch {
	case grant.RevokedAt != nil && !couldApprove(a.Policy, grant):
		return "The policy no longer lets " + grant.Grantor + " approve these calls in advance."
	case grant.RevokedAt != nil:
		return "It was revoked."
	case len(grant.UsedBy) >= grant.MaxUses:
		return "It is used up."
	case grant.BoundsJSON == nil:
		return "Its bounds were erased."
	case runEnded:
		return "Its run has ended."
	case !time.Now().Before(grant.Until):
		return "It has expired."
	case !a.auth.stillDefinedAs(grant):
		return "The tool's definition has changed."
	}
	return ""
}

func (a *Snapshot) stillDefinedAs(grant *models.Grant) bool {
	if tool := a.Tools[grant.Tool]; tool != nil {
		return strings.HasPrefix(grant.Definition, tool.PinnedDigest)
	}
	return slices.ContainsFunc(a.Policy.EntriesFor(grant.Tool), func(entry *policy.Entry) bool {
		return strings.HasPrefix(grant.Definition, arguments.Sum(entry.InputSchemaJSON).String())
	})
}

// couldApprove reports whether a policy lets a grant's grantor approve a call like the one that it was made from, alone
// and as soon as it is proposed. That is when a grant votes, so a place in an escalation does not count.
func couldApprove(p *policy.Policy, grant *models.Grant) bool {
	agent := p.Agent(grant.Agent)
	if agent == nil {
		return false
	}
	routes := []policy.Route{agent.Runs.Route}
	for _, rule := range p.Rules {
		if slices.Contains(grant.Rules, rule.Name) {
			routes = append(routes, rule.Route)
		}
	}
	return slices.ContainsFunc(p.EntriesFor(grant.Tool), func(entry *policy.Entry) bool {
		ask := policy.Ask{Scope: grant.Scope, ActsFor: grant.Member, Quorum: 1, Routes: append(slices.Clip(routes), entry.Route)}
		grantable := entry.Scope == grant.Scope && entry.Action != policy.Destructive && entry.Approvals <= 1
		return grantable && slices.Contains(p.Grantors(ask), grant.Grantor)
	})
}

// MayGrantInAdvance is false for someone whom a call reached only by escalation, since a grant of theirs would never vote.
func (a *Access) MayGrantInAdvance(op *models.Operation) bool {
	return couldApprove(a.Policy, &models.Grant{Actor: op.Actor, Tool: op.Tool, Scope: op.Scope, Rules: op.Rules, Grantor: a.Member.Email})
}
