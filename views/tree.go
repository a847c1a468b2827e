package views

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Past these bounds a tree would be unreadable, so the JSON is shown as text. Nothing is left out either way.
const (
	maxTreeDepth = 10
	maxTreeNodes = 5000
)

// lenientJSON accepts repeated keys and invalid UTF-8, since a tool may answer with them.
var lenientJSON = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

var errTreeTooLarge = errors.New("too many values for a tree")

// node is a JSON value as it was written: keys keep their order and their repeats, and numbers their digits.
type node struct {
	key      string
	text     string
	isString bool
	children []node
}

func (n node) multiline() bool { return n.isString && strings.Contains(n.text, "\n") }

// wide reports whether the value goes beneath its key, and not beside it.
func (n node) wide() bool { return n.children != nil || n.multiline() }

// child finds the value under a key, unless the key is missing or repeated.
func (n node) child(key string) (found node, ok bool) {
	matches := 0
	for _, child := range n.children {
		if child.key == key {
			found, matches = child, matches+1
		}
	}
	return found, matches == 1
}

func parseTree(raw []byte) node {
	p := treeParser{dec: jsontext.NewDecoder(bytes.NewReader(raw), lenientJSON...)}
	root, err := p.value(maxTreeDepth)
	if _, end := p.dec.ReadToken(); err != nil || !errors.Is(end, io.EOF) {
		return node{text: string(raw)}
	}
	return root
}

type treeParser struct {
	dec   *jsontext.Decoder
	nodes int
}

func (p *treeParser) value(depth int) (node, error) {
	p.nodes++
	if p.nodes > maxTreeNodes {
		return node{}, errTreeTooLarge
	}
	kind := p.dec.PeekKind()
	if (kind == '{' || kind == '[') && depth > 0 {
		return p.container(kind, depth)
	}
	raw, err := p.dec.ReadValue()
	if kind == '"' && err == nil {
		return node{text: unquote(raw), isString: true}, nil
	}
	return node{text: string(raw)}, err
}

func (p *treeParser) container(kind jsontext.Kind, depth int) (n node, err error) {
	n.text = "[]"
	closing := jsontext.Kind(']')
	if kind == '{' {
		n.text, closing = "{}", '}'
	}
	_, err = p.dec.ReadToken()
	for err == nil && p.dec.PeekKind() != closing {
		key := node{text: "[" + strconv.Itoa(len(n.children)) + "]"}
		if kind == '{' {
			if key, err = p.value(depth); err != nil {
				return n, err
			}
		}
		var child node
		child, err = p.value(depth - 1)
		child.key = key.text
		n.children = append(n.children, child)
	}
	if err == nil {
		_, err = p.dec.ReadToken()
	}
	return n, err
}

// unquote leaves a string that is not valid Unicode as it was written, since decoding would hide what it held.
func unquote(quoted []byte) string {
	text, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil {
		return string(quoted[1 : len(quoted)-1])
	}
	return string(text)
}
