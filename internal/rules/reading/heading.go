package reading

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"countersign/internal/api/rawjson"
)

// How many characters a heading gives its title, and takes in all. That is two lines of a phone.
const (
	headingTitle  = 50
	headingLength = 66
)

// tellingNames are the last words of the names that say most about a call, best first.
var tellingNames = [][]string{
	{"to", "recipient", "recipients", "path", "paths", "file", "filename", "url", "command", "cmd", "sql", "query", "channel", "table"},
	{"amount", "cents", "total", "repo", "repository", "branch", "email", "user", "customer", "account", "name", "id", "ids", "number"},
	{"subject", "title", "summary", "service", "host", "role", "environment", "database", "source", "destination"},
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
	word := last(WordsOf(v.Key))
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
	title := c.Title()
	room := headingLength - utf8.RuneCountInString(title+" ()")
	row := c.Row(forHeading(values, room))
	if request := requestIn(row); request != "" && utf8.RuneCountInString(request) <= room {
		return title + " (" + request + ")"
	}
	slices.SortStableFunc(row, func(a, b Value) int { return cmp.Compare(tellingRank(a), tellingRank(b)) })
	var told []string
	for _, v := range row {
		name, value := strings.Join(WordsOf(v.Key), " "), inWords(v.Shape)
		if _, isAmount := v.Shape.(Amount); isAmount {
			name = cmp.Or(strings.TrimSuffix(minorSuffix.ReplaceAllString(name, ""), " in"), "amount")
		}
		if host := hostOf(value); host != "" {
			name, value = strings.TrimPrefix(name+" host", "url "), host
		}
		length := utf8.RuneCountInString(name + ": " + value)
		filler := tellingRank(v) == len(tellingNames) && len(told) > 0 && tellingRank(row[0]) < len(tellingNames)
		if name == "" || length > room || len(told) == most || filler || saysNothing(value) {
			continue
		}
		told, room = append(told, name+": "+value), room-length-len(ItemSeparator)
	}
	if told == nil {
		return title
	}
	return title + " (" + strings.Join(told, ItemSeparator) + ")"
}

// forHeading counts what there is no room for. Of SQL, it counts the statements that do the work.
func forHeading(values []Value, room int) []Value {
	values = slices.Clone(values)
	for i, v := range values {
		switch shape := v.Shape.(type) {
		case Command:
			if len(v.Key)+v.size > room {
				values[i].Shape = Summary{Lead(shape)}
			}
		case List:
			if !shape.Short() {
				values[i].Shape = Summary{Lead(shape)}
			}
		case SQL:
			values[i].Shape = SQL{Kinds: slices.DeleteFunc(slices.Clone(shape.Kinds), Tally.Frames)}
		}
	}
	return values
}

var httpMethods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

// requestIn gives the method and the host of a call that names one of each.
func requestIn(row []Value) string {
	var methods, hosts []string
	for _, v := range row {
		line, _ := v.Shape.(Line)
		if host := hostOf(line.Text); host != "" {
			hosts = append(hosts, host)
		} else if method := strings.ToUpper(line.Text); last(WordsOf(v.Key)) == "method" && slices.Contains(httpMethods, method) {
			methods = append(methods, method)
		}
	}
	if len(methods) != 1 || len(hosts) != 1 {
		return ""
	}
	return methods[0] + " " + hosts[0]
}

// hostOf gives "" for anything but one web address whose host every client would agree on.
func hostOf(text string) string {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.User != nil || strings.ContainsAny(text, ` \`) {
		return ""
	}
	return address.Host
}

// generated matches a value that is all one id of a machine's making, such as a UUID.
var generated = regexp.MustCompile(`^([a-zA-Z]+[_-])*([[:xdigit:]-]{32,}|[[:alnum:]]{14,})$`)

// saysNothing reports whether a value would tell a person nothing about the call.
func saysNothing(value string) bool {
	return slices.Contains([]string{"", "primary", "default", "me"}, value) ||
		generated.MatchString(value) && strings.ContainsAny(value, digits) && strings.Trim(value, digits) != ""
}

// Title is the one in the tool's definition, or else its name as words.
func (t Tool) Title() string {
	definition := rawjson.Split(t.Definition)
	title := strings.TrimSpace(cmp.Or(definition.Text("title"), definition.Object("annotations").Text("title")))
	if title == "" || utf8.RuneCountInString(title) > headingTitle {
		title = clip(cmp.Or(strings.Join(WordsOf(t.ownName()), " "), t.Name, "call"), headingTitle)
	}
	first, size := utf8.DecodeRuneInString(title)
	return string(unicode.ToUpper(first)) + title[size:]
}
