package reading

import "slices"

// Document reads JSON that is no call, such as a result or a target's state. Members keep their order, repeated keys included.
func Document(json []byte) Value {
	r := Call{Arguments: json}.reader()
	r.asWritten = true
	root, valid := r.root()
	if !valid {
		return Value{Shape: JSON{string(json)}}
	}
	return Value{Shape: r.read(root, place{})}
}

// ResultGist is the JSON of the part of an MCP result that a person wants: its structured content, or its one text.
func ResultGist(result []byte) (gist []byte, found bool) {
	c := newCutter(result)
	root, valid := c.root()
	if !valid {
		return nil, false
	}
	if structured, ok := c.member(root, "structuredContent"); ok {
		return []byte(structured.raw), true
	}
	content, ok := c.member(root, "content")
	if !ok || !content.isList() {
		return nil, false
	}
	items, _ := c.parts(content)
	if len(items) != 1 {
		return nil, false
	}
	text, ok := c.member(items[0], "text")
	if !ok {
		return nil, false
	}
	if embedded, valid := newCutter([]byte(text.text())).root(); valid && embedded.isContainer() {
		return []byte(embedded.raw), true
	}
	return []byte(text.raw), true
}

// member finds the value under a key, unless the key is missing or repeated.
func (c *cutter) member(object node, key string) (node, bool) {
	if !object.isObject() {
		return node{}, false
	}
	members, _ := c.parts(object)
	members = slices.DeleteFunc(members, func(member node) bool { return member.key != key })
	if len(members) != 1 {
		return node{}, false
	}
	return members[0], true
}
