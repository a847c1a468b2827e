package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"countersign/internal/api/spell"
)

// toolIndex answers for the tools that entries name outright. Any other name
// is compared with the patterns alone, so nothing grows with what agents send.
type toolIndex struct {
	entries   map[string][]*Entry
	rules     map[string][]*Rule
	patterned []*Entry
	scopes    []string
}

func (p *Policy) indexTools() {
	index := toolIndex{entries: map[string][]*Entry{}, rules: map[string][]*Rule{}}
	named, order := map[string][]*Entry{}, map[*Entry]int{}
	for i, entry := range p.Entries {
		order[entry] = i
		index.scopes = append(index.scopes, entry.Scope)
		if slices.ContainsFunc(entry.Names, isPattern) {
			index.patterned = append(index.patterned, entry)
		}
		for _, name := range entry.Names {
			if !isPattern(name) {
				named[name] = append(named[name], entry)
			}
		}
	}
	for name, entries := range named {
		entries = append(entries, index.patterned...)
		slices.SortFunc(entries, func(a, b *Entry) int { return order[a] - order[b] })
		index.entries[name] = p.matchEntries(slices.Compact(entries), name)
		index.rules[name] = p.matchRules(name)
	}
	index.scopes = sortedSet(index.scopes)
	p.tools = index
}

// Names reports whether an entry names the tool outright, and not only by a pattern.
func (p *Policy) Names(tool string) bool {
	_, named := p.tools.entries[tool]
	return named
}

// EntriesFor lists in order the entries that can be the tool's contract. It
// stops after the first that has no `when`, since no call gets past that one.
func (p *Policy) EntriesFor(tool string) []*Entry {
	if entries, ok := p.tools.entries[tool]; ok {
		return entries
	}
	return p.matchEntries(p.tools.patterned, tool)
}

func (p *Policy) matchEntries(candidates []*Entry, tool string) (entries []*Entry) {
	server, _, dotted := strings.Cut(tool, ".")
	served := dotted && p.servers[server] != nil
	for _, entry := range candidates {
		if served == entry.AgentExecuted() || !matchesAny(entry.Names, tool) {
			continue
		}
		entries = append(entries, entry)
		if entry.when == nil {
			break
		}
	}
	return slices.Clip(entries)
}

// LongestDuplicateWindow is how long an ended call of the tool can hold the same one back, whichever entry judges it.
func (p *Policy) LongestDuplicateWindow(tool string) time.Duration {
	window := DefaultDuplicateWindow
	for i, entry := range p.EntriesFor(tool) {
		if i == 0 || entry.DuplicateWindow > window {
			window = entry.DuplicateWindow
		}
	}
	return window
}

// Contract gives the first entry whose name matches and whose `when` holds, or nil.
func (p *Policy) Contract(tool string, in *Input) (*Entry, error) {
	for _, entry := range p.EntriesFor(tool) {
		holds, err := entry.when.holds(in)
		if err != nil {
			return nil, fmt.Errorf("the tool entry on line %d: %w", entry.Line, err)
		}
		if holds {
			return entry, nil
		}
	}
	return nil, nil
}

// RulesFor lists in order the rules whose tools match.
func (p *Policy) RulesFor(tool string) []*Rule {
	if rules, ok := p.tools.rules[tool]; ok {
		return rules
	}
	return p.matchRules(tool)
}

func (p *Policy) matchRules(tool string) (rules []*Rule) {
	for _, rule := range p.Rules {
		if rule.Covers(tool) {
			rules = append(rules, rule)
		}
	}
	return slices.Clip(rules)
}

func (c *compiler) patterns(written texts) []string {
	for _, item := range written.Value {
		if strings.ContainsAny(item.Value, " ,;|?[]{}()\\^$\"'“”‘’") || spell.Out(item.Value) != item.Value {
			c.addf(item.Line, "%q is not a tool's name or pattern: * is the only wildcard, and several are written as [a, b]", item.Value)
		}
	}
	return valuesOf(written)
}

func isPattern(name string) bool { return strings.Contains(name, "*") }

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, name) })
}

// matches lets each * stand for any text. Given a pattern as the name, it tells whether that one is the narrower.
func matches(pattern, name string) bool {
	piece, pattern, more := strings.Cut(pattern, "*")
	if !more {
		return piece == name
	}
	name, ok := strings.CutPrefix(name, piece)
	for ok {
		piece, pattern, more = strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(name, piece)
		}
		_, name, ok = strings.Cut(name, piece)
	}
	return false
}

// overlap tells whether some name matches both.
func overlap(a, b string) bool {
	if !isPattern(a) || !isPattern(b) {
		return matches(a, b) || matches(b, a)
	}
	headA, _, _ := strings.Cut(a, "*")
	headB, _, _ := strings.Cut(b, "*")
	tailA, tailB := a[strings.LastIndex(a, "*")+1:], b[strings.LastIndex(b, "*")+1:]
	return (strings.HasPrefix(headA, headB) || strings.HasPrefix(headB, headA)) &&
		(strings.HasSuffix(tailA, tailB) || strings.HasSuffix(tailB, tailA))
}

func (e *Entry) overlaps(pattern string) bool {
	return slices.ContainsFunc(e.Names, func(name string) bool { return overlap(pattern, name) })
}
