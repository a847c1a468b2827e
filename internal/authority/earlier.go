package authority

import (
	"strings"
	"sync"
	"time"

	"gorm.io/gorm"

	"countersign/internal/rules/policy"
	"countersign/models"
)

// earlierPolicies remembers the versions that have been looked back on.
type earlierPolicies struct{ known sync.Map }

type earlierPolicy struct {
	policy  *policy.Policy // empty if it cannot be read
	applied time.Time
}

func (e *earlierPolicies) at(db *gorm.DB, workspace string, version int) (earlierPolicy, error) {
	if known, ok := e.known.Load(version); ok {
		return known.(earlierPolicy), nil
	}
	stored, err := models.FindPolicyVersion(db, workspace, version)
	if err != nil {
		return earlierPolicy{}, err
	}
	then := earlierPolicy{applied: stored.CreatedAt}
	if then.policy, err = LoadPolicy(stored); err != nil {
		then.policy = policy.Empty(workspace)
	}
	e.known.Store(version, then)
	return then, nil
}

// RulesRewritten lists those of a call's rules whose conditions have changed since it was last judged.
func (a *Snapshot) RulesRewritten(db *gorm.DB, op *models.Operation) ([]string, error) {
	if len(op.Rules) == 0 || op.PolicyVersion == a.Version {
		return nil, nil
	}
	then, err := a.earlier.at(db, a.Workspace, op.PolicyVersion)
	if err != nil {
		return nil, err
	}
	return a.Policy.Rewritten(then.policy, op.Rules), nil
}

// renamedServers maps each name that a server had since a time, and that the policy has dropped, to the name that the policy
// gives the server at that address.
func renamedServers(db *gorm.DB, p *policy.Policy, latest int, since time.Time) (map[string]string, error) {
	byAddress, renamed := map[string]string{}, map[string]string{}
	for _, server := range p.Servers {
		byAddress[server.AddressDigest()] = server.Name
	}
	var earlier earlierPolicies
	for version := latest; version > 0; version-- {
		then, err := earlier.at(db, p.Workspace, version)
		if err != nil {
			return nil, err
		}
		for _, server := range then.policy.Servers {
			name := byAddress[server.AddressDigest()]
			if name != "" && p.Server(server.Name) == nil && then.policy.Server(name) == nil && renamed[server.Name] == "" {
				renamed[server.Name] = name
			}
		}
		if then.applied.Before(since) {
			break
		}
	}
	return renamed, nil
}

// StillLeadsTo reports whether a destination that was stored at some time is where a member's calls of a tool go now.
//
// Records of format 1 hold a digest of the address alone. That names the whole destination only if no policy version since
// has changed the rest. db is called only to look at those.
func (a *Snapshot) StillLeadsTo(db func() *gorm.DB, tool, member, stored string, since time.Time) (bool, error) {
	server := a.ServerOf(tool)
	if server == nil {
		return false, nil
	}
	server = server.For(member)
	if stored == server.DestinationDigest || stored != server.AddressDigest() {
		return stored == server.DestinationDigest, nil
	}
	for version := a.Version; version > 0; version-- {
		then, err := a.earlier.at(db(), a.Workspace, version)
		if err != nil {
			return false, err
		}
		if was := then.policy.Server(server.Name); was == nil || was.For(member).DestinationDigest != server.DestinationDigest {
			return false, nil
		}
		if !then.applied.After(since) {
			break
		}
	}
	return true, nil
}

// renameDestinations gives each standing grant its destination under the name that new calls have for it.
func (a *Snapshot) renameDestinations(db *gorm.DB) error {
	for _, grant := range a.Grants {
		tool := a.Tools[grant.Tool]
		if tool == nil || !strings.HasPrefix(grant.Definition, tool.PinnedDigest) {
			continue
		}
		stored := strings.TrimPrefix(grant.Definition, tool.PinnedDigest)
		same, err := a.StillLeadsTo(func() *gorm.DB { return db }, grant.Tool, grant.Member, stored, grant.CreatedAt)
		if err != nil {
			return err
		} else if same {
			grant.Definition = tool.PinnedDigest + a.ServerOf(grant.Tool).For(grant.Member).DestinationDigest
		}
	}
	return nil
}
