package policy

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

// Rule tightens the entries of the tools that it matches.
type Rule struct {
	Name        string
	Approvals   int
	Deny        *Template
	Route       Route
	Limit       *Limit // if set, the rule takes effect only past it
	NeedsResult bool   // it reads the result of the tool's precondition look-up
	Line        int

	tools []string
	when  *expression
}

// Applies judges the rule's `when`. Counting against a limit is the caller's job.
func (r *Rule) Applies(in *Input) (bool, error) { return r.when.holds(in) }

// Per is what a limit counts apart.
type Per string

// The kinds of limit, as the file spells them.
const (
	PerAgent  Per = "agent"
	PerTarget Per = "target"
)

// Limit bounds calls, or a sum over them, in a period.
type Limit struct {
	Period time.Duration
	Max    decimal.Decimal
	Sums   bool
	Per    Per
	// Counter is what its charges are kept under. It outlasts a change of the rule's name, maximum, period or effect.
	Counter string

	sum *expression
}

var one = decimal.NewFromInt(1)

// Amount is what one call counts for.
func (l *Limit) Amount(in *Input) (decimal.Decimal, error) {
	if !l.Sums {
		return one, nil
	}
	value, err := l.sum.eval(in)
	if err != nil {
		return decimal.Zero, err
	}
	amount, ok := asDecimal(value)
	if !ok || amount.IsNegative() {
		return decimal.Zero, l.sum.failed(errors.New("it must be a number that is not negative"))
	}
	return amount, nil
}

func (c *compiler) compileRules(files []ruleFile) {
	seen := uniqueNames{}
	for _, f := range files {
		c.unique(seen, f.Name, "rule")
		c.checkEffect(f)
		rule := &Rule{
			Name:      f.Name.Value,
			Approvals: c.approvals(f.Approvals),
			Deny:      c.template(f.Deny, withResult),
			Route:     c.route(f.routeFile),
			Limit:     c.limit(f.Limit),
			Line:      f.Line,
			tools:     c.patterns(f.Tools),
			when:      c.condition(f.When, withResult),
		}
		if rule.Limit != nil {
			rule.Limit.Counter = rule.Name
		}
		if !f.Tools.set() {
			rule.tools = []string{"*"}
		}
		rule.NeedsResult = rule.when.needsResult() || rule.Deny.needsResult() || orEmpty(rule.Limit).sum.needsResult()
		c.policy.Rules = append(c.policy.Rules, rule)
	}
}

func (c *compiler) checkEffect(f ruleFile) {
	positive(c, f.Approvals, "a rule only tightens, so its approvals", 0)
	if f.Tools.set() && len(f.Tools.Value) == 0 {
		c.addf(f.Tools.Line, `tools names nothing; write "*" for every tool`)
	}
	switch asks := f.Approvals.set() || f.Approvers.set(); {
	case !asks && !f.Deny.set():
		c.addf(f.Line, "the rule %q needs deny, approvals or approvers", f.Name.Value)
	case slices.Contains([]string{"true", "false", "yes", "no", "on", "off"}, strings.ToLower(f.Deny.Value)):
		c.addf(f.Deny.Line, "deny takes the sentence that the agent is told, not %q; a condition goes in when", f.Deny.Value)
	}
}

func (c *compiler) limit(f *limitFile) *Limit {
	if f == nil {
		return nil
	}
	if f.Calls.set() == f.Sum.set() || f.Sum.set() != f.Max.set() {
		c.addf(f.Line, "limit needs either calls, or sum with max")
	}
	return &Limit{
		Period: positive(c, f.Period, "period", 0),
		Max:    f.Max.or(decimal.NewFromInt(f.Calls.Value)),
		Sums:   f.Sum.set(),
		Per:    Per(f.Per.or(string(PerAgent))),
		sum:    c.expression(f.Sum, withResult),
	}
}

// checkRules runs once all entries are known.
func (c *compiler) checkRules() {
	for _, rule := range c.policy.Rules {
		perTarget := orEmpty(rule.Limit).Per == PerTarget
		for _, pattern := range rule.tools {
			c.checkLetterCase(rule, pattern)
			if !rule.NeedsResult && !perTarget {
				continue
			}
			for _, entry := range c.policy.plainlyMatched(pattern) {
				if rule.NeedsResult && entry.Precondition == nil {
					c.addf(rule.Line,
						"the rule %q reads result, but the tool entry on line %d has no precondition to look it up", rule.Name, entry.Line)
				}
				if perTarget && entry.Target == nil {
					c.addf(rule.Line, "the rule %q counts per target, but the tool entry on line %d has no target", rule.Name, entry.Line)
				}
			}
		}
	}
}

// checkLetterCase refuses a rule that would never fire because it spells a tool in another case.
func (c *compiler) checkLetterCase(rule *Rule, pattern string) {
	if c.policy.reaches(pattern) {
		return
	}
	for _, entry := range c.policy.Entries {
		for _, name := range entry.Names {
			if overlap(strings.ToLower(pattern), strings.ToLower(name)) {
				c.addf(rule.Line, "the rule %q names %q, which differs by letter case from %q on line %d", rule.Name, pattern, name,
					entry.Line)
				return
			}
		}
	}
}

// reaches tells whether any entry could be for a tool that the pattern matches.
func (p *Policy) reaches(pattern string) bool {
	if !isPattern(pattern) {
		return len(p.EntriesFor(pattern)) > 0
	}
	return slices.ContainsFunc(p.Entries, func(e *Entry) bool { return e.overlaps(pattern) })
}

// plainlyMatched lists the entries that surely are the contract of some tool that the pattern matches.
func (p *Policy) plainlyMatched(pattern string) (entries []*Entry) {
	if !isPattern(pattern) {
		return p.EntriesFor(pattern)
	}
	for _, entry := range p.Entries {
		if slices.ContainsFunc(entry.Names, func(name string) bool { return matches(pattern, name) && p.shadowOf(entry, name) == nil }) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// shadowOf finds the earlier entry that takes every call meant for one of entry's names.
func (p *Policy) shadowOf(entry *Entry, name string) *Entry {
	candidates := p.EntriesFor(name)
	if len(candidates) == 0 || slices.Contains(candidates, entry) {
		return nil
	}
	return candidates[len(candidates)-1]
}
