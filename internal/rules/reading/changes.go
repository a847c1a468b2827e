package reading

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api/rawjson"
	"countersign/internal/rules/diff"
)

// maxChanges bounds the changes inside one object or list. Past it, the object or list is one change.
const maxChanges = 20

// Change is a value in which two JSON documents differ.
type Change struct {
	Path []string // keys, and the places in lists from 1; empty for the whole document
	// Before and After are the contents of two strings, and otherwise JSON with one value a line.
	Before, After  string
	Added, Removed bool
}

// Diff compares the two sides.
func (c Change) Diff() diff.Diff { return diff.Texts(c.Before, c.After) }

// Changes lists where two JSON documents differ. The order of keys and the way in which a string is escaped are no difference.
// Either document may be missing.
func Changes(before, after []byte) []Change {
	c := comparer{newCutter(before), newCutter(after)}
	old, oldValid := c.before.root()
	next, nextValid := c.after.root()
	if oldValid && nextValid {
		return c.compare(old, next, nil)
	}
	if old.raw == next.raw {
		return nil
	}
	return []Change{{Before: laidOut(old.raw), After: laidOut(next.raw), Added: old.raw == "", Removed: next.raw == ""}}
}

type comparer struct{ before, after *cutter }

// compare takes a node with no text for a value that is missing.
func (c comparer) compare(old, next node, path []string) []Change {
	switch {
	case old.raw == next.raw:
		return nil
	case old.raw == "":
		return []Change{{Path: path, After: alone(next), Added: true}}
	case next.raw == "":
		return []Change{{Path: path, Before: alone(old), Removed: true}}
	}
	if old.isContainer() && old.raw[0] == next.raw[0] && len(path) < maxDepth {
		if changes, ok := c.within(old, next, path); ok {
			return changes
		}
	}
	change := Change{Path: path, Before: laidOut(old.raw), After: laidOut(next.raw)}
	if change.Before == change.After {
		return nil
	}
	if old.isString() && next.isString() && old.text() != next.text() && old.text() != "" && next.text() != "" {
		change.Before, change.After = old.text(), next.text()
	}
	return []Change{change}
}

func alone(n node) string {
	if n.isString() && n.text() != "" {
		return n.text()
	}
	return laidOut(n.raw)
}

// within compares two objects key by key, or two lists of the same length place by place.
func (c comparer) within(old, next node, path []string) (changes []Change, ok bool) {
	olds, oldsCut := c.before.parts(old)
	nexts, nextsCut := c.after.parts(next)
	if !oldsCut || !nextsCut || old.isList() && (len(olds) != len(nexts) || !slices.ContainsFunc(olds, node.isObject)) {
		return nil, false
	}
	oldByKey, nextByKey := byKey(olds, old.isList()), byKey(nexts, old.isList())
	if len(oldByKey) < len(olds) || len(nextByKey) < len(nexts) {
		return nil, false
	}
	gone := slices.DeleteFunc(olds, func(n node) bool { return nextByKey[n.key].raw != "" })
	for _, member := range append(nexts, gone...) {
		changes = append(changes, c.compare(oldByKey[member.key], nextByKey[member.key], append(slices.Clip(path), member.key))...)
		if len(changes) > maxChanges {
			return nil, false
		}
	}
	return changes, true
}

// byKey indexes members, and first gives those of a list their places as keys.
func byKey(members []node, ofList bool) map[string]node {
	indexed := make(map[string]node, len(members))
	for i := range members {
		if ofList {
			members[i].key = strconv.Itoa(i + 1)
		}
		indexed[members[i].key] = members[i]
	}
	return indexed
}

// laidOut writes JSON with one value a line and its keys in order, so that only real differences show.
func laidOut(raw string) string {
	value := jsontext.Value(raw)
	if !rawjson.Indentable(value) ||
		value.Indent(jsontext.WithIndent("  "), jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false),
			jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)) != nil {
		return raw
	}
	return string(value)
}
