package policy

import (
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
)

// JSONSchema describes the workspace file for editors. Compile checks more than it can.
func JSONSchema() []byte {
	schema := schemaOf(reflect.TypeFor[workspaceFile]())
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "Countersign workspace file"
	raw, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		panic(err) // the schema is the same on every call
	}
	return append(raw, '\n')
}

func schemaOf(t reflect.Type) *jsonschema.Schema {
	scalar := []string{"string", "number", "boolean"}
	switch t {
	case reflect.TypeFor[text]():
		return &jsonschema.Schema{Types: scalar}
	case reflect.TypeFor[count]():
		return &jsonschema.Schema{Type: "integer", Minimum: new(0.0)}
	case reflect.TypeFor[amount]():
		return &jsonschema.Schema{Types: []string{"number", "string"}, Minimum: new(0.0), Pattern: amountForm.String()}
	case reflect.TypeFor[duration]():
		return &jsonschema.Schema{Types: []string{"string", "integer"}, Maximum: new(0.0), Pattern: durationForm.String()}
	case reflect.TypeFor[size]():
		return &jsonschema.Schema{Types: []string{"string", "integer"}, Pattern: sizeForm.String()}
	case reflect.TypeFor[texts]():
		return &jsonschema.Schema{Types: []string{"array", "string", "null"}, Items: &jsonschema.Schema{Types: scalar}}
	case reflect.TypeFor[settings](), reflect.TypeFor[pairs]():
		return &jsonschema.Schema{Types: []string{"object", "null"}, AdditionalProperties: &jsonschema.Schema{Types: scalar}}
	case reflect.TypeFor[freeform]():
		return &jsonschema.Schema{Type: "object"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Slice:
		return &jsonschema.Schema{Types: []string{"array", "null"}, Items: schemaOf(t.Elem())}
	default:
		return sectionSchema(t)
	}
}

func sectionSchema(t reflect.Type) *jsonschema.Schema {
	nothing := &jsonschema.Schema{Not: &jsonschema.Schema{}}
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: nothing}
	for _, k := range keysOf(t) {
		property := schemaOf(k.Type)
		property.Description = k.Tag.Get("doc")
		for _, value := range k.enum {
			property.Enum = append(property.Enum, value)
		}
		schema.Properties[k.name] = property
		schema.PropertyOrder = append(schema.PropertyOrder, k.name)
		if k.required {
			schema.Required = append(schema.Required, k.name)
		}
	}
	return schema
}
