package masking

import (
	"net/url"
	"slices"

	"countersign/internal/rules/arguments"
)

// Veil is a mask laid over one call. It hides what the mask does wherever in the call's record that turns up again.
// It is not for use by two goroutines at once.
type Veil struct {
	mask      Mask
	arguments []byte   // masked
	named     [][]byte // the values at the mask's paths
	own       *echoes  // all that is hidden in the arguments
	distinct  *echoes  // the long ones of those, made when first needed

	// What the run's other calls hide. A person who decides has none of it, so that no other call can blank out a part of this one.
	others *echoes
	erased shapes
}

// Over lays the mask over a call's arguments, which are nil for what belongs to no call.
func (m Mask) Over(arguments []byte) *Veil {
	pass, masked := m.overArguments(arguments)
	v := &Veil{mask: m, arguments: masked, named: pass.named, own: pass.hidden()}
	if m.Run != nil && !m.ShowSecrets {
		v.others, v.erased = m.Run.inCalls, m.Run.shapes
	}
	return v
}

func (v *Veil) ownDistinct() *echoes {
	if v.distinct == nil {
		v.distinct = v.own.distinct()
	}
	return v.distinct
}

// Arguments gives the masked arguments. One that repeats a value at the paths of this mask, or of another call's, has that hidden too.
func (v *Veil) Arguments() []byte {
	if v.mask.ShowSecrets {
		return v.arguments
	}
	named := echoesOf(v.named).distinct()
	pass := Mask{ShowSecrets: true}.pass(named, v.others, v.erased)
	pass.inKeys = present(named, v.others, keyShapes{v.erased})
	return pass.document(v.arguments, nil)
}

// Sentence masks the call's target or consequence, in which the values at the mask's paths were blanked when it was made.
func (v *Veil) Sentence(text string) string {
	switch {
	case v.mask.Late:
		return v.Text(text)
	case v.mask.ShowSecrets, text == "":
		return text
	}
	return v.mask.pass(v.ownDistinct(), v.others, v.erased).prose(text)
}

// Link gives the call's link, or nothing if it would carry a secret.
func (v *Veil) Link(link string) string {
	if plain, _ := url.QueryUnescape(link); v.Sentence(plain) != plain || v.Sentence(link) != link {
		return ""
	}
	return link
}

// Text masks a reason, an error or a person's note.
func (v *Veil) Text(text string) string {
	if text == "" {
		return ""
	}
	return v.mask.pass(v.own, v.others, v.erased).prose(text)
}

// RunText masks what the agent wrote about the whole run: an intent, success criteria or a note.
func (v *Veil) RunText(text string) string {
	switch run := v.mask.Run; {
	case text == "":
		return ""
	case run == nil:
		return v.Text(text)
	case run.incomplete:
		return Withheld
	default:
		return v.mask.pass(v.own, run.inTexts).prose(text)
	}
}

// Result masks what a tool answered.
func (v *Veil) Result(result []byte) []byte {
	if len(result) == 0 {
		return nil
	}
	var paths []arguments.Path
	for _, path := range v.mask.Paths {
		paths = append(paths, slices.Concat(arguments.Path{"structuredContent"}, path))
		paths = append(paths, slices.Concat(arguments.Path{"content", "text"}, path))
		// Hiding an argument named content must not take MCP's envelope with it.
		if len(path) > 0 && path[0] != "content" {
			paths = append(paths, path)
		}
	}
	return v.document(result, paths)
}

// Derived masks a value that was made from the arguments: the state shown, or a look-up's or a reversal's arguments.
// More paths may be hidden in it.
func (v *Veil) Derived(value []byte, more ...arguments.Path) []byte {
	return v.Result(Mask{Paths: slices.Concat(v.mask.Paths, more), ShowSecrets: true}.JSON(value))
}

func (v *Veil) document(raw []byte, paths []arguments.Path) []byte {
	pass := v.mask.pass(v.own, v.others, v.erased)
	if !v.mask.ShowSecrets && len(pass.echoes) > 0 {
		pass.inKeys = present(v.ownDistinct(), v.others, keyShapes{v.erased})
	}
	return pass.document(raw, paths)
}
