package authority

import (
	"context"

	"countersign/internal/api"
	"countersign/internal/api/spell"
	"countersign/internal/rules/masking"
	"countersign/internal/rules/policy"
	"countersign/models"
)

// Person is a signed-in member, or the operator at the command line.
type Person struct {
	Workspace string
	email     string
	operator  string
	// seen is the authority of the Access that this came from, so that one request reads it once. A commit confirms it.
	seen *Snapshot
}

const operatorPrefix = "cli:"

// Member is a person who has signed in under an email address.
func Member(workspace, email string) Person { return Person{Workspace: workspace, email: email} }

// Operator is whoever runs the command line. They hold the database, so they may do what an owner may. They cannot approve.
func Operator(workspace, user string) Person {
	return Person{Workspace: workspace, operator: operatorPrefix + spell.Out(user)}
}

// Author is how the log names the person.
func (p Person) Author() string { return p.email + p.operator }

// Access is what a person may see and do in a workspace now.
type Access struct {
	Person
	Member        *policy.Member
	Reader        models.Reader
	Policy        *policy.Policy
	PolicyVersion int
	Pauses        []*models.Pause

	auth *Snapshot
}

// Access looks a person up. To anyone who is not a member, the workspace does not exist.
func (s *Service) Access(ctx context.Context, person Person) (*Access, error) {
	auth, err := s.currentForOperator(ctx, person.Workspace)
	if err != nil {
		return nil, err
	}
	return auth.accessOf(person)
}

func (a *Snapshot) accessOf(person Person) (*Access, error) {
	member := a.Policy.Member(person.email)
	if person.operator != "" {
		member = &policy.Member{Role: policy.Owner}
	} else if a.unreadable != nil {
		return nil, a.unreadable
	}
	if member == nil {
		return nil, models.ErrNotFound
	}
	reader := models.Reader{
		Workspace: a.Workspace, All: member.Role != policy.RoleMember, Email: member.Email, Scopes: a.Policy.GrantableScopes(member),
	}
	person.seen = a
	return &Access{
		Person: person, Member: member, Reader: reader, Policy: a.Policy, PolicyVersion: a.Version, Pauses: a.pauses, auth: a,
	}, nil
}

func (p Person) standing(ctx context.Context, s *Service, fresh bool) (now Standing, err error) {
	now.workspace, now.Auth = p.Workspace, p.seen
	if fresh || p.seen == nil {
		if now.Auth, err = s.currentForOperator(ctx, p.Workspace); err != nil {
			return now, err
		}
	}
	now.Access, err = now.Auth.accessOf(p)
	return now, err
}

// Owner reports whether the person may pause agents, manage tokens and accept tools.
func (a *Access) Owner() bool { return a.Member.Role == policy.Owner }

func (a *Access) mustOwn(doing string) error {
	if !a.Owner() {
		return api.Refuse(api.Forbidden, "not_an_owner", "Only an owner can %s.", doing)
	}
	return nil
}

// Mask says what to hide of an operation from this person. While a call waits, its grantors see what it holds under
// secret-looking names and inside texts, so that an agent cannot hide anything there.
func (a *Access) Mask(op *models.Operation) masking.Mask {
	if a.Can(op).Perform {
		return op.MaskingForGrantors()
	}
	return op.Masking()
}

// Veil lays that mask over an operation. The values of its run may be nil.
func (a *Access) Veil(op *models.Operation, run *masking.RunValues) *masking.Veil {
	mask := a.Mask(op)
	mask.Run = run
	return mask.Over(op.Arguments)
}
