package reading

import (
	"slices"
	"strings"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/diff"
	"countersign/internal/rules/masking"
	"countersign/internal/rules/policy"
)

// replacedBy pairs the word that names an old text with those that name the new one. The rest of the two names is the same.
var replacedBy = map[string][]string{
	"old": {"new"}, "before": {"after"}, "original": {"new", "updated", "modified", "revised", "replacement"}, "previous": {"new"},
	"search": {"replace", "replacement"}, "find": {"replace", "replacement"}, "target": {"replacement"},
}

// NewNames gives the names that a new text may have, given the old text's. Each name is its words.
func NewNames(old []string) (names [][]string) {
	for i, word := range old {
		for _, counterpart := range replacedBy[word] {
			names = append(names, slices.Concat(old[:i], []string{counterpart}, old[i+1:]))
		}
	}
	return names
}

// NamesEditText reports whether a word of a name is one for an old text or for a new one.
func NamesEditText(word string) bool {
	for old, counterparts := range replacedBy {
		if word == old || slices.Contains(counterparts, word) {
			return true
		}
	}
	return false
}

// usualOldNames are those of editing tools, which refuse an old text that the file does not hold.
var usualOldNames = []string{"old string", "old str", "old text"}

// Replaced reports whether the string at a path is, by its name or by a view, the old text of an edit.
func (t Tool) Replaced(path arguments.Path) bool {
	toldOf := func(view policy.View) bool { return view.Old.Equal(path) }
	return t.Entry != nil && len(path) > 0 && slices.ContainsFunc(t.Entry.Views, toldOf) ||
		slices.Contains(usualOldNames, strings.Join(WordsOf(last(path)), " "))
}

// edits takes the pairs of old and new texts out of an object's members.
func (r *reader) edits(members []node, at place) (edits []Value, rest []node) {
	byName := map[string][]int{}
	for i, member := range members {
		name := strings.Join(WordsOf(member.key), " ")
		byName[name] = append(byName[name], i)
	}
	taken := make([]bool, len(members))
	for i, member := range members {
		j, told := r.newTextFor(member, members, byName, at)
		if j < 0 || taken[i] || taken[j] {
			continue
		}
		if edit, ok := r.edit(member, members[j], told, at); ok {
			edits = append(edits, Value{members[j].key, edit, len(member.raw) + len(members[j].raw)})
			taken[i], taken[j] = true, true
		}
	}
	for i, member := range members {
		if !taken[i] {
			rest = append(rest, member)
		}
	}
	return edits, rest
}

// newTextFor finds the member that replaces old, or gives -1. Where a name is repeated, nobody knows which the tool takes.
func (r *reader) newTextFor(old node, members []node, byName map[string][]int, at place) (index int, told bool) {
	only := func(words []string) int {
		if found := byName[strings.Join(words, " ")]; len(found) == 1 {
			return found[0]
		}
		return -1
	}
	words, path := WordsOf(old.key), at.under(old.key).path
	if only(words) < 0 || r.view(path).Kind != "" {
		return -1, false
	}
	if r.Entry != nil {
		for _, view := range r.Entry.Views {
			if view.Old.Equal(path) {
				return slices.IndexFunc(members, func(n node) bool { return n.key == last(view.Path) && only(WordsOf(n.key)) >= 0 }), true
			}
		}
	}
	for _, name := range NewNames(words) {
		if j := only(name); j >= 0 && r.view(at.under(members[j].key).path).Kind == "" {
			return j, false
		}
	}
	return -1, false
}

func (r *reader) edit(old, next node, told bool, at place) (Edit, bool) {
	if !old.isString() || !next.isString() || r.Abridged {
		return Edit{}, false
	}
	before, after := old.text(), next.text()
	oldPath := at.under(old.key).path
	oldNamed, newNamed := r.names(oldPath), r.names(at.under(next.key).path)
	usual := r.Replaced(oldPath)
	if before == masking.Masked || after == masking.Masked {
		return Edit{}, false
	}
	// Two paths or two dates read better side by side than as a diff.
	if before == after || !usual && (oldNamed != newNamed || r.Kind(oldPath, before) == AsLine && r.Kind(oldPath, after) == AsLine) {
		return Edit{}, false
	}
	// An agent could add an old text that the tool ignores, to have the lines that it repeats folded away. And two masks
	// look alike whatever they hide.
	edit := Edit{OldKey: old.key}
	edit.sure = (told || oldNamed && newNamed || usual && !newNamed) && !strings.Contains(after, masking.Masked)
	switch {
	case !edit.sure:
		edit.Diff = diff.Unfolded(before, after)
	case diff.CountLines(before) > diff.ScreenRows/2:
		edit.Diff = diff.Close(before, after)
	default:
		edit.Diff = diff.Texts(before, after)
	}
	if !r.spend(piecesOf(edit.Diff)) {
		return Edit{}, false
	}
	if edit.sure {
		edit.Outline = r.outline(edit.Diff)
	}
	return edit, true
}

// piecesOf counts a diff's lines and marks. A diff that has as many lines as it may still fits in maxPieces.
func piecesOf(d diff.Diff) (pieces int) {
	for _, line := range d.Lines {
		pieces += (len(line.Words) + 1) / 2
	}
	return pieces
}
