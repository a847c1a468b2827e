package reading

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"countersign/internal/api/rawjson"
)

// How many characters a heading gives its title, and its arguments.
const (
	headingTitle     = 50
	headingArguments = 80
)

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
func (c Call) Heading(values []Value) string {
	const most = 3
	row := c.Row(countingLongCommands(values))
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

// countingLongCommands puts the count of its steps in place of a command that no heading has room for.
func countingLongCommands(values []Value) []Value {
	values = slices.Clone(values)
	for i, v := range values {
		if _, isCommand := v.Shape.(Command); isCommand && len(v.Key)+v.size > headingArguments {
			values[i].Shape = Summary{Lead(v.Shape)}
		}
	}
	return values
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
