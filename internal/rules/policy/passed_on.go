package policy

import (
	"bytes"
	"slices"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/masking"
)

// Blanked is Arguments with the mask in place of each value that comes out differently, or not at all, for another input.
func (c *Call) Blanked(in, other *Input) []byte {
	out := slices.Clone(c.arguments.literals[0])
	for i, hole := range c.arguments.holes {
		value, _ := hole.appendJSON(nil, in)
		without, err := hole.appendJSON(nil, other)
		if err != nil || !bytes.Equal(without, value) && !bytes.Contains(without, []byte(masking.Masked)) {
			without = []byte(`"` + masking.Masked + `"`)
		}
		out = slices.Concat(out, without, c.arguments.literals[i+1])
	}
	return out
}

// indexMasks lists every masked path, and the tools to which a chain of reversals can pass on a masked value.
func (p *Policy) indexMasks() {
	for _, entry := range p.Entries {
		for _, path := range entry.Mask {
			if !slices.ContainsFunc(p.masks, path.Equal) {
				p.masks = append(p.masks, path)
			}
		}
		if len(entry.Mask) > 0 {
			p.followReversal(entry)
		}
	}
}

func (p *Policy) followReversal(entry *Entry) {
	if entry.Reversal == nil || slices.Contains(p.takeMasked, entry.Reversal.Tool) {
		return
	}
	p.takeMasked = append(p.takeMasked, entry.Reversal.Tool)
	for _, next := range p.EntriesFor(entry.Reversal.Tool) {
		p.followReversal(next)
	}
}

// Masks lists the paths that any entry hides.
func (p *Policy) Masks() []arguments.Path { return p.masks }

// ReversesMasked reports whether a call of the tool can be the reversal of one with masked values.
func (p *Policy) ReversesMasked(tool string) bool { return slices.Contains(p.takeMasked, tool) }

// FilledByReversal lists the paths of a call's arguments that the reversal of a masked tool fills in. It is for a call whose
// original has been erased, so that nothing tells which of those values were masked.
func (p *Policy) FilledByReversal(original, tool string, args []byte) (paths []arguments.Path) {
	none, _ := arguments.Parse(nil)
	unknown := &Input{Args: none, Agent: &Agent{}}
	for _, entry := range p.EntriesFor(original) {
		if entry.Reversal != nil && entry.Reversal.Tool == tool && (len(entry.Mask) > 0 || p.ReversesMasked(original)) {
			paths = append(paths, masking.Mask{}.Over(nil).PassedOn(args, entry.Reversal.Blanked(unknown, unknown))...)
		}
	}
	return paths
}
