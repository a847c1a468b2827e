package findings

import (
	"slices"
	"strings"
)

const (
	// minEarlier is how many earlier calls of a tool it takes before anything counts as usual.
	minEarlier = 5
	// maxLookUps bounds the parties of one call that are sought in the whole history.
	maxLookUps = 3
)

// History tells of the calls that went through before this one was proposed, as far as the viewer may read them.
// It is asked only when the call has a party or an amount.
type History interface {
	// Latest gives the short values of the same tool's latest calls, in lower case. It may be asked more than once.
	Latest() [][]Value
	// Lacks reports whether no write of any tool has any of these spellings. It is false when that is not known.
	Lacks(spellings []string) bool
	// Partial reports whether there may be calls that the viewer cannot read.
	Partial() bool
}

// Value is one value of an earlier call. A list adds nothing to its path.
type Value struct{ Path, Text string }

func (c *check) latest() [][]Value {
	if c.history == nil {
		return nil
	}
	return c.history.Latest()
}

// pastParties are those of the tool's latest calls.
type pastParties struct {
	keys, sites     map[string]bool
	domains         []reference
	calls, mentions int
}

func (past *pastParties) has(p *party) bool { return past.keys[p.key] }

func (c *check) pastParties() *pastParties {
	past, root := &pastParties{keys: map[string]bool{}, sites: map[string]bool{}}, &place{}
	for _, call := range c.latest() {
		before := past.mentions
		for _, value := range call {
			at := root.child(value.Path)
			if at.named(accountNames) {
				value.Text = strings.ToUpper(value.Text)
			}
			if at.named(senderNames) {
				continue
			}
			for m := range (&field{place: at, text: value.Text, form: plainForm(value.Text)}).mentions {
				past.add(m)
			}
		}
		if past.mentions > before {
			past.calls++
		}
	}
	return past
}

func (past *pastParties) add(m mention) {
	p := newParty(m)
	past.mentions++
	past.keys[p.key] = true
	if site := p.Site; site != "" && !past.sites[site] {
		past.sites[site] = true
		if len(past.domains) < maxReferences {
			past.domains = append(past.domains, reference{site, "of earlier calls"})
		}
	}
}

// checkNew marks the parties that no earlier call has. That is worth a sentence only if the party is odd already, or if
// the request leaves it out and the tool mostly goes to the same ones: one that writes to customers has a new address in every call.
func (c *check) checkNew(past *pastParties, oddAreListed bool) {
	if past.calls < minEarlier {
		return
	}
	unseen := slices.DeleteFunc(slices.Clone(c.parties), func(p *party) bool {
		return past.has(p) || p.isSender || p.Kind == Anyone || p.Odd == "" && (p.InText || p.Kind == Host && isLocal(p.domain))
	})
	slices.SortStableFunc(unseen, func(a, b *party) int { return a.order() - b.order() })
	if len(unseen) > maxLookUps { // marking a few would suggest that the rest are known
		unseen = slices.DeleteFunc(unseen, func(p *party) bool { return p.Odd == "" })
	}
	clause := words("is in no earlier write")
	if c.history.Partial() {
		clause = words("is in no earlier write that you can read")
	}
	for _, p := range unseen[:min(len(unseen), maxLookUps)] {
		p.New = c.history.Lacks(p.spellings())
		unusual := p.Odd == "" && len(past.keys)*3 <= past.mentions*2 && (!p.asked || p.Kind == Account)
		if p.New && (p.Odd != "" && !oddAreListed || unusual) {
			level := Note
			if p.Kind == Account {
				level = Caution
			}
			c.sayOf(p, level, clause)
		}
	}
}

// spellings are the ways in which calls write a party.
func (p *party) spellings() []string {
	spellings := []string{lower(p.Value), p.key}
	if p.Kind == Account {
		var groups []string
		for group := range slices.Chunk([]byte(p.key), 4) {
			groups = append(groups, string(group))
		}
		spellings = append(spellings, strings.Join(groups, " "))
	}
	return slices.Compact(spellings)
}
