// Package arguments holds a call's arguments exactly as the agent wrote them.
//
// An approval covers exact values, so nothing here passes through a float:
// numbers stay text, the stored bytes are the agent's own, and JSON that two
// readers could understand differently is refused.
package arguments

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"countersign/internal/api/rawjson"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/shopspring/decimal"
)

// Arguments is an immutable JSON object. Callers must not change what its methods return.
type Arguments struct {
	raw   []byte
	value map[string]any
}

// Parse reads a call's arguments. Empty input and null are the empty object.
func Parse(raw []byte) (*Arguments, error) {
	if len(raw) > MaxBytes {
		return nil, fmt.Errorf("the arguments are larger than the limit of %d MiB", MaxBytes>>20)
	}
	if trimmed := bytes.Trim(raw, rawjson.Space); len(trimmed) == 0 || string(trimmed) == "null" {
		raw = []byte("{}")
	}
	value, err := DecodeFolded(raw)
	if err != nil {
		return nil, fmt.Errorf("the arguments cannot be read: %w", err)
	}
	object, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("the arguments must be a JSON object")
	}
	compact, err := jsontext.AppendFormat(make([]byte, 0, len(raw)), raw,
		jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return nil, fmt.Errorf("the arguments cannot be read: %w", err)
	}
	return &Arguments{raw: compact, value: object}, nil
}

// Bytes is what is stored, shown and sent: the agent's JSON less insignificant whitespace.
func (a *Arguments) Bytes() []byte { return slices.Clip(a.raw) }

// Value is the parsed object, as a folded tree: see Unfold. Its numbers are json.Number.
func (a *Arguments) Value() map[string]any { return a.value }

// Canonical gives equal bytes for equal values, leaving out the given paths.
func (a *Arguments) Canonical(omit ...Path) []byte {
	return AppendCanonical(make([]byte, 0, len(a.raw)), a.value, omit)
}

// With returns a copy that has a string at path, whatever the agent put there.
func (a *Arguments) With(path Path, value string) (*Arguments, error) {
	quoted, err := jsontext.AppendQuote(nil, value)
	if err != nil {
		return nil, fmt.Errorf("cannot set %s: %w", path, err)
	}
	raw, err := set(a.raw, path, quoted)
	if err != nil {
		return nil, fmt.Errorf("cannot set %s: %w", path, err)
	}
	return Parse(raw)
}

// Lookup finds the value at path. Through a list it gives the list of each
// element's value, and finds nothing unless every element has one. What lies within the value may be folded.
func (a *Arguments) Lookup(path Path) (any, bool) {
	value, ok := lookup(a.value, path)
	return Open(value), ok
}

func (a *Arguments) CanonicalAt(path Path) ([]byte, bool) {
	value, ok := a.Lookup(path)
	if !ok {
		return nil, false
	}
	return AppendCanonical(nil, value, nil), true
}

// NumberAt is the value at path if that is one number.
func (a *Arguments) NumberAt(path Path) (decimal.Decimal, bool) {
	value, _ := a.Lookup(path)
	number, ok := value.(json.Number)
	if !ok {
		return decimal.Zero, false
	}
	exact, err := decimal.NewFromString(string(number))
	return exact, err == nil
}
