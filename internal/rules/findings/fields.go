package findings

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api/rawjson"
	"countersign/internal/rules/arguments"
	"countersign/internal/rules/diff"
	"countersign/internal/rules/masking"
	"countersign/internal/rules/reading"
)

const (
	// maxFields bounds the values that are checked, and maxDepth how deep they lie, counting JSON inside strings.
	maxFields = 10_000
	maxDepth  = 64
	// maxSingle is the longest text that can be one name, id or address.
	maxSingle = 300
)

// place is where values stand in the arguments. The items of a list share one.
type place struct {
	parent   *place
	path     arguments.Path
	name     string
	words    []string // of the name, in lower case
	children map[string]*place
	listed   bool
}

func (p *place) child(name string) *place {
	if p.children[name] == nil {
		if p.children == nil {
			p.children = map[string]*place{}
		}
		p.children[name] = &place{
			parent: p,
			path:   append(slices.Clip(p.path), name),
			name:   name,
			words:  wordsOfName(name),
			listed: p.listed,
		}
	}
	return p.children[name]
}

// named reports whether the place's name has one of these words.
func (p *place) named(any vocabulary) bool { return slices.ContainsFunc(p.words, any.has) }

// within is named for the place and all that enclose it.
func (p *place) within(any vocabulary) bool {
	return p != nil && (p.named(any) || p.parent.within(any))
}

var bareNames = vocabularyOf("email emails address emailaddress email_address value id url uri")

// label is the name that says most: "bcc" for bcc[].email.
func (p *place) label() string {
	if p.parent != nil && p.parent.name != "" && bareNames.has(strings.ToLower(p.name)) {
		return p.parent.label()
	}
	return p.name
}

// wordsOfName reads the start of a name that is too long, and takes to2 for to.
func wordsOfName(name string) []string {
	words := reading.WordsOf(name[:min(len(name), reading.LongestName)])
	for i, word := range words {
		words[i] = strings.Trim(word, "0123456789")
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

// form is what kind of text a field holds.
type form uint8

const (
	prose  form = iota
	single      // one name, id, number or address
	code        // a file's text, or the lines that an edit adds
	command
	statements
	replaced // the old text of an edit
)

// field is one string, number or boolean.
type field struct {
	*place
	text    string
	form    form
	removed string           // the lines that an edit takes out
	diff    func() diff.Diff // of an edit
}

func (c *check) readFields(document []byte) {
	if !c.readDocument(document, &place{}, 0) && len(document) > 0 {
		c.tell(Caution, words("The arguments are too many or too deep to check in full"))
	}
}

func (c *check) readDocument(document []byte, at *place, depth int) (whole bool) {
	return c.readValue(jsontext.NewDecoder(bytes.NewBuffer(document), rawjson.Lenient...), at, depth)
}

func (c *check) readValue(dec *jsontext.Decoder, at *place, depth int) (whole bool) {
	token, err := dec.ReadToken()
	if err != nil || len(c.fields) >= maxFields || depth > maxDepth {
		return false
	}
	first := len(c.fields)
	switch token.Kind() {
	case 'n':
		return true
	case '{':
		for dec.PeekKind() == '"' {
			key, _ := dec.ReadToken() // an error stays, and stops the next read
			name := key.String()
			if strings.ContainsAny(name, "@/") || !isASCII(name) { // a map may be keyed by address or by path
				c.fields = append(c.fields, field{place: at, text: name, form: plainForm(name)})
			}
			if !c.readValue(dec, at.child(name), depth+1) {
				return false
			}
		}
		c.readEdits(at, c.fields[first:])
	case '[':
		at.listed = true
		var items [][]field
		for dec.PeekKind() != ']' {
			start := len(c.fields)
			if !c.readValue(dec, at, depth+1) {
				return false
			}
			if len(items) < maxAmounts {
				items = append(items, c.fields[start:])
			}
		}
		c.checkRepeats(at, items)
		c.joinCommand(at, first)
	default:
		return c.readScalar(token.String(), at, depth)
	}
	_, err = dec.ReadToken()
	return err == nil
}

func (c *check) readScalar(text string, at *place, depth int) (whole bool) {
	trimmed := strings.TrimSpace(text)
	isDocument := strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[")
	if isDocument && !slices.ContainsFunc(at.words, reading.NamesEditText) && jsontext.Value(trimmed).IsValid() {
		return c.readDocument([]byte(trimmed), at, depth+maxDepth/8)
	}
	if trimmed != "" && trimmed != masking.Masked { // two masks look alike whatever they hide
		c.fields = append(c.fields, field{place: at, text: trimmed, form: c.formOf(at, trimmed)})
	}
	return true
}

func plainForm(text string) form {
	if len(text) <= maxSingle && !strings.ContainsFunc(text, unicode.IsSpace) && (isASCII(text) || !strings.ContainsAny(text, "。、，")) {
		return single
	}
	return prose
}

// codeNames hold code or settings, whatever the other arguments are.
var codeNames = vocabularyOf("script run args entrypoint steps manifest yaml config values code")

func (c *check) formOf(at *place, text string) form {
	if plainForm(text) == single {
		return single
	}
	switch kind := c.tool.Kind(at.path, text); {
	case kind == reading.AsSQL:
		return statements
	case kind == reading.AsShell, isScript(text):
		return command
	case at.named(codeNames):
		return code
	}
	return prose
}

func isScript(text string) bool {
	return strings.HasPrefix(text, "#!") && strings.HasSuffix(strings.TrimSpace(firstLine(text)), "sh")
}

var argumentListNames = vocabularyOf("command cmd argv")

// joinCommand adds the command line that a list of words makes.
func (c *check) joinCommand(at *place, first int) {
	items := c.fields[first:]
	if !at.named(argumentListNames) || len(items) < 2 || items[0].form != single {
		return
	}
	var line strings.Builder
	for _, item := range items {
		line.WriteString("'" + strings.ReplaceAll(item.text, "'", `'\''`) + "' ")
	}
	c.fields = append(c.fields[:first], field{place: at, text: line.String(), form: command})
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= 0x80 {
			return false
		}
	}
	return true
}
