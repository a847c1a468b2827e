package stack

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"
)

// Page is an answer of the console.
type Page struct {
	Status int
	Header http.Header
	URL    *url.URL // after any redirects
	Body   string
	Text   string // without markup, and with each run of white space as one space

	person *Person
	root   *html.Node
}

func newPage(person *Person, response *http.Response, body string) *Page {
	root, err := html.Parse(strings.NewReader(body))
	require.NoError(person.stack.T, err)
	return &Page{response.StatusCode, response.Header, response.Request.URL, body, textOf(root), person, root}
}

// Buttons names the page's buttons that send a form.
func (p *Page) Buttons() (names []string) {
	for _, button := range elements(p.root, "button") {
		if attribute(button, "type") != "button" {
			names = append(names, nameOf(button))
		}
	}
	return names
}

// Follow loads the first link with this text.
func (p *Page) Follow(name string) *Page {
	p.person.stack.T.Helper()
	return p.person.Get(p.resolve(attribute(p.find("a", name), "href")).String())
}

// Submit presses the first button with this name. Fields are pairs of a name and a value, which replace what the
// form holds; give a name twice for two values.
func (p *Page) Submit(button string, fields ...string) *Page {
	p.person.stack.T.Helper()
	pressed := p.find("button", button)
	form := p.formOf(pressed)
	require.NotNil(p.person.stack.T, form, "the button %q is in no form", button)
	values := p.valuesOf(form)
	if name := attribute(pressed, "name"); name != "" {
		values.Add(name, attribute(pressed, "value"))
	}
	for pair := range slices.Chunk(fields, 2) {
		values.Del(pair[0])
	}
	for pair := range slices.Chunk(fields, 2) {
		values.Add(pair[0], pair[1])
	}
	to := p.resolve(cmp.Or(attribute(pressed, "formaction"), attribute(form, "action")))
	if cmp.Or(attribute(pressed, "formmethod"), attribute(form, "method")) == "post" {
		return p.person.Post(to.String(), values)
	}
	to.RawQuery = values.Encode()
	return p.person.Get(to.String())
}

func (p *Page) resolve(reference string) *url.URL {
	to, err := p.URL.Parse(reference)
	require.NoError(p.person.stack.T, err)
	return to
}

func (p *Page) find(tag, name string) *html.Node {
	p.person.stack.T.Helper()
	all := elements(p.root, tag)
	i := slices.IndexFunc(all, func(n *html.Node) bool { return nameOf(n) == name })
	require.GreaterOrEqual(p.person.stack.T, i, 0, "%s (%d) has no <%s> %q: %s", p.URL, p.Status, tag, name, p.Text)
	return all[i]
}

func (p *Page) formOf(control *html.Node) *html.Node {
	id := attribute(control, "form")
	for _, form := range elements(p.root, "form") {
		if id != "" && attribute(form, "id") == id || id == "" && slices.Contains(slices.Collect(control.Ancestors()), form) {
			return form
		}
	}
	return nil
}

func (p *Page) valuesOf(form *html.Node) url.Values {
	values := url.Values{}
	for _, field := range elements(p.root, "input", "textarea", "select") {
		name, kind := attribute(field, "name"), attribute(field, "type")
		switch {
		case name == "" || has(field, "disabled") || p.formOf(field) != form:
		case field.Data == "textarea":
			values.Add(name, textOf(field))
		case field.Data == "select":
			options := elements(field, "option")
			chosen := options[max(0, slices.IndexFunc(options, func(n *html.Node) bool { return has(n, "selected") }))]
			if has(chosen, "value") {
				values.Add(name, attribute(chosen, "value"))
			} else {
				values.Add(name, textOf(chosen))
			}
		case kind != "checkbox" && kind != "radio" || has(field, "checked"):
			values.Add(name, attribute(field, "value"))
		}
	}
	return values
}

func elements(root *html.Node, tags ...string) (found []*html.Node) {
	for n := range root.Descendants() {
		if n.Type == html.ElementNode && slices.Contains(tags, n.Data) {
			found = append(found, n)
		}
	}
	return found
}

func has(n *html.Node, key string) bool {
	return slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == key })
}

func attribute(n *html.Node, key string) string {
	for _, a := range n.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

func nameOf(n *html.Node) string { return cmp.Or(attribute(n, "aria-label"), textOf(n)) }

var inlineTags = []string{"a", "code", "em", "mark", "span", "strong", "time"}

func textOf(root *html.Node) string {
	var text strings.Builder
	var walk func(*html.Node)
	walk = func(n *html.Node) {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
			return
		}
		if !slices.Contains(inlineTags, n.Data) {
			text.WriteByte(' ')
			defer text.WriteByte(' ')
		}
		for child := range n.ChildNodes() {
			walk(child)
		}
	}
	walk(root)
	return strings.Join(strings.Fields(text.String()), " ")
}
