// Package rawjson edits one level of a JSON object and keeps every other byte, so that a message can be passed on with
// its big numbers, escapes and unknown fields as they came.
//
// It admits all that JSON's grammar does: JavaScript peers send half a surrogate pair when they shorten a string.
package rawjson

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Object is an object's members, in order. Its methods never change it.
type Object []Member

type Member struct {
	Name  string
	Value jsontext.Value
}

// Reader walks a document in one pass. The values that it returns are slices of the document.
type Reader struct {
	*jsontext.Decoder
	document []byte
	buffer   bytes.Buffer
}

var readers = sync.Pool{New: func() any { return &Reader{Decoder: new(jsontext.Decoder)} }}

// Read lends a reader of the document to use.
func Read(document []byte, use func(*Reader) error) error {
	r := readers.Get().(*Reader)
	r.reset(document)
	defer func() {
		r.reset(nil) // or the pool would keep the document alive
		readers.Put(r)
	}()
	return use(r)
}

func (r *Reader) reset(document []byte) {
	r.document, r.buffer = document, *bytes.NewBuffer(document)
	r.Reset(&r.buffer, Lenient...)
}

func (r *Reader) Value() (jsontext.Value, error) { return ReadSpan(r.Decoder, r.document) }

// Members reads the object that comes next, calling read to consume each member's value.
func (r *Reader) Members(read func(name string) error) error {
	if _, err := r.ReadToken(); err != nil {
		return err
	}
	for {
		token, err := r.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		if err := read(token.String()); err != nil {
			return err
		}
	}
}

// Split cuts up an object. Anything else has no members.
func Split(raw []byte) (o Object) {
	if jsontext.Value(raw).Kind() != '{' {
		return nil
	}
	err := Read(raw, func(r *Reader) error {
		return r.Members(func(name string) error {
			value, err := r.Value()
			o = append(o, Member{name, value})
			return err
		})
	})
	if err != nil {
		return nil
	}
	return o
}

// Elements cuts up a list. Anything else has no elements.
func Elements(raw []byte) (elements []jsontext.Value) {
	if err := json.Unmarshal(raw, &elements); err != nil {
		return nil
	}
	return elements
}

// Objects cuts up a list and each object in it.
func Objects(raw []byte) (objects []Object) {
	for _, element := range Elements(raw) {
		objects = append(objects, Split(element))
	}
	return objects
}

// Texts makes an object of strings from names and values in turn.
func Texts(pairs ...string) Object {
	o := make(Object, len(pairs)/2)
	for i := range o {
		o[i] = Member{pairs[2*i], Quote(pairs[2*i+1])}
	}
	return o
}

// Get returns a member's value, or nil. Of two with one name it takes the last, as most readers do.
func (o Object) Get(name string) jsontext.Value {
	for _, member := range slices.Backward(o) {
		if member.Name == name {
			return member.Value
		}
	}
	return nil
}

// Object cuts up a member's value.
func (o Object) Object(name string) Object { return Split(o.Get(name)) }

// Text returns a member's string, or "" if it is anything else.
func (o Object) Text(name string) string { return Unquote(o.Get(name)) }

// Has reports whether a member is there and is neither null nor false.
func (o Object) Has(name string) bool {
	value := o.Get(name)
	return value != nil && value.Kind() != 'n' && value.Kind() != 'f'
}

// With sets a member, in the place of the first of its name if there is one.
func (o Object) With(name string, value []byte) Object {
	at := slices.IndexFunc(o, func(member Member) bool { return member.Name == name })
	if at < 0 {
		return append(slices.Clip(o), Member{name, value})
	}
	return slices.Insert(o.Without(name), at, Member{name, value})
}

func (o Object) WithText(name, text string) Object { return o.With(name, Quote(text)) }

func (o Object) Without(names ...string) Object {
	return o.Where(func(name string) bool { return !slices.Contains(names, name) })
}

func (o Object) Where(keep func(name string) bool) Object {
	return slices.DeleteFunc(slices.Clone(o), func(member Member) bool { return !keep(member.Name) })
}

// Bytes joins the members again.
func (o Object) Bytes() []byte { return o.Append(nil) }

// Append adds the joined object to b.
func (o Object) Append(b []byte) []byte {
	size := len("{}}\n")
	for _, member := range o {
		size += len(member.Name) + len(member.Value) + len(`"":,`)
	}
	b = append(slices.Grow(b, size), '{')
	for i, member := range o {
		if i > 0 {
			b = append(b, ',')
		}
		b, _ = jsontext.AppendQuote(b, member.Name) // invalid UTF-8, its only error, has been replaced
		b = append(append(b, ':'), member.Value...)
	}
	return append(b, '}')
}

func List(elements ...jsontext.Value) []byte { return ListOf(elements, slices.Clip) }

// ListOf makes a list of items, each as encode writes it.
func ListOf[T any, Raw ~[]byte](items []T, encode func(T) Raw) []byte {
	b := []byte{'['}
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, encode(item)...)
	}
	return append(b, ']')
}

func Strings(texts []string) []byte { return ListOf(texts, Quote) }

// Quote makes a JSON string. Invalid UTF-8 is replaced.
func Quote(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text)
	return quoted
}

// Unquote reads a JSON string, and gives "" for anything else.
func Unquote(value jsontext.Value) string {
	if value.Kind() != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, value)
	return string(text)
}

// OneLine replaces line breaks, which in valid JSON can only be white space.
func OneLine(raw []byte) []byte {
	if !bytes.ContainsAny(raw, "\r\n") {
		return raw
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(raw, []byte("\r"), []byte(" ")), []byte("\n"), []byte(" "))
}
