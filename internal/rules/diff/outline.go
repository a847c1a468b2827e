package diff

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A phone's first screen has about this many rows and columns for a value.
const (
	ScreenRows    = 25
	screenColumns = 50
)

const (
	// maxOutlined bounds the bytes of changed lines that are outlined.
	maxOutlined = 32 << 10
	// minRepeats is how often a change is made before it is called usual.
	minRepeats = 3
)

// Rows is about how many rows of a phone a text takes.
func Rows(text string) (rows int) {
	for line := range strings.Lines(text) {
		rows += 1 + (utf8.RuneCountInString(line)-1)/screenColumns
	}
	return rows
}

// Rows is about how many rows of a phone the diff takes.
func (d Diff) Rows() (rows int) {
	for _, line := range d.Lines {
		if line.Op == Folded {
			rows += 2
		} else {
			rows += Rows(line.Text()[line.Indent:])
		}
	}
	return rows
}

// Outline is the changed lines of a long diff, without what is around them. It leaves out the lines of deleted files, and
// counts whatever else it has no room for.
type Outline struct {
	// Usual is what many of the changes replace, if anything. The changes that do not are Odd, and otherwise none is.
	Usual     string
	Odd, Rest []Change
	LeftOut   int // changes at the end
}

// Change is one changed line, with an ellipsis for long unchanged stretches.
type Change struct {
	Line
	File  string // in a patch that changes several
	Times int    // how many lines change by just these words; Line is the first
}

// Count is how many lines the changes stand for.
func Count(changes []Change) (lines int) {
	for _, change := range changes {
		lines += change.Times
	}
	return lines
}

// OutlineOf outlines diffs that are shown together. It gives nil if they fit on a screen, or if it would save little.
func OutlineOf(diffs ...Diff) *Outline {
	var rows int
	var changes []Change
	budget := maxOutlined
	for _, d := range diffs {
		rows += d.Rows()
	}
	for _, d := range diffs {
		if !d.collect(&changes, &budget) {
			return nil
		}
	}
	o := &Outline{}
	if rowsOf(changes...) > ScreenRows {
		changes = grouped(changes)
	}
	o.Usual, o.Odd, o.Rest = splitByUsual(changes)
	needed := rowsOf(changes...)
	// What fits on a screen needs an outline only if its few changes are buried in long lines.
	buried := rows > ScreenRows/3 && slices.ContainsFunc(diffs, Diff.rewords) && 4*needed <= rows
	if needed == 0 || !buried && (rows <= ScreenRows || 3*needed > 2*rows && o.Odd == nil) {
		return nil
	}
	room := ScreenRows + ScreenRows/2
	o.Odd = o.fit(o.Odd, &room)
	o.Rest = o.fit(o.Rest, &room)
	if o.Odd == nil && o.Rest == nil {
		return nil
	}
	return o
}

func (d Diff) rewords() bool {
	return slices.ContainsFunc(d.Lines, func(line Line) bool { return line.Op == Reworded })
}

func rowsOf(changes ...Change) (rows int) {
	for _, change := range changes {
		rows += max(Rows(change.Text()), 1)
	}
	return rows
}

func (o *Outline) fit(changes []Change, room *int) (fitting []Change) {
	for _, change := range changes {
		if *room -= rowsOf(change); *room >= 0 {
			fitting = append(fitting, change)
		} else {
			o.LeftOut += change.Times
		}
	}
	return fitting
}

// collect adds the diff's changes, unless they are past the budget.
func (d Diff) collect(changes *[]Change, budget *int) bool {
	add := func(lines []Line, file string) {
		for _, line := range lines {
			if line.Op != Kept && line.Op != Folded {
				*budget -= len(line.Text()) + len(file)
			}
		}
		if *budget >= 0 {
			for _, line := range changedLines(lines) {
				*changes = append(*changes, Change{Line: line, File: file, Times: 1})
			}
		}
	}
	if d.Files == nil {
		add(d.Lines, "")
		return *budget >= 0
	}
	add(d.Lines[:d.Files[0].Start], "")
	for _, file := range d.Files {
		lines, name := d.Lines[file.Body:file.End], file.Name()
		if file.Fate == Deleted {
			lines = slices.DeleteFunc(slices.Clone(lines), func(line Line) bool { return line.Op == Removed })
		}
		if len(d.Files) == 1 {
			name = ""
		}
		add(lines, name)
	}
	return *budget >= 0
}

// key is the same for lines that change by the same words.
func (c Change) key() string {
	var key strings.Builder
	for _, w := range c.Words {
		if w.Op != Kept || len(c.Words) == 1 {
			key.WriteString(string(rune(c.Op)) + string(rune(w.Op)) + w.Text + "\n")
		}
	}
	return key.String()
}

// grouped gives a change that is made many times in a file once.
func grouped(changes []Change) (groups []Change) {
	times, at := map[string]int{}, map[string]int{}
	for _, change := range changes {
		times[change.File+"\n"+change.key()]++
	}
	for _, change := range changes {
		key := change.File + "\n" + change.key()
		if first, seen := at[key]; seen && times[key] >= minRepeats && change.Op == Reworded {
			groups[first].Times++
			continue
		}
		at[key], groups = len(groups), append(groups, change)
	}
	return groups
}

// replaced is the first word that a change takes out of a line that stays.
func (c Change) replaced() string {
	for _, w := range c.Words {
		if word := strings.TrimLeftFunc(w.Text, outsideWord); w.Op == Removed && word != "" {
			return word[:wordEnd(word)]
		}
	}
	return ""
}

// splitByUsual finds the word that at least half of the changes replace. Among those that do, the rarer come first.
func splitByUsual(changes []Change) (usual string, odd, rest []Change) {
	times := map[string]int{}
	for _, change := range changes {
		if word := change.replaced(); word != "" {
			times[word] += change.Times
			if times[word] > times[usual] {
				usual = word
			}
		}
	}
	if times[usual] < minRepeats || 2*times[usual] < Count(changes) {
		return "", nil, changes
	}
	for _, change := range changes {
		if change.replaced() == usual {
			rest = append(rest, change)
		} else {
			odd = append(odd, change)
		}
	}
	slices.SortStableFunc(rest, func(a, b Change) int { return cmp.Compare(a.Times, b.Times) })
	return usual, odd, rest
}
