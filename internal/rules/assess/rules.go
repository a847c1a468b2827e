package assess

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/decide"
	"countersign/internal/rules/inputschema"
	"countersign/internal/rules/policy"
)

func (a *Assessment) evaluate(rule *policy.Rule) {
	applies, err := rule.Applies(a.Input)
	if err == nil && applies {
		err = a.apply(rule)
	}
	if err != nil {
		a.Facts.Rules = append(a.Facts.Rules, decide.Rule{Name: rule.Name, Fault: err.Error()})
	}
}

func (a *Assessment) apply(rule *policy.Rule) error {
	_, message, err := a.text(rule.Deny)
	if err != nil {
		return err
	}
	fact := decide.Rule{Name: rule.Name, Approvals: rule.Approvals}
	if rule.Deny != nil {
		fact.Deny = cmp.Or(message, "denied by rule "+rule.Name)
	}
	if rule.Limit == nil {
		a.Facts.Rules, a.Routes = append(a.Facts.Rules, fact), append(a.Routes, rule.Route)
		return nil
	}
	amount, err := rule.Limit.Amount(a.Input)
	if err != nil {
		return err
	}
	fact.PastLimit = fmt.Sprintf("its limit of %s per %s", rule.Limit.Max, rule.Limit.Per)
	bucket := bucketOf(rule.Limit, a.Input.Agent.Name, a.target)
	a.Limits = append(a.Limits, Limit{Limit: rule.Limit, Rule: fact, Route: rule.Route, Bucket: bucket, Amount: amount})
	return nil
}

func (a *Assessment) evaluatePending() {
	for _, rule := range a.pending {
		a.evaluate(rule)
	}
	a.pending = nil
}

// Observe takes in the result of the precondition's look-up. It reports whether the precondition holds, and returns the
// state to show a grantor.
func (a *Assessment) Observe(result []byte) (holds bool, shown []byte, err error) {
	a.Input, a.masked = a.Input.WithResult(result), nil
	precondition := a.Entry.Precondition
	holds, err = precondition.Holds(a.Input)
	if err == nil && holds {
		shown, err = precondition.Show(a.Input)
	}
	switch {
	case err != nil:
		a.Obstruct(decide.RuleError, "the precondition could not be evaluated: "+err.Error())
	case !holds:
		a.Obstruct(decide.PreconditionFailed, "the precondition does not hold: "+precondition.HoldsText())
	default:
		a.evaluatePending()
	}
	return holds, shown, err
}

// Assume stands in for a look-up that is not made again: of the rules that read it, those named applied last time.
func (a *Assessment) Assume(names []string) {
	for _, rule := range a.pending {
		if slices.Contains(names, rule.Name) {
			a.Facts.Rules = append(a.Facts.Rules, decide.Rule{Name: rule.Name, Approvals: rule.Approvals})
			a.Routes = append(a.Routes, rule.Route)
		}
	}
	a.pending = nil
}

// Limit is a rule that applies only if the call takes a count or a sum past its maximum.
type Limit struct {
	*policy.Limit
	Rule   decide.Rule
	Route  policy.Route
	Bucket []byte // names what is counted together
	Amount decimal.Decimal
}

// PassedWith reports whether the call goes past the limit, of which other calls have used this much.
func (l Limit) PassedWith(used decimal.Decimal) bool { return used.Add(l.Amount).GreaterThan(l.Max) }

func bucketOf(limit *policy.Limit, agent, target string) []byte {
	subject := agent
	if limit.Per == policy.PerTarget {
		// Spellings that a server may take for one target must not each get a limit of their own.
		subject = inputschema.Fold(strings.TrimSpace(target))
	}
	bucket := arguments.Sum([]byte(limit.Counter), []byte(limit.Per), []byte(subject))
	return bucket[:]
}

// Past is a call that has been made, whether or not the policy would permit it now.
type Past struct {
	Call
	Result []byte // of its precondition's look-up, if it had one
	Target string // as it was recorded, for when the policy no longer gives one
}

// Under says what the call counts for under a rule's limit, or nil if the rule does not apply to it.
func (c Past) Under(p *policy.Policy, rule *policy.Rule) (*Limit, error) {
	in := &policy.Input{
		Args: c.Arguments, Agent: cmp.Or(p.Agent(c.Agent), &policy.Agent{Name: c.Agent}), Member: p.Member(c.Member),
		OperationID: c.OperationID, RunID: c.RunID, Tool: c.Tool, Result: c.Result,
	}
	if applies, err := rule.Applies(in); err != nil || !applies {
		return nil, err
	}
	amount, err := rule.Limit.Amount(in)
	if err != nil {
		return nil, err
	}
	var target string
	if rule.Limit.Per == policy.PerTarget {
		target = cmp.Or(targetUnder(p, in), c.Target)
		if target == "" {
			return nil, errors.New("its target is not known")
		}
	}
	return &Limit{Limit: rule.Limit, Bucket: bucketOf(rule.Limit, c.Agent, target), Amount: amount}, nil
}

// targetUnder gives "" where the target cannot be worked out.
func targetUnder(p *policy.Policy, in *policy.Input) string {
	entry, _ := p.Contract(in.Tool, in)
	if entry == nil {
		return ""
	}
	target, _ := entry.Target.Text(in)
	return target
}
