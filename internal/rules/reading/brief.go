package reading

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"countersign/internal/api/rawjson"
	"countersign/internal/rules/diff"
)

// How many characters a row gives one value, and a heading its title and its arguments.
const (
	rowValue         = 200
	headingTitle     = 50
	headingArguments = 80
)

// Row gives the arguments for one line of a list. Each value is short, or a Summary. What Countersign or a hook has added
// is left out.
func (c Call) Row() (row []Value) {
	c.Tripped = nil
	for _, v := range c.Values() {
		if line, _ := v.Shape.(Line); c.addedByHook(v) || line.Text != "" && line.Text == c.OperationID {
			continue
		}
		if _, isEdit := v.Shape.(Edit); isEdit {
			v.Key = "edit"
		}
		row = append(row, Value{Key: v.Key, Shape: brief(v.Shape)})
	}
	return row
}

func brief(shape Shape) Shape {
	switch shape := shape.(type) {
	case Line:
		return Line{clip(shape.Text, rowValue)}
	case Literal, NotKept, Amount:
		return shape
	case Text:
		if diff.CountLines(shape.Text) == 1 {
			return Line{clip(shape.Text, rowValue)}
		}
	case Command:
		var line strings.Builder
		for _, step := range shape.Steps {
			line.WriteString(clip(step.Text, rowValue))
		}
		return Line{clip(line.String(), rowValue)}
	}
	return Summary{clip(inWords(shape), rowValue)}
}

// inWords is a value in one line, which may leave much out.
func inWords(shape Shape) string {
	switch shape := shape.(type) {
	case Line:
		return shape.Text
	case Literal:
		return shape.Text
	case NotKept:
		return shape.Note
	case Summary:
		return shape.Text
	case Amount:
		return shape.Whole
	case JSON:
		return shape.Text
	case Text:
		first, _, _ := strings.Cut(strings.TrimSpace(shape.Text), "\n")
		return clip(first, shortLine) + " (" + Lead(shape) + ")"
	case List:
		if shape.Short() {
			return shape.Regular
		}
		return shape.inWords()
	case Object:
		return "{" + membersInWords(shape.Members) + "}"
	case Items:
		if lead := changesIn(shape); lead != "" {
			return lead
		}
		return "[" + membersInWords(shape.Members) + "]"
	}
	return Lead(shape)
}

func membersInWords(members []Value) string {
	var words []string
	for _, member := range members[:min(len(members), rowValue/len(ItemSeparator))] {
		words = append(words, strings.TrimPrefix(clip(member.Key, rowValue)+": "+inWords(brief(member.Shape)), ": "))
	}
	return strings.Join(words, ItemSeparator)
}

func (l List) inWords() string {
	var traits []string
	for _, trait := range l.Pattern {
		traits = append(traits, strings.TrimSpace(trait.Key+" "+trait.String()))
	}
	words := Lead(l)
	if traits != nil {
		words += " like " + strings.Join(traits, ItemSeparator)
	}
	if l.Exceptions != nil {
		words = strings.Replace(words, Lead(l), Lead(l)+" ("+count(len(l.Exceptions), "exception")+")", 1)
	}
	return words
}

func (t Trait) String() string {
	if t.Between == "…" || t.Between == "" || t.Prefix+t.Suffix == "" {
		return t.Prefix + t.Between + t.Suffix
	}
	return t.Prefix + "[" + t.Between + "]" + t.Suffix
}

// Lead counts what a long value holds, such as "+3 −1 lines". It quotes nothing of the value, and may be empty.
func Lead(shape Shape) string {
	switch shape := shape.(type) {
	case Text:
		return count(diff.CountLines(shape.Text), "line")
	case Edit, Patch, SQL:
		return changesIn(shape)
	case Command:
		return count(shape.Count, "step")
	case List:
		return count(shape.Count, "item")
	case Items:
		return strings.TrimSuffix(count(len(shape.Members), "item")+", "+changesIn(shape), ", ")
	}
	return ""
}

// total is what the edits and the SQL in a value come to.
type total struct {
	edits, added, removed int
	kinds                 []Tally
	unread                bool // some of it was too large to take apart, so the counts may be too low
}

