package policy

import (
	"errors"
	"fmt"

	"countersign/internal/rules/arguments"
)

const maxManifestBytes = 1 << 20

// Manifest is what an agent says of itself, in either GPARS shape. It grants nothing.
type Manifest struct {
	ID, Version     string
	Capabilities    []Capability
	RequiredServers []string
	Digest          string
}

type Capability struct{ ID, Description string }

func (c *compiler) manifest(path text) *Manifest {
	if !path.set() {
		return nil
	}
	source, ok := c.doc.Manifests[path.Value]
	if !ok {
		c.addf(path.Line, "the manifest %s did not come with the file", path.Value)
		return nil
	}
	manifest, err := parseManifest(source)
	if err != nil {
		c.addf(path.Line, "the manifest %s is not valid: %v", path.Value, err)
	}
	return manifest
}

// parseManifest lets other fields pass: the format is not ours, and nothing in it has any effect.
func parseManifest(source []byte) (*Manifest, error) {
	source, err := decodeText(source)
	if err != nil {
		return nil, err
	}
	value, err := arguments.Decode(source)
	if err != nil {
		return nil, err
	}
	canonical, err := arguments.Canonical(source)
	if err != nil {
		return nil, err
	}
	object, _ := value.(map[string]any)
	m := &Manifest{ID: textAt(object, "id"), Version: textAt(object, "version"), Digest: arguments.Sum(canonical).String()}
	switch {
	case m.ID == "":
		return nil, errors.New(`it must be a JSON object with a text as its "id"`)
	case m.Version == "" && object["version"] != nil:
		return nil, errors.New(`its "version" must be a text`)
	case object["capabilities"] == nil && object["required_mcp_servers"] == nil:
		return nil, errors.New(`it needs a list of "capabilities" or of "required_mcp_servers"`)
	}
	capabilities, err := describedItems(object, "capabilities", "id", "description")
	if err != nil {
		return nil, err
	}
	for _, item := range capabilities {
		m.Capabilities = append(m.Capabilities, Capability{ID: textAt(item, "id"), Description: textAt(item, "description")})
	}
	servers, err := describedItems(object, "required_mcp_servers", "server_id", "version")
	if err != nil {
		return nil, err
	}
	for _, item := range servers {
		if _, ok := item["permission_scopes"].([]any); !ok {
			return nil, fmt.Errorf(`the server %q needs a list as its "permission_scopes"`, textAt(item, "server_id"))
		}
		m.RequiredServers = append(m.RequiredServers, textAt(item, "server_id"))
	}
	return m, nil
}

func textAt(object map[string]any, key string) string {
	value, _ := object[key].(string)
	return value
}

// describedItems reads a list of objects that each have a distinct id and one more text.
func describedItems(manifest map[string]any, key, id, detail string) (items []map[string]any, err error) {
	list, ok := manifest[key].([]any)
	if !ok && manifest[key] != nil {
		return nil, fmt.Errorf("its %q must be a list", key)
	}
	seen := map[string]bool{}
	for i, element := range list {
		item, _ := element.(map[string]any)
		name := textAt(item, id)
		if name == "" || textAt(item, detail) == "" {
			return nil, fmt.Errorf("item %d of its %q needs texts as its %q and %q", i+1, key, id, detail)
		}
		if seen[name] {
			return nil, fmt.Errorf("its %q lists %q twice", key, name)
		}
		seen[name] = true
		items = append(items, item)
	}
	return items, nil
}
