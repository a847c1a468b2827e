package arguments

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/api/rawjson"
)

// Path names a value by its keys. Where a list lies on the way, the rest applies to each element.
type Path []string

// ParsePath reads a dotted path such as customer.address.city.
func ParsePath(dotted string) (Path, error) {
	path := Path(strings.Split(dotted, "."))
	for _, key := range path {
		if key == "" || key != strings.TrimSpace(key) {
			return nil, fmt.Errorf("%q is not a path: write keys joined by single dots, such as customer.email", dotted)
		}
		if strings.ContainsAny(key, "[]*,") {
			return nil, fmt.Errorf("%q is not a path: write only keys and dots, since items.note already means the note of every item", dotted)
		}
	}
	return path, nil
}

func (p Path) String() string { return strings.Join(p, ".") }

func (p Path) Equal(other Path) bool { return slices.Equal(p, other) }

// Descend follows paths through one key. It gives what is left of them, and whether one ends there.
func Descend(paths []Path, key string, same func(a, b string) bool) (rest []Path, ends bool) {
	for _, path := range paths {
		if len(path) == 0 || !same(path[0], key) {
			continue
		}
		if len(path) == 1 {
			return nil, true
		}
		rest = append(rest, path[1:])
	}
	return rest, false
}

func lookup(value any, path Path) (any, bool) {
	if len(path) == 0 {
		return value, true
	}
	switch value := Open(value).(type) {
	case map[string]any:
		if child, ok := value[path[0]]; ok {
			return lookup(child, path[1:])
		}
	case []any:
		found := make([]any, len(value))
		for i, element := range value {
			var ok bool
			if found[i], ok = lookup(element, path); !ok {
				return nil, false
			}
		}
		return found, true
	}
	return nil, false
}

// set puts value at path in raw, creating the objects on the way.
func set(raw []byte, path Path, value []byte) ([]byte, error) {
	if len(path) == 0 {
		return value, nil
	}
	c, err := rawjson.Cut(raw)
	if err != nil {
		return nil, err
	}
	switch c.Kind {
	case 'n':
		return set([]byte("{}"), path, value)
	case '[':
		for i := range c.Parts {
			if c.Parts[i].Value, err = set(c.Parts[i].Value, path, value); err != nil {
				return nil, err
			}
		}
	case '{':
		i := c.Index(path[0])
		if i < 0 {
			i = len(c.Parts)
			c.Parts = append(c.Parts, rawjson.Part{Key: AppendString(nil, path[0]), Value: []byte("null")})
		}
		if c.Parts[i].Value, err = set(c.Parts[i].Value, path[1:], value); err != nil {
			return nil, err
		}
	default:
		return nil, errors.New("a value on the way to it is not an object")
	}
	return c.Join(), nil
}
