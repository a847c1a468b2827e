// Package masking hides secrets, and the values that an entry masks, wherever a record is shown.
package masking

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/api/rawjson"
	"countersign/internal/rules/arguments"
)

// Masked stands in for a hidden value.
const Masked = "••••••"

const (
	maskedJSON = `"` + Masked + `"`
	// maxEmbedding bounds JSON inside a string inside JSON. What lies deeper is hidden whole.
	maxEmbedding = 8
)

// Mask hides the values at Paths, and unless ShowSecrets those under keys that look secret and the secrets inside texts.
type Mask struct {
	Paths []arguments.Path
	// ShowSecrets is for a person who decides the call. They see all of it but the values at Paths, whatever an agent
	// has named or repeated.
	ShowSecrets bool
	// KeysOnly leaves the secrets inside texts alone. It is for what is stored, which is masked again when it is shown.
	KeysOnly bool
	// AtAnyDepth is for a call that was refused, whose arguments may be wrapped in others.
	AtAnyDepth bool
	// Late is for a call whose sentences were written before it had all of Paths, and so have no blanks for them.
	Late bool
	// Run holds what the calls of the same run hide. It may be nil.
	Run *RunValues
}

// JSON masks any JSON value, also inside strings that are themselves JSON, and
// keeps every other byte. Input that is not JSON is hidden whole.
func (m Mask) JSON(raw []byte) []byte { return m.pass().document(raw, m.Paths) }

// Text removes from a text the values that m hides in those arguments.
func (m Mask) Text(text string, arguments []byte) string { return m.Over(arguments).Text(text) }

// Result masks a tool's result like JSON, and removes echoes of hidden argument values.
func (m Mask) Result(result, arguments []byte) []byte { return m.Over(arguments).Result(result) }

// Finds reports whether the arguments have a value at the mask's paths, and whether they have a secret elsewhere.
func (m Mask) Finds(arguments []byte) (atPaths, secret bool) {
	pass, _ := m.overArguments(arguments)
	return pass.named != nil, pass.keyed != nil || pass.found != nil
}

func (m Mask) overArguments(arguments []byte) (pass *masking, masked []byte) {
	pass = m.pass()
	if m.AtAnyDepth && !m.ShowSecrets {
		pass.everywhere = m.Paths
	}
	return pass, pass.document(arguments, m.Paths)
}

func (m Mask) pass(echoes ...sieve) *masking {
	return &masking{byKey: !m.ShowSecrets, inText: !m.ShowSecrets && !m.KeysOnly, echoes: present(echoes...)}
}

// masking is one pass over a document and those embedded in it.
type masking struct {
	byKey, inText bool
	echoes        sieves
	inKeys        sieves           // the echoes that are removed from keys too
	everywhere    []arguments.Path // the paths that may start at any depth
	embedding     int
	around        surroundings

	// What the pass has replaced: JSON values at paths and under keys, and the secrets inside texts.
	named, keyed [][]byte
	found        []string
}

// splice copies raw up to each replacement.
type splice struct {
	dec      *jsontext.Decoder
	raw, out []byte
	copied   int
}

// replace swaps the value that was read last.
func (s *splice) replace(value, with []byte) {
	end := int(s.dec.InputOffset())
	s.out = append(append(s.out, s.raw[s.copied:end-len(value)]...), with...)
	s.copied = end
}

func (m *masking) document(raw []byte, paths []arguments.Path) []byte {
	if len(raw) == 0 || !m.byKey && len(paths) == 0 && len(m.echoes) == 0 {
		return raw
	}
	s := &splice{dec: jsontext.NewDecoder(bytes.NewBuffer(raw), rawjson.Lenient...), raw: raw}
	if err := m.value(s, paths); err != nil || len(bytes.Trim(raw[s.dec.InputOffset():], rawjson.Space)) > 0 {
		return []byte(maskedJSON)
	}
	if s.out == nil {
		return raw
	}
	return append(s.out, raw[s.copied:]...)
}

func (m *masking) value(s *splice, paths []arguments.Path) error {
	kind := s.dec.PeekKind()
	if kind != '{' && kind != '[' {
		return m.scalar(s, paths)
	}
	next := m.value
	if kind == '{' {
		next = m.member
	}
	m.around = surroundings{}
	defer func() { m.around = surroundings{} }()
	_, err := s.dec.ReadToken()
	for err == nil && s.dec.PeekKind() != '}' && s.dec.PeekKind() != ']' {
		err = next(s, paths)
	}
	if err == nil {
		_, err = s.dec.ReadToken()
	}
	return err
}

