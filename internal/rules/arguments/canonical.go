package arguments

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Digest is a SHA-256 hash.
type Digest [32]byte

// Sum hashes parts, each after its length, so that moving a boundary changes the digest.
func Sum(parts ...[]byte) Digest {
	hash := sha256.New()
	var length [8]byte
	for _, part := range parts {
		binary.BigEndian.PutUint64(length[:], uint64(len(part)))
		hash.Write(length[:])
		hash.Write(part)
	}
	return Digest(hash.Sum(nil))
}

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// Canonical rewrites any JSON value so that equal values, and only those, have equal bytes.
// RFC 8785 cannot serve here, because it rounds numbers to doubles.
func Canonical(raw []byte) ([]byte, error) {
	value, err := DecodeFolded(raw)
	if err != nil {
		return nil, err
	}
	return AppendCanonical(make([]byte, 0, len(raw)), value, nil), nil
}

func AppendCanonical(out []byte, value any, omit []Path) []byte {
	switch value := Unfold(value).(type) {
	case map[string]any:
		return appendObject(out, value, omit)
	case []any:
		out = append(out, '[')
		for i, element := range value {
			if i > 0 {
				out = append(out, ',')
			}
			out = AppendCanonical(out, element, omit)
		}
		return append(out, ']')
	case string:
		return AppendString(out, value)
	case json.Number:
		return AppendNumber(out, string(value))
	case bool:
		return strconv.AppendBool(out, value)
	default:
		return append(out, "null"...)
	}
}

func appendObject(out []byte, object map[string]any, omit []Path) []byte {
	keys := make([]string, 0, 16)
	for key := range object {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	out = append(out, '{')
	first := len(out)
	for _, key := range keys {
		rest, omitted := Descend(omit, key, func(a, b string) bool { return a == b })
		if omitted {
			continue
		}
		start := len(out)
		if start > first {
			out = append(out, ',')
		}
		out = append(AppendString(out, key), ':')
		valueStart := len(out)
		out = AppendCanonical(out, object[key], rest)
		// A parent that only carried omitted values makes no difference either.
		if len(rest) > 0 && string(out[valueStart:]) == "{}" {
			out = out[:start]
		}
	}
	return append(out, '}')
}

func AppendString(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // its only error reports invalid UTF-8, which it has replaced
	return out
}

// AppendNumber writes the significant digits, with an exponent only past a run of zeros.
func AppendNumber(out []byte, number string) []byte {
	const zeros = "00000000000000000000"
	number, negative := strings.CutPrefix(number, "-")
	exponent := 0
	if at := strings.IndexAny(number, "eE"); at >= 0 {
		exponent, _ = strconv.Atoi(number[at+1:]) // CheckNumber has read it
		number = number[:at]
	}
	whole, fraction, _ := strings.Cut(number, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return append(out, '0')
	}
	if negative {
		out = append(out, '-')
	}
	exponent += len(padded) - len(digits) - len(fraction)
	switch point := len(digits) + exponent; {
	case exponent >= 0 && exponent <= len(zeros):
		return append(append(out, digits...), zeros[:exponent]...)
	case exponent < 0 && point > 0:
		return append(append(append(out, digits[:point]...), '.'), digits[point:]...)
	case exponent < 0 && -point <= len(zeros):
		return append(append(append(out, "0."...), zeros[:-point]...), digits...)
	default:
		return strconv.AppendInt(append(append(out, digits...), 'e'), int64(exponent), 10)
	}
}
