package policy

import (
	"bytes"
	"regexp"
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

// indexMasks lists every masked path, and where a chain of reversals can pass on a masked value.
func (p *Policy) indexMasks() {
	p.takeMasked = map[string][]arguments.Path{}
	for _, entry := range p.Entries {
		p.masks = addPaths(p.masks, entry.Mask)
		if len(entry.Mask) > 0 {
			p.followReversal(entry, entry.Mask)
		}
	}
}

func (p *Policy) followReversal(entry *Entry, masked []arguments.Path) {
	if entry.Reversal == nil {
		return
	}
	tool := entry.Reversal.Tool
	known, visited := p.takeMasked[tool]
	taken := addPaths(known, entry.Reversal.pathsFrom(masked))
	if visited && len(taken) == len(known) {
		return
	}
	p.takeMasked[tool], p.masks = taken, addPaths(p.masks, taken)
	for _, next := range p.EntriesFor(tool) {
		p.followReversal(next, taken)
	}
}

func addPaths(paths, more []arguments.Path) []arguments.Path {
	for _, path := range more {
		if !slices.ContainsFunc(paths, path.Equal) {
			paths = append(slices.Clip(paths), path)
		}
	}
	return paths
}

// pathsFrom lists the paths of the call's arguments whose expressions name one of some paths, a part of it or what holds it.
func (c *Call) pathsFrom(masked []arguments.Path) []arguments.Path {
	outline := slices.Clone(c.arguments.literals[0])
	for i, hole := range c.arguments.holes {
		value := "null"
		if slices.ContainsFunc(hole.expressions, func(e *expression) bool { return e.namesAny(masked) }) {
			value = `"` + masking.Masked + `"`
		}
		outline = slices.Concat(outline, []byte(value), c.arguments.literals[i+1])
	}
	return masking.MaskedPaths(outline)
}

var (
	selection = regexp.MustCompile(`\b(args|result)\b((?:\.\??\w+\(?|\[[^]]*\])*)`)
	// A step is a name or a quoted key. A place in a list is none, and neither is a method.
	selectionStep = regexp.MustCompile(`\.\??(\w+)(\(?)|["']([^"']*)["']`)
)

func (e *expression) namesAny(paths []arguments.Path) bool {
	for _, selected := range selection.FindAllStringSubmatch(e.source, -1) {
		var named arguments.Path
		for _, step := range selectionStep.FindAllStringSubmatch(selected[2], -1) {
			if step[2] != "" {
				break
			}
			named = append(named, step[1]+step[3])
		}
		if slices.ContainsFunc(paths, func(path arguments.Path) bool {
			shared := min(len(path), len(named))
			// A tool may echo an argument at any depth of its result.
			return path[:shared].Equal(named[:shared]) || selected[1] == "result" && slices.Contains(named, path[len(path)-1])
		}) {
			return true
		}
	}
	return false
}

// Masks lists the paths that any entry hides, or that a reversal fills from one of those.
func (p *Policy) Masks() []arguments.Path { return p.masks }

// ReversesMasked reports whether a call of the tool can be the reversal of one with masked values.
func (p *Policy) ReversesMasked(tool string) bool {
	_, reverses := p.takeMasked[tool]
	return reverses
}

// FilledFromMasks lists the tool's arguments that some entry's reversal fills from a masked value.
func (p *Policy) FilledFromMasks(tool string) []arguments.Path { return p.takeMasked[tool] }
