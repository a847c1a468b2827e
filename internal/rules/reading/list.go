package reading

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"countersign/internal/api/rawjson"
	"countersign/internal/api/spell"
)

const (
	// minRows is the fewest objects that make a table.
	minRows = 4
	// minPatterned is the fewest members that have a pattern. Fewer are read at a glance, and in their order.
	minPatterned = 8
	// maxItems is the most members that are each read in full.
	maxItems   = 200
	maxColumns = 24
)

// List is a list that is shown densely: what most of its members have in common, those that differ, and then the others.
type List struct {
	Count      int
	Pattern    []Trait // each holds for every regular member
	Exceptions []Exception
	Totals     []Total
	// Columns are the keys of the regular members, if those are objects, less any whose one value the pattern gives.
	Columns []string
	// Regular is the other members in order. Objects of several values take a line each, with CellSeparator between those.
	Regular string
	// Rows is Regular as cells, if they can line up under Columns on a phone.
	Rows [][]string
}

// Short reports whether the whole list fits beside its name.
func (l List) Short() bool {
	fits := len(l.Regular) <= shortLine || l.Pattern == nil && len(l.Regular) <= inlineBytes
	return fits && l.Exceptions == nil && l.Columns == nil && l.Totals == nil
}

// What stands between the regular members of a list, and between the values of one. A value that holds either is quoted.
const (
	ItemSeparator = ", "
	CellSeparator = " · "
)

// Exception is a member that breaks the pattern, or repeats another.
type Exception struct {
	Number  int // from 1
	Cells   []Cell
	Lacks   []string // of the columns
	Repeats int      // the number of an earlier member that is the same
	Unlike  Group    // the one that it belongs to and differs from, if any
}

// Cell is a member, or one value of a member that is an object.
type Cell struct {
	Key, Text string
	Differs   bool
}

func (r *reader) list(items []node, at place) Shape {
	at.depth++
	// What is left unread for want of room is still shown, densely.
	if len(items) <= maxItems && r.eachNeedsReading(items, at) && r.spend(len(items)) {
		return r.items(items, at)
	}
	t := r.tableOf(items)
	if t.columns == nil && items[0].isObject() && len(items) <= maxItems && r.spend(len(items)) {
		return r.items(items, at)
	}
	if len(items) >= minPatterned && !isArgv(at) {
		t.findPattern(&r.comparisons)
	}
	if !r.spend(len(t.odd) * (1 + len(t.columns))) {
		t.forgetPattern()
	}
	return r.dense(t, at)
}

// isArgv reports whether a list is a program and its arguments, whose order is all that matters.
func isArgv(at place) bool {
	return slices.Contains([]string{"command", "cmd", "args", "argv", "arguments", "params", "parameters"}, lastWord(at.path))
}

func (r *reader) items(items []node, at place) Items {
	members := make([]Value, len(items))
	for i, item := range items {
		if item.isString() && isArgv(at) {
			members[i].Shape = r.textAs(argvKind(items, i), item, item.text())
		} else {
			members[i].Shape = r.read(item, at)
		}
	}
	return Items{members, r.outlineTogether(members)}
}

// argvKind finds the script in ["bash", "-lc", script], and the patch in ["apply_patch", patch].
func argvKind(argv []node, i int) Kind {
	program := argv[0].text()
	program = program[strings.LastIndexByte(program, '/')+1:]
	isShell := slices.Contains([]string{"sh", "bash", "zsh", "dash"}, program)
	switch {
	case i > 1 && isShell && slices.Contains([]string{"-c", "-lc"}, argv[i-1].text()):
		return AsShell
	case i == 1 && program == "apply_patch":
		return AsPatch
	case strings.Contains(argv[i].raw, `\n`):
		return AsText
	}
	return AsLine
}

// eachNeedsReading reports whether a list has a member that a line of a table would not do justice to.
func (r *reader) eachNeedsReading(items []node, at place) bool {
	for i, item := range items {
		switch {
		case item.isString() && isArgv(at):
			if argvKind(items, i) != AsLine {
				return true
			}
		case item.isObject():
			if len(items) < minRows || r.holdsLongValue(item, at) {
				return true
			}
		case item.isString() && r.Kind(at.path, item.text()) != AsLine:
			return true
		}
	}
	return false
}

func (r *reader) holdsLongValue(object node, at place) bool {
	members, _ := r.parts(object)
	return slices.ContainsFunc(members, func(member node) bool {
		path := at.under(member.key).path
		if member.isString() {
			return r.Replaced(path) || r.Kind(path, member.text()) != AsLine
		}
		return len(member.raw) > shortLine
	})
}