func (m *masking) member(s *splice, paths []arguments.Path) error {
	name, err := rawjson.ReadSpan(s.dec, s.raw)
	if err != nil {
		return err
	}
	key := rawjson.Unquote(name)
	if masked := m.inKeys.remove(key); masked != key {
		s.replace(name, arguments.AppendString(nil, masked))
	}
	rest, named := m.descend(paths, key)
	kind := s.dec.PeekKind()
	secret := m.byKey && kind != 't' && kind != 'f' && kind != 'n' && LooksSecret(key)
	if !named && !secret {
		m.around.key = key
		return m.value(s, rest)
	}
	value, err := rawjson.ReadSpan(s.dec, s.raw)
	if err != nil {
		return err
	}
	switch {
	case named:
		m.named = append(m.named, value)
	case kind == '"' && isCurrency(key, rawjson.Unquote(value)):
		return nil
	default:
		m.keyed = append(m.keyed, value)
	}
	s.replace(value, []byte(maskedJSON))
	return nil
}

// descend follows the paths through a key. For readers, "card.number" and "card[number]" are two steps. Whoever decides gets
// paths only as they are written, or an agent could choose more keys to hide things under.
func (m *masking) descend(paths []arguments.Path, key string) (rest []arguments.Path, ends bool) {
	paths = append(slices.Clip(paths), m.everywhere...)
	rest, ends = arguments.Descend(paths, key, strings.EqualFold)
	if !ends {
		_, ends = arguments.Descend(m.everywhere, key, resembles)
	}
	if ends || !m.inText || len(paths) == 0 || !strings.ContainsAny(key, ".[") {
		return rest, ends
	}
	for step := range strings.FieldsFuncSeq(key, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		if countDigits(step) == len(step) { // a place in a list
			continue
		}
		paths, ends = arguments.Descend(slices.Concat(paths, m.everywhere), step, strings.EqualFold)
		if ends {
			return nil, true
		}
	}
	rest = append(rest, paths...)
	slices.SortFunc(rest, slices.Compare) // without its repeats, the list cannot grow with the depth
	return slices.CompactFunc(rest, slices.Equal), false
}

// resembles reports whether a refused call's key may have been meant for a masked one, as card_no or Card_ for card.
func resembles(a, b string) bool {
	const shortestPart = 4
	masked, key := lettersOf(a), lettersOf(b)
	return masked != "" && key == masked || len(masked) >= shortestPart && strings.Contains(key, masked)
}

// hidden gives all that the pass has replaced.
func (m *masking) hidden() *echoes {
	all := echoesOf(slices.Concat(m.named, m.keyed))
	for _, secret := range m.found {
		all.addSpellings(secret)
	}
	return all
}

func (m *masking) scalar(s *splice, paths []arguments.Path) error {
	value, err := rawjson.ReadSpan(s.dec, s.raw)
	switch {
	case err != nil:
		return err
	case value[0] != '"':
		if m.echoes.has(string(value)) {
			s.replace(value, []byte(maskedJSON))
		}
	case m.inText || len(m.echoes) > 0 || bytes.ContainsAny(value, `{\`):
		text := rawjson.Unquote(value)
		if masked := m.text(text, paths); masked != text {
			s.replace(value, arguments.AppendString(nil, masked))
		}
	}
	return nil
}

func (m *masking) text(text string, paths []arguments.Path) string {
	start := strings.TrimLeft(text, rawjson.Space)
	if !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") || !jsontext.Value(text).IsValid(rawjson.Lenient...) {
		return m.prose(text)
	}
	if m.embedding == maxEmbedding || m.echoes.has(text) {
		return Masked
	}
	m.embedding++
	defer func() { m.embedding-- }()
	return string(m.document([]byte(text), paths))
}

// prose removes echoes first, since one that had a secret masked inside it would no longer be recognised.
func (m *masking) prose(text string) string {
	text = m.echoes.remove(text)
	if !m.inText {
		return text
	}
	secrets := m.around.secretsIn(text)
	for _, secret := range secrets {
		if secret.end-secret.start >= shortestDistinct && len(m.found) <= maxEchoes {
			m.found = append(m.found, text[secret.start:secret.end])
		}
	}
	return hideSpans(text, secrets)
}
