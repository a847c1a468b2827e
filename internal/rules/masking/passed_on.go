package masking

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api/rawjson"
	"countersign/internal/rules/arguments"
)

// PassedOn lists the paths at which arguments that were made from a call hold something that its mask hides: those where a masked
// copy of them differs. A value that the call shows elsewhere is left out, or an agent could hide it by repeating it under the mask.
func (v *Veil) PassedOn(made, masked []byte) (paths []arguments.Path) {
	whole, err := arguments.Parse(made)
	if err != nil {
		return nil
	}
	copied, err := arguments.Parse(masked)
	if err != nil {
		return nil
	}
	for _, path := range MaskedPaths(masked) {
		value, found := whole.CanonicalAt(path)
		hidden, _ := copied.CanonicalAt(path)
		if found && !bytes.Equal(value, hidden) && !holdsValue(v.arguments, value) {
			paths = append(paths, path)
		}
	}
	return paths
}

// holdsValue reports whether a JSON string or number stands whole in a document.
func holdsValue(document, value []byte) bool {
	dec := jsontext.NewDecoder(bytes.NewBuffer(document), rawjson.Lenient...)
	for from := 0; ; from = int(dec.InputOffset()) {
		if _, err := dec.ReadToken(); err != nil {
			return false
		}
		if bytes.Equal(bytes.TrimLeft(document[from:dec.InputOffset()], rawjson.Space+",:"), value) {
			return true
		}
	}
}

// MaskedPaths lists the paths of a JSON object at which a string has the mask in it.
func MaskedPaths(masked []byte) (paths []arguments.Path) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(masked), rawjson.Lenient...)
	var at arguments.Path // the last key read in each open object
	for token, err := dec.ReadToken(); err == nil && len(paths) < maxPassedOn; token, err = dec.ReadToken() {
		within, count := dec.StackIndex(dec.StackDepth())
		switch kind := token.Kind(); {
		case kind == '{':
			at = append(at, "")
		case kind == '}':
			at = at[:len(at)-1]
		case kind != '"' || len(at) == 0:
		case within == '{' && count%2 == 1:
			at[len(at)-1] = token.String()
		case strings.Contains(token.String(), Masked) && !slices.ContainsFunc(paths, at.Equal):
			paths = append(paths, slices.Clone(at))
		}
	}
	return paths
}

const maxPassedOn = 100

// Bounds on what Scalars gives.
const (
	maxScalars     = 16
	maxScalarBytes = 256
)

// Scalars gives the starts of the first few strings and numbers of a JSON value, as Countersign itself would write them.
func Scalars(raw []byte) (values [][]byte) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw), rawjson.Lenient...)
	for token, err := dec.ReadToken(); err == nil && len(values) < maxScalars; token, err = dec.ReadToken() {
		if within, count := dec.StackIndex(dec.StackDepth()); within == '{' && count%2 == 1 {
			continue // a key
		}
		switch token.Kind() {
		case '"':
			quoted := arguments.AppendString(nil, token.String())
			values = append(values, quoted[:min(len(quoted), maxScalarBytes)])
		case '0':
			values = append(values, []byte(token.String()))
		}
	}
	return values
}
