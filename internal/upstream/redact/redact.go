// Package redact takes known values out of what a server says, however it has escaped them.
//
// What holds none of them is returned as it is, after a few substring searches and with no copy.
package redact

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api/rawjson"
)

// Hidden stands in place of a value.
const Hidden = "[hidden]"

// Set is the values to hide. The zero Set hides nothing.
type Set struct{ forms []form }

// New takes values as they are, with no escapes.
func New(values ...string) Set {
	var forms []form
	for _, value := range values {
		if value != "" {
			forms = append(append(forms, newForm(value, Hidden)), base64Forms(value)...)
		}
	}
	// The longest go first, since one value may be part of another.
	slices.SortFunc(forms, func(a, b form) int { return cmp.Or(len(b.text)-len(a.text), cmp.Compare(a.text, b.text)) })
	return Set{slices.CompactFunc(forms, func(a, b form) bool { return a.text == b.text })}
}

// Text hides the values in any text.
func (s Set) Text(text string) string { return string(s.Bytes([]byte(text))) }

// Bytes is Text for bytes, which it does not change.
func (s Set) Bytes(text []byte) []byte {
	for _, f := range s.forms {
		if f.mayBeIn(text) {
			text = f.pattern().ReplaceAllLiteral(text, f.filler)
		}
	}
	return text
}

// Start is JSON for a document that has been cut short. It drops the end, where half a value could stand.
func (s Set) Start(document []byte) []byte {
	if len(s.forms) == 0 {
		return document
	}
	document = s.JSON(document)
	return document[:max(0, len(document)-len(s.forms[0].text)*len(`\\u0000`))]
}

func (s Set) mayBeIn(document []byte) bool {
	anchored := slices.ContainsFunc(s.forms, func(f form) bool { return f.mayBeIn(document) })
	return anchored || len(s.forms) > 0 && escapesALetter(document)
}

// escapesALetter reports whether a letter or a digit is written as an escape, which would keep an anchor from being seen.
func escapesALetter(document []byte) bool {
	var code [1]byte
	for found := true; found; {
		_, document, found = bytes.Cut(document, []byte(`\u00`))
		if n, _ := hex.Decode(code[:], document[:min(2, len(document))]); n == 1 && isPlain(rune(code[0])) {
			return true
		}
	}
	return false
}

// JSON writes anew each key, string and number that holds a value, as a string, and keeps all other bytes. So a valid
// document stays valid. What is not JSON is taken as text.
func (s Set) JSON(document []byte) []byte {
	if !s.mayBeIn(document) {
		return document
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(document), rawjson.Lenient...)
	var clean, text []byte
	copied := 0
	for {
		raw, err := nextScalar(dec)
		end := int(dec.InputOffset())
		if err != nil {
			return slices.Concat(clean, document[copied:end], s.Bytes(document[end:]))
		}
		if raw.Kind() == '"' {
			text, _ = jsontext.AppendUnquote(text[:0], raw) // it only reports half a surrogate pair, which it replaces
		} else {
			text = append(text[:0], raw...)
		}
		if hidden := s.Bytes(text); !bytes.Equal(hidden, text) {
			clean, _ = jsontext.AppendQuote(append(clean, document[copied:end-len(raw)]...), hidden) // likewise
			copied = end
		}
	}
}

// nextScalar reads on to the next key, string or number.
func nextScalar(dec *jsontext.Decoder) (jsontext.Value, error) {
	for {
		if kind := dec.PeekKind(); kind == '"' || kind == '0' {
			return dec.ReadValue()
		}
		if _, err := dec.ReadToken(); err != nil {
			return nil, err
		}
	}
}
