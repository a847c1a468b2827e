package diff

import (
	"regexp"
	"slices"
	"strings"
)

// formalities are the lines outside a patch's hunks that do nothing.
var formalities = regexp.MustCompile(`^(\*\*\* (Begin Patch|End Patch|End of File)|\\ No newline at end of file|)\n?$`)

// reach is how many added lines may each be the one that takes a removed line's place.
const reach = 3

// InPlaceOf reports whether an added line stands about where a removed one stood. Both are given without their indents.
func (d Diff) InPlaceOf(added, removed string) bool {
	for rest := d.Lines; len(rest) > 0; {
		run := slices.IndexFunc(rest, func(line Line) bool { return line.Op != Removed && line.Op != Added && line.Op != Reworded })
		if run < 0 {
			run = len(rest)
		}
		index := func(other Op, text string) int {
			lines := strings.Split(Diff{Lines: rest[:run]}.Without(other), "\n")
			return slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == text })
		}
		if from, to := index(Added, removed), index(Removed, added); from >= 0 && to >= 0 && max(to-from, from-to) < reach {
			return true
		}
		rest = rest[min(run+1, len(rest)):]
	}
	return false
}

// Without puts one side together again, by leaving out what is Added or what is Removed, and a patch's headings.
func (d Diff) Without(other Op) string {
	var text strings.Builder
	for _, line := range d.Lines {
		for _, w := range line.Words {
			if line.Op != other && line.Op != Heading && w.Op != other {
				text.WriteString(w.Text)
			}
		}
	}
	return text.String()
}

// changedLines gives each changed line, and gives a removed one and the added one that takes its place as one.
func changedLines(lines []Line) (changed []Line) {
	var removed, added []string
	flush := func() {
		changed = append(changed, paired(removed, added)...)
		removed, added = nil, nil
	}
	for _, line := range lines {
		switch {
		case line.Op == Removed:
			removed = slices.AppendSeq(removed, strings.Lines(line.Text()))
		case line.Op == Added:
			added = slices.AppendSeq(added, strings.Lines(line.Text()))
		case line.Op == Reworded, line.Op == Remark && !formalities.MatchString(line.Text()):
			flush()
			changed = append(changed, Line{Op: line.Op, Words: trimmed(line.Words)})
		default:
			flush()
		}
	}
	flush()
	return changed
}

// paired keeps the order of both sides. A removed line is paired with the most like it among the next few that are added.
func paired(removed, added []string) (lines []Line) {
	alone := func(op Op, texts ...string) {
		for _, text := range texts {
			lines = append(lines, Line{Op: op, Words: trimmed([]Words{{Kept, text}})})
		}
	}
	for i, old := range removed {
		best, most := -1, 0.4
		for j, next := range added[:min(len(added), reach)] {
			if share := likeness(old, next); share > most {
				best, most = j, share
			}
		}
		nextFitsBetter := best >= 0 && len(removed)-i > len(added) && likeness(removed[i+1], added[best]) > most
		if best < 0 || nextFitsBetter {
			alone(Removed, old)
			continue
		}
		alone(Added, added[:best]...)
		budget := maxWordBytes
		words := compareWords(strings.TrimSuffix(old, "\n"), strings.TrimSuffix(added[best], "\n"), &budget)
		lines, added = append(lines, Line{Op: Reworded, Words: trimmed(words)}), added[best+1:]
	}
	alone(Added, added...)
	return lines
}

// likeness is the share of their words that two different lines have in common, in any order.
func likeness(before, after string) float64 {
	if strings.TrimSuffix(before, "\n") == strings.TrimSuffix(after, "\n") {
		return 0
	}
	unmatched := map[string]int{}
	var all, shared int
	for word := range strings.FieldsFuncSeq(before, outsideWord) {
		unmatched[word]++
		all++
	}
	for word := range strings.FieldsFuncSeq(after, outsideWord) {
		if unmatched[word] > 0 {
			unmatched[word]--
			shared += 2
		}
		all++
	}
	return float64(shared) / float64(max(all, 1))
}

func outsideWord(r rune) bool { return !inWord(r) }

// trimmed drops a line's indent and its line break, and shortens the unchanged stretches around its marks.
func trimmed(words []Words) []Words {
	const around = 24
	words = slices.Clone(words)
	for i := range words {
		w, first, last := &words[i], around, around
		if i == len(words)-1 {
			w.Text, last = strings.TrimSuffix(w.Text, "\n"), 0
		}
		if w.Op != Kept {
			continue
		}
		if i == 0 {
			w.Text, first = strings.TrimLeft(w.Text, " \t"), 0
		}
		if len(words) > 1 && len(w.Text) > 2*around {
			w.Text = shorten(w.Text, first, last)
		}
	}
	return words
}
