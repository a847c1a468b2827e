package reading

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api/rawjson"
)

// node is a JSON value as it was written, so a number keeps its digits and an object its order and its repeated keys.
type node struct {
	key string
	raw string
	at  int // where it starts in the document
}

func (n node) isString() bool    { return n.raw[0] == '"' }
func (n node) isList() bool      { return n.raw[0] == '[' }
func (n node) isObject() bool    { return n.raw[0] == '{' }
func (n node) isContainer() bool { return n.isList() || n.isObject() }

// text is a string's content, or any other value as it was written.
func (n node) text() string {
	if n.isString() {
		return unquote(n.raw)
	}
	return n.raw
}

func (n node) plain() Shape {
	if n.isString() {
		return Line{n.text()}
	}
	return Literal{n.raw}
}

// unquote leaves a string that is not valid Unicode as it was written, since decoding would hide what it held.
func unquote(quoted string) string {
	inside := quoted[1 : len(quoted)-1]
	if !strings.Contains(inside, `\`) || !utf8.ValidString(inside) {
		return inside
	}
	text, err := jsontext.AppendUnquote(make([]byte, 0, len(inside)), quoted)
	if err != nil {
		return inside
	}
	return string(text)
}

// cutter takes a document apart one level at a time. Its nodes share one copy of the document.
type cutter struct {
	document []byte
	copied   string
	nodes    int // how many more it will cut out
	buffer   bytes.Buffer
	decoder  jsontext.Decoder
}

func newCutter(document []byte) *cutter {
	return &cutter{document: document, copied: string(document), nodes: maxNodes}
}

func (c *cutter) root() (root node, valid bool) {
	at := len(c.copied) - len(strings.TrimLeft(c.copied, rawjson.Space))
	return node{raw: strings.Trim(c.copied, rawjson.Space), at: at}, jsontext.Value(c.document).IsValid(rawjson.Lenient...)
}

func (c *cutter) open(n node) {
	c.buffer = *bytes.NewBuffer(c.document[n.at : n.at+len(n.raw)])
	c.decoder.Reset(&c.buffer, rawjson.Lenient...)
}

// next reads a value of the node that is open.
func (c *cutter) next(in node) node {
	value, _ := c.decoder.ReadValue() // root has found the document valid
	end := in.at + int(c.decoder.InputOffset())
	return node{raw: c.copied[end-len(value) : end], at: end - len(value)}
}

// parts gives the members of an object or a list, unless there are too many.
func (c *cutter) parts(n node) ([]node, bool) { return c.appendParts(nil, n) }

func (c *cutter) appendParts(parts []node, n node) ([]node, bool) {
	c.open(n)
	_, _ = c.decoder.ReadToken()
	for kind := c.decoder.PeekKind(); kind != '}' && kind != ']'; kind = c.decoder.PeekKind() {
		if c.nodes == 0 {
			return nil, false
		}
		c.nodes--
		var key string
		if n.isObject() {
			key = c.next(n).text()
		}
		part := c.next(n)
		part.key = key
		if len(parts) == cap(parts) {
			parts = slices.Grow(parts, max(len(parts), 4)) // append would grow a long list by a quarter, and copy it far more often
		}
		parts = append(parts, part)
	}
	return parts, true
}
