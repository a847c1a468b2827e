package inputschema

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"countersign/internal/rules/arguments"
)

// outline is what is worked out once about one compiled subschema.
type outline struct {
	alongside []*jsonschema.Schema // schemas that apply to the same value
	items     []*jsonschema.Schema // schemas that may apply to a list's elements
	others    []*jsonschema.Schema // schemas that may apply to undeclared properties
	declared  map[string]bool
	folded    map[string]string

	tags         []string // properties with fixed values
	anyOf, oneOf *union   // nil unless fixed values tell the branches apart
	wantsInteger bool
	prices       prices
	resource     *resource // nil unless that has dynamic anchors
}

type outlines map[*jsonschema.Schema]*outline

func outlinesFrom(root *jsonschema.Schema) outlines {
	all, known := outlines{}, resources{}
	for queue := []*jsonschema.Schema{root}; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if all[s] != nil {
			continue
		}
		o := outlineOf(s)
		all[s] = o
		var anchored []*jsonschema.Schema
		o.resource, anchored = known.of(s)
		queue = append(queue, schemasIn(o.alongside, o.items, o.others, s.Properties, s.Not, s.PropertyNames, anchored)...)
	}
	for s, o := range all {
		o.anyOf, o.oneOf = all.unionOf(s.AnyOf), all.unionOf(s.OneOf)
	}
	return all
}

func outlineOf(s *jsonschema.Schema) *outline {
	o := &outline{
		alongside: schemasIn(s.Ref, s.RecursiveRef, s.DynamicRef, s.If, s.Then, s.Else, s.AllOf, s.AnyOf, s.OneOf),
		items:     schemasIn(s.Items, s.Items2020, s.PrefixItems, s.AdditionalItems, s.UnevaluatedItems, s.Contains),
		others:    schemasIn(s.AdditionalProperties, s.UnevaluatedProperties, slices.Collect(maps.Values(s.PatternProperties))),
		declared:  map[string]bool{},
		folded:    map[string]string{},
		prices:    pricesOf(s),
	}
	for _, d := range dependentsOf(s) {
		o.alongside = append(o.alongside, schemasIn(d.schema)...)
	}
	names := slices.Sorted(maps.Keys(s.Properties))
	for _, name := range slices.Concat(names, s.Required) {
		o.declared[name] = true
		o.folded[Fold(name)] = name
	}
	o.tags = slices.DeleteFunc(names, func(name string) bool { return s.Properties[name].Const == nil && s.Properties[name].Enum == nil })
	o.wantsInteger = s.Types != nil && slices.Contains(s.Types.ToStrings(), "integer")
	return o
}

// dependent is what an object must also meet if it has a key.
type dependent struct {
	key      string
	required []string
	schema   *jsonschema.Schema
}

func dependentsOf(s *jsonschema.Schema) (dependents []dependent) {
	for key, either := range s.Dependencies {
		required, _ := either.([]string)
		schema, _ := either.(*jsonschema.Schema)
		dependents = append(dependents, dependent{key, required, schema})
	}
	for key, schema := range s.DependentSchemas {
		dependents = append(dependents, dependent{key: key, schema: schema})
	}
	for key, required := range s.DependentRequired {
		dependents = append(dependents, dependent{key: key, required: required})
	}
	return dependents
}

// schemasIn flattens the shapes in which the compiler keeps subschemas.
func schemasIn(keywords ...any) (schemas []*jsonschema.Schema) {
	for _, keyword := range keywords {
		switch keyword := keyword.(type) {
		case *jsonschema.Schema:
			schemas = append(schemas, keyword)
		case []*jsonschema.Schema:
			schemas = append(schemas, keyword...)
		case map[string]*jsonschema.Schema:
			schemas = slices.AppendSeq(schemas, maps.Values(keyword))
		case *jsonschema.DynamicRef:
			if keyword != nil {
				schemas = append(schemas, keyword.Ref)
			}
		}
	}
	return slices.DeleteFunc(schemas, func(s *jsonschema.Schema) bool { return s == nil })
}

// Declares reports whether the schema may have a value at path, in any letter case and through lists. It is false only
// where the schema lists the properties of an object on the way, describes no others, and the path names none of them.
func (s *Schema) Declares(path arguments.Path) bool {
	level := []*jsonschema.Schema{s.root}
	for _, key := range path {
		var next []*jsonschema.Schema
		folded, lists, named := Fold(key), false, false
		for _, schema := range s.outlines.throughLists(level) {
			o := s.outlines[schema]
			if schema.AdditionalProperties == true || slices.ContainsFunc(o.others, allowsSomething) {
				return true
			}
			lists = lists || len(schema.Properties) > 0
			named = named || o.folded[folded] != ""
			for name, property := range schema.Properties {
				if Fold(name) == folded {
					next = append(next, property)
				}
			}
		}
		if !named {
			return !lists
		}
		level = next
	}
	return true
}

func allowsSomething(s *jsonschema.Schema) bool { return s.Bool == nil || *s.Bool }

// throughLists gives schemas, all that apply alongside them, and all that apply to their items, each once.
func (all outlines) throughLists(schemas []*jsonschema.Schema) (reached []*jsonschema.Schema) {
	seen := map[*jsonschema.Schema]bool{}
	for queue := slices.Clone(schemas); len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; !seen[s] {
			seen[s] = true
			reached = append(reached, s)
			queue = append(append(queue, all[s].alongside...), all[s].items...)
		}
	}
	return reached
}
