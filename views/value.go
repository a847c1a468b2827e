package views

import (
	"github.com/a-h/templ"

	"countersign/internal/rules/reading"
)

// inline writes a short value in one line, with brackets around an object or a list.
func inline(s reading.Shape) templ.Component {
	switch s := s.(type) {
	case reading.Object:
		return bracketed("{", s.Members, "}")
	case reading.Items:
		return bracketed("[", s.Members, "]")
	}
	return shape(s)
}

func bracketed(opening string, members []reading.Value, closing string) templ.Component {
	parts := []templ.Component{templ.Raw(`<span class="inline">` + opening)}
	for i, member := range members {
		if i > 0 {
			parts = append(parts, templ.Raw(", "))
		}
		if opening == "{" {
			parts = append(parts, Text(member.Key), templ.Raw("&nbsp;"))
		}
		parts = append(parts, inline(member.Shape))
	}
	return templ.Join(append(parts, templ.Raw(closing+"</span>"))...)
}