func (t *total) add(shape Shape) {
	var members []Value
	switch shape := shape.(type) {
	case Edit:
		t.edits, t.added, t.removed = t.edits+1, t.added+shape.Added, t.removed+shape.Removed
	case Patch:
		t.edits, t.added, t.removed = t.edits+1, t.added+shape.Added, t.removed+shape.Removed
	case SQL:
		for _, kind := range shape.Kinds {
			t.kinds = addTally(t.kinds, kind)
		}
	case JSON, Text:
		t.unread = true
	case Object:
		members = shape.Members
	case Items:
		members = shape.Members
	}
	for _, member := range members {
		t.add(member.Shape)
	}
}

func changesIn(shape Shape) string {
	var t total
	t.add(shape)
	var parts, kinds []string
	if t.edits > 0 {
		parts = append(parts, fmt.Sprintf("+%s −%s lines", humanize.Comma(int64(t.added)), humanize.Comma(int64(t.removed))))
	}
	for _, kind := range t.kinds {
		kinds = append(kinds, kind.String())
	}
	words := strings.Join(append(parts, kinds...), ", ")
	if words != "" && t.unread {
		words += ", and other text"
	}
	return words
}

// tellingNames are the last words of the names that say most about a call, best first.
var tellingNames = [][]string{
	{"to", "recipient", "recipients", "path", "paths", "file", "filename", "url", "command", "cmd", "sql", "query", "channel", "table"},
	{"amount", "cents", "total", "repo", "repository", "branch", "email", "user", "customer", "account", "name", "id", "ids", "number"},
	{"subject", "title", "role", "environment", "database", "source", "destination"},
}

func tellingRank(v Value) int {
	switch v.Shape.(type) {
	case Amount:
		return 0
	case Summary:
		if v.Key == "edit" || v.Key == "edits" || v.Key == "patch" {
			return 1
		}
	}
	word := last(wordsOf(v.Key))
	if rank := slices.IndexFunc(tellingNames, func(names []string) bool { return slices.Contains(names, word) }); rank >= 0 {
		return rank
	}
	return len(tellingNames)
}

// minorSuffix is the part of a name that would be wrong beside whole units.
var minorSuffix = regexp.MustCompile(` ?(cents|pence|pennies|minor( units?)?)$`)

// Heading names a call whose entry has no consequence, such as "Send email (to: ann@example.com, subject: Hello)".
// It gives an argument whole or not at all, since the start of an address can mislead.
func (c Call) Heading() string {
	const most = 3
	row := c.Row()
	slices.SortStableFunc(row, func(a, b Value) int { return cmp.Compare(tellingRank(a), tellingRank(b)) })
	var told []string
	room := headingArguments
	for _, v := range row {
		name, value := strings.Join(wordsOf(v.Key), " "), inWords(v.Shape)
		if _, isAmount := v.Shape.(Amount); isAmount {
			name = cmp.Or(strings.TrimSuffix(minorSuffix.ReplaceAllString(name, ""), " in"), "amount")
		}
		length := utf8.RuneCountInString(name + ": " + value)
		filler := tellingRank(v) == len(tellingNames) && len(told) > 0 && tellingRank(row[0]) < len(tellingNames)
		if name == "" || value == "" || length > room || len(told) == most || filler {
			continue
		}
		told, room = append(told, name+": "+value), room-length
	}
	if told == nil {
		return c.Title()
	}
	return c.Title() + " (" + strings.Join(told, ", ") + ")"
}

// Title is the one in the tool's definition, or else its name as words.
func (t Tool) Title() string {
	definition := rawjson.Split(t.Definition)
	title := strings.TrimSpace(cmp.Or(definition.Text("title"), definition.Object("annotations").Text("title")))
	if title == "" || utf8.RuneCountInString(title) > headingTitle {
		title = clip(cmp.Or(strings.Join(wordsOf(t.ownName()), " "), t.Name, "call"), headingTitle)
	}
	first, size := utf8.DecodeRuneInString(title)
	return string(unicode.ToUpper(first)) + title[size:]
}

func clip(text string, characters int) string {
	for at := range text {
		if characters == 0 {
			return text[:at] + "…"
		}
		characters--
	}
	return text
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
