package inputschema

import (
	"cmp"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"countersign/internal/rules/arguments"
)

// Describe reports whether the schema names the property at path, through lists, and gives its description. There is none
// if the branches of the schema describe it in different ways.
func (s *Schema) Describe(path arguments.Path) (description string, named bool) {
	level := []*jsonschema.Schema{s.root}
	for _, key := range path {
		var next []*jsonschema.Schema
		for _, schema := range s.outlines.throughLists(level) {
			if property := schema.Properties[key]; property != nil {
				next = append(next, property)
			}
		}
		level = next
	}
	for _, schema := range s.outlines.throughLists(level) {
		if description != "" && schema.Description != "" && schema.Description != description {
			return "", true
		}
		description = cmp.Or(description, schema.Description)
	}
	return description, len(level) > 0
}
