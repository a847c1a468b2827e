package policy

import (
	"fmt"
	"slices"

	"countersign/internal/rules/arguments"
)

// UseCounters puts back the counters that were stored with a version, by rule. Call it before the policy is shared.
func (p *Policy) UseCounters(counters map[string]string) {
	for _, rule := range p.Rules {
		if counter := counters[rule.Name]; counter != "" && rule.Limit != nil {
			rule.Limit.Counter = counter
		}
	}
}

// CarryCounters chooses the counters of a policy that is to follow old as some version. A limit takes over the counter of one
// that counted the same thing. Uncounted lists the rules whose counters lack some calls of their period.
func (p *Policy) CarryCounters(old *Policy, version int) (counters map[string]string, uncounted []*Rule) {
	free := map[string][]*Rule{}
	for _, rule := range old.limits() {
		free[old.measure(rule)] = append(free[old.measure(rule)], rule)
	}
	counters = map[string]string{}
	for _, rule := range p.limits() {
		measure := p.measure(rule)
		alike := free[measure]
		if len(alike) == 0 {
			counters[rule.Name] = arguments.Sum(fmt.Appendf(nil, "%d %q %s", version, rule.Name, measure)).String()
			uncounted = append(uncounted, rule)
			continue
		}
		i := max(0, slices.IndexFunc(alike, func(was *Rule) bool { return was.Limit.Period == rule.Limit.Period }))
		counters[rule.Name] = alike[i].Limit.Counter
		if rule.Limit.Period > alike[i].Limit.Period {
			uncounted = append(uncounted, rule)
		}
		free[measure] = slices.Delete(alike, i, i+1)
	}
	p.UseCounters(counters)
	return counters, uncounted
}

func (p *Policy) limits() []*Rule {
	return slices.DeleteFunc(slices.Clone(p.Rules), func(rule *Rule) bool { return rule.Limit == nil })
}

// measure spells out all that decides what a call counts for under a rule's limit, and with which other calls.
func (p *Policy) measure(rule *Rule) string {
	terms := []string{fmt.Sprint(sortedSet(rule.tools)), orEmpty(rule.when).source, orEmpty(rule.Limit.sum).source, string(rule.Limit.Per)}
	for i, entry := range p.Entries {
		if rule.Limit.Per == PerTarget && slices.ContainsFunc(rule.tools, entry.overlaps) {
			terms = append(terms, fmt.Sprint(entry.Names), p.file.Tools[i].When.Value, p.file.Tools[i].Target.Value)
		}
	}
	return fmt.Sprintf("%q", terms)
}

// Tools lists the names and patterns of the tools that the rule is about.
func (r *Rule) Tools() []string { return r.tools }

func (r *Rule) Covers(tool string) bool { return matchesAny(r.tools, tool) }

// Rewritten lists those of some rules whose condition or limit is another than in an earlier policy.
func (p *Policy) Rewritten(old *Policy, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return p.conditionOf(name) == old.conditionOf(name) })
}

func (p *Policy) conditionOf(name string) string {
	i := slices.IndexFunc(p.Rules, func(rule *Rule) bool { return rule.Name == name })
	if i < 0 {
		return ""
	}
	when, limit := orEmpty(p.Rules[i].when), orEmpty(p.Rules[i].Limit)
	return fmt.Sprintf("%q %q %s %s %s", when.source, orEmpty(limit.sum).source, limit.Max, limit.Period, limit.Per)
}

func (p *Policy) HasRule(name string) bool { return p.conditionOf(name) != "" }
