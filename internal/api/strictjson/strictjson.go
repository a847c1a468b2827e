// Package strictjson reads JSON from outside into a known shape. It refuses repeated and unknown keys, and its errors
// name the place and the cause, but no Go type and no value.
package strictjson

import (
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"countersign/internal/api/spell"
)

// ErrMalformed marks input that is not JSON at all.
var ErrMalformed = errors.New("malformed JSON")

// Decode reads data into a pointer to a struct.
func Decode[T any](data []byte, into T) error {
	return Explain(json.Unmarshal(data, into, json.RejectUnknownMembers(true)))
}

// Explain rewords an error of the JSON library for whoever wrote the input.
func Explain(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		switch {
		case errors.Is(err, jsontext.ErrDuplicateName):
			return fmt.Errorf("duplicate key %.200q at %s", syntax.JSONPointer.LastToken(), place(syntax.JSONPointer))
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("%w: it ends too early, at byte %d", ErrMalformed, syntax.ByteOffset)
		}
		return fmt.Errorf("%w at byte %d: %w", ErrMalformed, syntax.ByteOffset, syntax.Err)
	}
	meaning, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown key %.200q at %s", meaning.JSONPointer.LastToken(), place(meaning.JSONPointer))
	case meaning.GoType == nil || meaning.Err != nil && reflect.PointerTo(meaning.GoType).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return fmt.Errorf("%s: %w", place(meaning.JSONPointer), meaning.Err)
	}
	return fmt.Errorf("%s must be %s", place(meaning.JSONPointer), expected(meaning.GoType))
}

func place(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "the document"
	}
	return spell.Out(fmt.Sprintf("%.200s", pointer))
}

func expected(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float64:
		return "a number"
	}
	return "a whole number"
}

// ReadText reads a document of at most limit bytes as UTF-8, or as its byte order mark says.
func ReadText(r io.Reader, limit int64) ([]byte, error) {
	bounded := &io.LimitedReader{R: r, N: limit + 1}
	text, err := io.ReadAll(transform.NewReader(bounded, unicode.BOMOverride(transform.Nop)))
	if bounded.N == 0 {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	return text, err
}
