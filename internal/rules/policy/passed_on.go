package policy

import (
	"bytes"
	"maps"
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
		if len(entry.Mask) > 0 && entry.Reversal != nil {
			p.passOn(p.takeMasked, entry.Reversal.Tool, entry.Reversal.pathsFrom(entry.Mask))
		}
	}
	for _, tool := range slices.Sorted(maps.Keys(p.takeMasked)) {
		p.masks = addPaths(p.masks, p.takeMasked[tool])
	}
	p.maskedFromResults = slices.ContainsFunc(p.Entries, func(entry *Entry) bool {
		return slices.ContainsFunc(entry.Names, p.ReversesFromResult)
	})
}

// passOn notes that a tool takes masked values at some paths, and follows them through its own reversals.
func (p *Policy) passOn(taken map[string][]arguments.Path, tool string, paths []arguments.Path) {
	known, visited := taken[tool]
	taken[tool] = addPaths(known, paths)
	if visited && len(taken[tool]) == len(known) {
		return
	}
	for _, next := range p.EntriesFor(tool) {
		if next.Reversal != nil {
			p.passOn(taken, next.Reversal.Tool, next.Reversal.pathsFrom(taken[tool]))
		}
	}
}

// Unforeseen takes the paths at which one reversal held a masked value. It gives, by tool, the arguments there and further down
// the chain that FilledFromMasks does not cover. It names whole arguments, since the keys inside one may be payload.
func (p *Policy) Unforeseen(tool string, held []arguments.Path) map[string][]arguments.Path {
	taken := map[string][]arguments.Path{}
	for _, path := range held {
		holds := func(known arguments.Path) bool { return len(known) <= len(path) && known.Equal(path[:len(known)]) }
		if !slices.ContainsFunc(p.takeMasked[tool], holds) {
			p.passOn(taken, tool, []arguments.Path{path[:1]})
		}
	}
	return taken
}

// HasUnforeseenMasks reports whether any reversal can take a masked value out of a result.
func (p *Policy) HasUnforeseenMasks() bool { return p.maskedFromResults }

// ReversesFromResult reports whether a tool's reversal can take a masked value out of its result.
func (p *Policy) ReversesFromResult(tool string) bool {
	return slices.ContainsFunc(p.EntriesFor(tool), func(entry *Entry) bool {
		return entry.Reversal != nil && (len(entry.Mask) > 0 || p.ReversesMasked(tool)) &&
			slices.ContainsFunc(entry.Reversal.arguments.holes, (*Template).needsResult)
	})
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
