package inputschema

import (
	"encoding/json"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/rules/arguments"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// visitSteps is the work of going through a hook into a subschema.
const visitSteps = 40

// prices is the part of a subschema's work that is known from the schema alone.
type prices struct {
	texts          int // to compare a text with those of enum and const
	others, values int // to compare anything else with their other values, and how many those are
	names          int // to look for the required and dependent keys
	bounds         int // to read the bounds on a number
}

func pricesOf(s *jsonschema.Schema) (p prices) {
	var allowed []any
	if s.Const != nil {
		allowed = append(allowed, *s.Const)
	}
	if s.Enum != nil {
		allowed = append(allowed, s.Enum.Values...)
	}
	p.texts = len(allowed)
	for _, value := range allowed {
		if text, ok := value.(string); ok {
			p.texts += len(text) / 256
		} else {
			p.others += comparingSteps(value)
			p.values++
		}
	}
	for _, bound := range []*big.Rat{s.Minimum, s.Maximum, s.ExclusiveMinimum, s.ExclusiveMaximum, s.MultipleOf} {
		if bound != nil {
			p.bounds += (bound.Num().BitLen() + bound.Denom().BitLen()) / 2
			p.bounds++
		}
	}
	names := slices.Clone(s.Required)
	for _, d := range dependentsOf(s) {
		names = append(append(names, d.key), d.required...)
	}
	p.names = holdingSteps(len(names)) + textSteps(strings.Join(names, ""))
	return p
}

// price is the work that the library does on a value for a subschema's own keywords, between hooks.
func (v *validation) price(s *hooked, value any) int {
	p := &s.outline.prices
	steps := p.texts
	if _, text := value.(string); !text && p.values > 0 {
		steps += p.others + p.values*comparingSteps(value)
	}
	switch value := value.(type) {
	case json.Number:
		if s.outline.wantsInteger {
			steps += numberSteps(value)
		}
		if p.bounds > 0 {
			steps += p.bounds + numberSteps(value)
		}
	case map[string]any:
		steps += p.names
		for key := range value {
			steps += textSteps(key)
		}
		if tracksMembers(s) || slices.ContainsFunc(v.open[v.own:], tracksMembers) {
			steps = 3*steps + holdingSteps(len(value))
		}
	case []any:
		if s.Contains != nil {
			steps += len(value) * visitSteps
		}
		if tracksItems(s) || slices.ContainsFunc(v.open[v.own:], tracksItems) {
			steps += holdingSteps(len(value))
		}
	}
	return steps
}

func tracksMembers(s *hooked) bool { return s.UnevaluatedProperties != nil }

func tracksItems(s *hooked) bool { return s.UnevaluatedItems != nil }

// passingSteps is what the library spends on a value under any subschema, even one with no keywords.
func passingSteps(value any) int {
	switch value := value.(type) {
	case string:
		return len(value) / 8
	case map[string]any:
		return 2 * len(value)
	}
	return 0
}

// holdingSteps prices a set that the library keeps while it reads on. A large one costs more, which bounds the memory of all.
func holdingSteps(count int) int { return 8*count + 512*max(0, count-256) }

func unfoldingSteps(size int) int { return visitSteps + 4*size }

func textSteps(text string) int { return 2 + len(text)/64 }

// numberSteps prices reading a number as an exact fraction, which writes its exponent out.
func numberSteps(number json.Number) int {
	digits := len(number)
	if at := strings.IndexAny(string(number), "eE"); at >= 0 {
		exponent, _ := strconv.Atoi(string(number[at+1:])) // arguments.CheckNumber has read it
		digits += max(exponent, -exponent)
	}
	return 40 + 4*digits
}

func comparingSteps(value any) int {
	steps := 4
	if size := arguments.FoldedSize(value); size > 0 {
		return unfoldingSteps(size) + 8*size
	}
	switch value := value.(type) {
	case string:
		steps += len(value) / 8
	case json.Number:
		steps += numberSteps(value)
	case []any:
		for _, item := range value {
			steps += comparingSteps(item)
		}
	case map[string]any:
		for key, member := range value {
			steps += 16 + len(key)/8 + comparingSteps(member)
		}
	}
	return steps
}