func (r *reader) dense(t *table, at place) List {
	list := List{Count: len(t.items), Pattern: t.traits}
	write := r.cellWriter(t, at)
	between, shown := ItemSeparator, t.varying()
	if len(shown) > 1 {
		between = "\n"
	}
	for _, column := range shown[:min(len(shown), len(t.columns))] {
		list.Columns = append(list.Columns, t.columns[column])
	}
	var regular strings.Builder
	regular.Grow(t.items[len(t.items)-1].at - t.items[0].at)
	for i, row := range t.rows {
		if t.odd[i] != nil {
			list.Exceptions = append(list.Exceptions, r.exception(t, i, write))
			continue
		}
		if regular.Len() > 0 {
			regular.WriteString(between)
		} else {
			for column, trait := range t.constants {
				list.Pattern[trait].Prefix = denseText(row[column])
			}
		}
		for place, column := range shown {
			if place > 0 {
				regular.WriteString(CellSeparator)
			}
			regular.WriteString(write(row, column))
		}
	}
	list.Regular, list.Rows = regular.String(), r.linedUp(t, list.Columns, write, at)
	r.addAmounts(&list, t, at)
	return list
}

// linedUp gives the regular rows as cells, if the columns fit side by side on a phone. Only a short table has the height to
// break its cells between words.
func (r *reader) linedUp(t *table, header []string, write func(row []node, column int) string, at place) (rows [][]string) {
	const phoneWidth, indent, gap = 56, 3, 2
	if len(header) < 2 || len(t.rows) > maxItems || len(t.rows)*len(header) > r.pieces {
		return nil
	}
	shown := t.varying()
	for i, row := range t.rows {
		if t.odd[i] != nil {
			continue
		}
		cells := make([]string, len(shown))
		for place, column := range shown {
			cells[place] = write(row, column)
		}
		rows = append(rows, cells)
	}
	room, widthOf := phoneWidth-indent*at.depth, longestWord
	if len(t.rows) >= minPatterned {
		widthOf = func(text string) int { return len(spell.Out(text)) }
	}
	for place, name := range header {
		width := widthOf(name)
		for _, row := range rows {
			width = max(width, widthOf(row[place]))
		}
		if room -= width + gap; room < 0 {
			return nil
		}
	}
	r.spend(len(rows) * len(header))
	return rows
}

// longestWord counts bytes, which errs on the wide side.
func longestWord(text string) (length int) {
	for word := range strings.SplitSeq(spell.Out(text), " ") {
		length = max(length, len(word))
	}
	return length
}

func (r *reader) exception(t *table, i int, write func(row []node, column int) string) Exception {
	e := Exception{Number: i + 1, Repeats: t.odd[i].repeats, Unlike: t.odd[i].unlike}
	for column, cell := range t.rows[i] {
		e.Cells = append(e.Cells, Cell{cell.key, write(t.rows[i], column), slices.Contains(t.odd[i].columns, column)})
	}
	if t.rows[i] != nil {
		return e
	}
	var members []node
	if t.items[i].isObject() {
		members, _ = r.parts(t.items[i])
	}
	if len(members) == 0 || len(members) > maxColumns {
		e.Cells = []Cell{{Text: denseText(t.items[i]), Differs: true}}
		return e
	}
	e.Lacks = slices.Clone(t.columns)
	for _, member := range members {
		e.Cells = append(e.Cells, Cell{member.key, denseText(member), !slices.Contains(e.Lacks, member.key)})
		e.Lacks = slices.DeleteFunc(e.Lacks, func(key string) bool { return key == member.key })
	}
	return e
}

// cellWriter writes a row's values, and those in minor units in whole ones too.
func (r *reader) cellWriter(t *table, at place) func(row []node, column int) string {
	units := []Unit{r.Unit(at.path)}
	if t.columns != nil {
		units = nil
		for _, key := range t.columns {
			units = append(units, r.Unit(at.under(key).path))
		}
	}
	return func(row []node, column int) string {
		text := denseText(row[column])
		if units[column].Minor && len(t.items) <= maxPieces {
			if whole := units[column].Whole(row[column].text(), r.currencyAmong(row, at)); whole != "" {
				return text + " (" + whole + ")"
			}
		}
		return text
	}
}

// denseText leaves a string's quotes off only where it cannot be taken for two values, or for another type.
func denseText(n node) string {
	if n.isContainer() {
		return string(rawjson.OneLine([]byte(n.raw)))
	}
	if !n.isString() {
		return n.raw
	}
	text := n.text()
	switch {
	case text == "", text == "true", text == "false", text == "null", strings.IndexByte("-0123456789[{ ", text[0]) >= 0,
		text[len(text)-1] == ' ', strings.ContainsFunc(text, separates):
		if len(text)+2 == len(n.raw) {
			return n.raw
		}
		return string(rawjson.Quote(text))
	}
	return text
}

// separates takes in whatever could be mistaken for a separator, such as a comma of another script.
func separates(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == ',' || r == '"' || r == '\\' || r == '('
	}
	return !unicode.IsLetter(r) && !unicode.IsMark(r)
}
