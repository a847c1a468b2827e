package policy

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// decoder fills the file's types from YAML nodes. A library's decoder would
// name Go types, drop the lines, and read a key with no value as left out.
type decoder struct {
	*report
	keys map[reflect.Type][]key
}

// decodeFile gives nil where nothing can be read, and otherwise as much as can.
func decodeFile(source []byte, r *report) *workspaceFile {
	root := parseYAML(source, r)
	if root == nil {
		return nil
	}
	var file workspaceFile
	d := decoder{report: r, keys: map[reflect.Type][]key{}}
	d.section(root, reflect.ValueOf(&file).Elem(), "the file")
	d.foldWorkspace(&file.Workspace)
	return &file
}

// foldWorkspace keeps a slip in the name from making a second workspace, and leaving the first one's policy in force.
func (d *decoder) foldWorkspace(name *text) {
	name.Value = strings.ToLower(name.Value)
	if strings.HasSuffix(name.Value, ".") {
		d.addf(name.Line, "the workspace name %q ends in a period; remove it", name.Value)
	}
}

func (d *decoder) section(n *yaml.Node, into reflect.Value, name string) bool {
	if !d.isMapping(n, name) {
		return false
	}
	into.FieldByName("Line").SetInt(int64(n.Line))
	if d.keys[into.Type()] == nil {
		d.keys[into.Type()] = keysOf(into.Type())
	}
	keys := d.keys[into.Type()]
	given := make([]bool, len(keys))
	for pair := range slices.Chunk(n.Content, 2) {
		i := slices.IndexFunc(keys, func(k key) bool { return k.name == pair[0].Value })
		if i < 0 {
			d.unknownKey(pair[0], keys, name)
			continue
		}
		given[i] = true
		d.value(pair[1], into.FieldByIndex(keys[i].Index), keys[i])
	}
	for i, k := range keys {
		if k.required && !given[i] {
			d.addf(n.Line, "%s needs the key %q", name, k.name)
		}
	}
	return true
}

func (d *decoder) unknownKey(n *yaml.Node, keys []key, within string) {
	var names []string
	for _, k := range keys {
		names = append(names, k.name)
	}
	d.addf(n.Line, "unknown key %q in %s%s", n.Value, within, suggestOrList(n.Value, names))
}

func (d *decoder) isMapping(n *yaml.Node, name string) bool {
	if n.Kind != yaml.MappingNode {
		d.addf(n.Line, "%s must be keys with values, each written as `key: value`", name)
	}
	return n.Kind == yaml.MappingNode
}

func (d *decoder) value(n *yaml.Node, into reflect.Value, k key) {
	switch target := into.Addr().Interface().(type) {
	case *text:
		*target = d.text(n, k)
	case *count:
		*target = parseField(d, n, k, parseCount)
	case *duration:
		*target = parseField(d, n, k, ParseDuration)
	case *size:
		*target = parseField(d, n, k, parseSize)
	case *amount:
		*target = parseField(d, n, k, parseAmount)
	case *texts:
		*target = d.texts(n, k)
	case *settings:
		*target = d.settings(n, k)
	case *pairs:
		*target = d.pairs(n, k)
	case *freeform:
		if d.isMapping(n, k.name) {
			*target = freeform{n, n.Line}
		}
	default:
		d.sections(n, into, k)
	}
}

// sections fills a pointer to one section, or a list of them. Empty items are skipped.
func (d *decoder) sections(n *yaml.Node, into reflect.Value, k key) {
	if into.Kind() == reflect.Pointer {
		if item := reflect.New(into.Type().Elem()); d.section(n, item.Elem(), k.name) {
			into.Set(item)
		}
		return
	}
	if n.Kind != yaml.SequenceNode {
		if !isEmpty(n) {
			d.addf(n.Line, `%s must be a list; start each item with "- "`, k.name)
		}
		return
	}
	for _, node := range n.Content {
		if item := reflect.New(into.Type().Elem()).Elem(); !isEmpty(node) && d.section(node, item, "an item of "+k.name) {
			into.Set(reflect.Append(into, item))
		}
	}
}

