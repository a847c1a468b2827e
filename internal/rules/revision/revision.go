// Package revision tells a revised proposal from another call of the same tool, where no target says which it is.
//
// It errs towards "another call": a diff that is missing costs the reader a look, and a false one misleads them.
package revision

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"countersign/internal/rules/arguments"
)

var (
	// namingKey is an argument that says whom or what a call is about.
	namingKey = regexp.MustCompile(`[a-z](Ids?|IDs?)$|(?i:(^|[_-])(ids?|uuid|key|number|name|customer|account|user|client|member|` +
		`to|for|from|owner|tenant|recipients?|payee|email|phone|iban|order|invoice|path|file|url|host|repo|channel|table|target)$)`)
	// identifier is a value that does so under any name: one word, such as cus_42, an address or a path.
	identifier = regexp.MustCompile(`^\S*(\pL\S*[\d@/]|[\d@/]\S*\pL)\S*$`)
	date       = regexp.MustCompile(`^\d{4}-\d\d-\d\d`)
)

// Likely reports whether a call names the same people and things as an earlier one, and has something in common with it.
// The ignored arguments are those that do not make a call another one.
func Likely(earlier, later []byte, ignored []arguments.Path) bool {
	before, err := read(earlier, ignored)
	if err != nil {
		return false
	}
	after, err := read(later, ignored)
	if err != nil {
		return false
	}
	sameNames := false
	for key, was := range before.names {
		now, given := after.names[key]
		if given && !contains(was, now) && !contains(now, was) { // a list may have been narrowed or widened
			return false
		}
		sameNames = sameNames || given
	}
	return sameNames || before.sharesWordsWith(after)
}

// content is what a call's values hold.
type content struct {
	names map[string]set // by the path of the argument
	words set
}

type set map[string]bool

func contains(all, some set) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(some)), func(item string) bool { return !all[item] })
}

func read(raw []byte, ignored []arguments.Path) (content, error) {
	c := content{names: map[string]set{}, words: set{}}
	value, err := arguments.Decode(raw)
	c.add(nil, value, ignored)
	return c, err
}

func (c content) add(path arguments.Path, value any, ignored []arguments.Path) {
	if slices.ContainsFunc(ignored, path.Equal) {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			c.add(append(slices.Clip(path), key), member, ignored)
		}
	case []any:
		for _, item := range value {
			c.add(path, item, ignored)
		}
	case string, json.Number:
		c.addText(path, fmt.Sprint(value))
	}
}

func (c content) addText(path arguments.Path, text string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit) }) {
		c.words[word] = true
	}
	if len(path) > 0 && namingKey.MatchString(path[len(path)-1]) || identifier.MatchString(text) && !date.MatchString(text) {
		key := path.String()
		if c.names[key] == nil {
			c.names[key] = set{}
		}
		c.names[key][text] = true
	}
}

// sharesWordsWith asks for most of the words of the shorter call.
func (c content) sharesWordsWith(other content) bool {
	shared := 0
	for word := range c.words {
		if other.words[word] {
			shared++
		}
	}
	return 2*shared > min(len(c.words), len(other.words))
}
