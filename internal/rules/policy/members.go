package policy

import (
	"net/mail"
	"slices"
	"strings"

	"countersign/internal/api/spell"
)

// Role is what a member may see and administer. No role implies a grant.
type Role string

// The roles, as the file spells them.
const (
	Owner      Role = "owner"
	Auditor    Role = "auditor"
	RoleMember Role = "member"
)

// Member is a person, with the grants of their groups added to their own.
type Member struct {
	Email                 string
	Role                  Role
	MayGrant, MayGrantOwn []string
	Groups                []string
}

// Covers tells whether the member can grant scope to an agent that acts for actsFor, which may be "".
func (m *Member) Covers(scope, actsFor string) bool {
	return m != nil && (matchesAny(m.MayGrant, scope) || actsFor == m.Email && matchesAny(m.MayGrantOwn, scope))
}

// GrantableScopes lists, sorted, the scopes of entries that the member's may_grant covers.
func (p *Policy) GrantableScopes(m *Member) []string {
	return slices.DeleteFunc(slices.Clone(p.tools.scopes), func(scope string) bool { return !m.Covers(scope, "") })
}

func (c *compiler) compileMembers(files []memberFile) {
	seen := uniqueNames{}
	for _, f := range files {
		c.unique(seen, f.Email, "member")
		address, err := mail.ParseAddress(f.Email.Value)
		if f.Email.set() && (err != nil || address.Address != f.Email.Value || spell.Out(f.Email.Value) != f.Email.Value) {
			c.addf(f.Email.Line, "%q is not an email address such as owner@example.com", f.Email.Value)
		}
		member := &Member{Email: LowerEmail(f.Email.Value), Role: Role(f.Role.or(string(RoleMember)))}
		c.grant([]*Member{member}, f.grantsFile)
		c.policy.Members = append(c.policy.Members, member)
		c.policy.members[member.Email] = member
	}
}

func (c *compiler) grant(members []*Member, f grantsFile) {
	all, own := c.scopes(f.MayGrant, true), c.scopes(f.MayGrantOwn, true)
	for _, member := range members {
		if member.Role == Auditor && len(all)+len(own) > 0 {
			c.addf(max(f.MayGrant.Line, f.MayGrantOwn.Line),
				"%s is an auditor, who changes nothing and so cannot grant a scope", member.Email)
		}
		member.MayGrant = appendNew(member.MayGrant, all...)
		member.MayGrantOwn = appendNew(member.MayGrantOwn, own...)
	}
}

func (c *compiler) compileGroups(files []groupFile) {
	seen, byName := uniqueNames{}, map[string]groupFile{}
	for _, f := range files {
		c.unique(seen, f.Name, "group")
		byName[c.name(f.Name, "group")] = f
	}
	for _, f := range files {
		c.expandGroup(f, byName, nil)
		var members []*Member
		for _, email := range c.groups[f.Name.Value] {
			member := c.policy.members[email]
			member.Groups = append(member.Groups, f.Name.Value)
			members = append(members, member)
		}
		c.grant(members, f.grantsFile)
	}
}

// expandGroup resolves the groups inside f before f itself.
func (c *compiler) expandGroup(f groupFile, byName map[string]groupFile, within []string) {
	name := f.Name.Value
	if _, done := c.groups[name]; done {
		return
	}
	if slices.Contains(within, name) {
		c.addf(f.Line, "the group %q contains itself", name)
		c.groups[name] = nil
		return
	}
	for _, item := range f.Members.Value {
		if inner, ok := byName[item.Value]; ok {
			c.expandGroup(inner, byName, append(within, name))
		}
	}
	c.groups[name] = c.people(f.Members)
}

// people turns members and groups into sorted emails.
func (c *compiler) people(written texts) (emails []string) {
	for _, item := range written.Value {
		group, isGroup := c.groups[item.Value]
		switch member := c.policy.Member(item.Value); {
		case member != nil:
			emails = append(emails, member.Email)
		case isGroup:
			emails = append(emails, group...)
		case strings.Contains(item.Value, "@"):
			c.addf(item.Line, "%q is not listed under members%s", item.Value, suggestKey(item.Value, c.policy.members))
		default:
			c.addf(item.Line, "%q is neither a member's email nor a group%s", item.Value, suggestKey(item.Value, c.groups))
		}
	}
	return sortedSet(emails)
}