var reference = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

func (r *report) refuseReference(n *yaml.Node) {
	if found := reference.FindString(n.Value); found != "" {
		r.addf(n.Line, "%s is read from the environment only in a server's url, headers and env, and a notice channel's url and secret",
			found)
	}
}

func (d *decoder) isScalar(n *yaml.Node, name string) bool {
	if n.Kind != yaml.ScalarNode {
		d.addf(n.Line, "%s must be a single value; put it in quotes if it starts with { or [%s", name, colonHint(n))
	}
	return n.Kind == yaml.ScalarNode
}

// colonHint is for a scope such as `billing: read`, which YAML reads as a key and its value.
func colonHint(n *yaml.Node) string {
	if n.Kind != yaml.MappingNode || len(n.Content) != 2 || n.Content[0].Value == "" || n.Content[1].Value == "" {
		return ""
	}
	return `, or remove the space after "` + n.Content[0].Value + `:"`
}

func (d *decoder) text(n *yaml.Node, k key) text {
	if !d.isScalar(n, k.name) {
		return text{}
	}
	value := strings.TrimSpace(n.Value)
	if isEmpty(n) || value == "" {
		d.addf(n.Line, "%s has no value", k.name)
		return text{}
	}
	if k.Tag.Get("env") == "" {
		d.refuseReference(n)
	}
	if len(k.enum) > 0 {
		value = strings.ToLower(value)
		if !slices.Contains(k.enum, value) {
			d.addf(n.Line, "%s cannot be %q%s", k.name, n.Value, suggestOrList(value, k.enum))
			return text{}
		}
	}
	return text{value, n.Line}
}

func parseField[T any](d *decoder, n *yaml.Node, k key, parse func(string) (T, error)) field[T] {
	written := d.text(n, k)
	if !written.set() {
		return field[T]{}
	}
	value, err := parse(written.Value)
	if err != nil {
		d.addf(n.Line, "%s cannot be %q: %v", k.name, written.Value, err)
		return field[T]{}
	}
	return field[T]{value, n.Line}
}

// texts skips empty items and trims the rest, but keeps a command's words as they are.
func (d *decoder) texts(n *yaml.Node, k key) texts {
	items, list := n.Content, texts{Line: n.Line}
	if n.Kind != yaml.SequenceNode {
		items = []*yaml.Node{n}
	}
	for _, item := range items {
		if !d.isScalar(item, "an item of "+k.name) {
			return texts{}
		}
		d.refuseReference(item)
		value := strings.TrimSpace(item.Value)
		switch verbatim := k.name == "command"; {
		case verbatim && (item.Value != "" || !isEmpty(item)):
			list.Value = append(list.Value, text{item.Value, item.Line})
		case value != "" && !isEmpty(item):
			list.Value = append(list.Value, text{value, item.Line})
		}
	}
	if k.required && len(list.Value) == 0 {
		d.addf(n.Line, "%s has no value", k.name)
	}
	return list
}

func (d *decoder) settings(n *yaml.Node, k key) settings {
	if isEmpty(n) || !d.isMapping(n, k.name) {
		return settings{}
	}
	values := map[string]text{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, value := pair[0].Value, pair[1]
		if isEmpty(value) {
			d.addf(value.Line, `%s has no value; write "" for an empty one`, name)
		} else if d.isScalar(value, name) {
			values[name] = text{value.Value, value.Line}
		}
	}
	return settings{values, n.Line}
}

func (d *decoder) pairs(n *yaml.Node, k key) pairs {
	if isEmpty(n) || !d.isMapping(n, k.name) {
		return pairs{}
	}
	read := pairs{Line: n.Line}
	for both := range slices.Chunk(n.Content, 2) {
		name := text{strings.TrimSpace(both[0].Value), both[0].Line}
		if value := d.text(both[1], key{name: fmt.Sprintf("the %s of %q", k.name, name.Value)}); value.set() {
			read.Value = append(read.Value, pair{name, value})
		}
	}
	return read
}
