package policy

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"
)

// Template is text with {{ expressions }} in it. What they give is never read as a template again.
type Template struct {
	literals    []string // one more than there are expressions
	expressions []*expression
	escape      func(string) string // for each value, if set
}

// Text fills in the template. Texts stand as they are, and all other values as JSON. A nil Template gives "".
func (t *Template) Text(in *Input) (string, error) {
	if t == nil {
		return "", nil
	}
	out := []byte(t.literals[0])
	for i, e := range t.expressions {
		value, err := e.eval(in)
		if err != nil {
			return "", err
		}
		start := len(out)
		switch value.(type) {
		case types.String, types.Timestamp, types.Duration:
			written, _ := toString(value).(types.String)
			out = append(out, written...)
		default:
			if out, err = appendValue(out, value); err != nil {
				return "", e.failed(err)
			}
		}
		if t.escape != nil {
			out = append(out[:start], t.escape(string(out[start:]))...)
		}
		out = append(out, t.literals[i+1]...)
	}
	return string(out), nil
}

// Blanked is Text with blank in place of each value that comes out differently, or not at all, for another input.
func (t *Template) Blanked(in, other *Input, blank string) string {
	var out strings.Builder
	out.WriteString(t.literals[0])
	for i := range t.expressions {
		one := &Template{literals: []string{"", ""}, expressions: t.expressions[i : i+1], escape: t.escape}
		value, _ := one.Text(in)
		if without, err := one.Text(other); err != nil || without != value {
			value = blank
		}
		out.WriteString(value + t.literals[i+1])
	}
	return out.String()
}

// appendJSON writes a JSON string, but a template that is one whole {{ }} keeps its value's type.
func (t *Template) appendJSON(out []byte, in *Input) ([]byte, error) {
	if len(t.expressions) != 1 || t.literals[0] != "" || t.literals[1] != "" {
		written, err := t.Text(in)
		if err != nil {
			return nil, err
		}
		return jsontext.AppendQuote(out, written)
	}
	value, err := t.expressions[0].eval(in)
	if err != nil {
		return nil, err
	}
	if out, err = appendValue(out, value); err != nil {
		return nil, t.expressions[0].failed(err)
	}
	return out, nil
}

func (t *Template) needsResult() bool {
	return t != nil && slices.ContainsFunc(t.expressions, (*expression).needsResult)
}

func (c *compiler) template(written text, sees visibility) *Template {
	if !written.set() {
		return nil
	}
	t := &Template{}
	for rest := written.Value; ; {
		literal, after, found := strings.Cut(rest, "{{")
		t.literals = append(t.literals, literal)
		if lone := lonePlaceholder.FindString(literal); lone != "" {
			c.addf(written.Line, "%s needs two braces on each side", lone)
		}
		if !found {
			return t
		}
		end := closingBraces(after)
		if end < 0 {
			c.addf(written.Line, "a {{ is never closed by }}")
			return t
		}
		t.expressions = append(t.expressions, c.expression(text{strings.TrimSpace(after[:end]), written.Line}, sees))
		rest = after[end+len("}}"):]
	}
}

var lonePlaceholder = regexp.MustCompile(`\{ *(?:args|result|agent|member|operation)\.[\w.]+ *\}`)

// closingBraces finds the }} that ends an expression, past its own strings and objects.
func closingBraces(source string) int {
	for depth, at := 0, 0; ; {
		found := token.FindStringIndex(source[at:])
		if found == nil {
			return -1
		}
		start := at + found[0]
		switch {
		case depth == 0 && strings.HasPrefix(source[start:], "}}"):
			return start
		case source[start] == '{':
			depth++
		case source[start] == '}':
			depth--
		}
		at += found[1]
	}
}

// appendValue writes a value as JSON, with exact numbers and sorted keys.
func appendValue(out []byte, value ref.Val) (_ []byte, err error) {
	switch value := value.(type) {
	case types.Null:
		return append(out, "null"...), nil
	case types.Bool, types.Int, types.Uint, exactNumber:
		written, _ := toString(value).(types.String)
		return append(out, written...), nil
	case types.String, types.Timestamp, types.Duration:
		written, _ := toString(value).(types.String)
		return jsontext.AppendQuote(out, string(written))
	case traits.Lister:
		out = append(out, '[')
		for items := value.Iterator(); err == nil && items.HasNext() == types.True; {
			out, err = appendValue(separate(out, '['), items.Next())
		}
		return append(out, ']'), err
	case traits.Mapper:
		return appendObject(out, value)
	}
	return nil, fmt.Errorf("%s cannot be written as JSON", kindOf(value))
}

func appendObject(out []byte, object traits.Mapper) (_ []byte, err error) {
	var keys []types.String
	for all := object.Iterator(); all.HasNext() == types.True; {
		key, ok := all.Next().(types.String)
		if !ok {
			return nil, errors.New("an object's keys must be texts")
		}
		keys = append(keys, key)
	}
	slices.Sort(keys)
	out = append(out, '{')
	for _, key := range keys {
		if out, err = appendValue(separate(out, '{'), key); err != nil {
			return nil, err
		}
		if out, err = appendValue(append(out, ':'), object.Get(key)); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

// separate adds a comma unless the list or object has only just been opened.
func separate(out []byte, opening byte) []byte {
	if out[len(out)-1] == opening {
		return out
	}
	return append(out, ',')
}

// linkStart fixes a link's host in the file, so that no argument can send a grantor to another site.
var linkStart = regexp.MustCompile(`^https?://[^/?#@\\\s]+[/?#]`)

// link compiles a template for an address. What its expressions give is escaped, and so stays one value.
func (c *compiler) link(written text) *Template {
	t := c.template(written, beforeResult)
	if t == nil {
		return nil
	}
	if start := t.literals[0]; !linkStart.MatchString(start) && (len(t.expressions) > 0 || !linkStart.MatchString(start+"/")) {
		c.addf(written.Line, "a link starts with http:// or https://, its host and a /, before any {{ }}")
	}
	t.escape = func(value string) string {
		if strings.Trim(value, ".") == "" { // a browser would read it as a step in the path
			return strings.Repeat("_", len(value))
		}
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	}
	return t
}
