package findings

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"
)

// vocabulary is a set of words in lower case.
type vocabulary map[string]bool

func vocabularyOf(words string) vocabulary {
	v := vocabulary{}
	for word := range strings.FieldsSeq(words) {
		v[word] = true
	}
	return v
}

func (v vocabulary) has(word string) bool { return v[word] }

// request is the run's intent, made ready for comparing.
type request struct {
	text    string     // with ASCII digits
	lower   string     // the same bytes in lower case, so that an offset in one holds in the other
	words   vocabulary // each also without its accents, and in Latin letters
	names   []string   // those with a capital, but for the first, in Latin letters
	parties []mention
	ranges  []idRange
	folders []string
	sought  []soughtID
	dates   []date
	sums    []sum

	squashed string              // in Latin letters and digits only
	byStart  map[string][]string // the longer words, by their first letters
	said     map[string]string   // what says has answered
}

func readRequest(intent string) *request {
	r := &request{text: strings.Map(plainDigit, width.Fold.String(strings.TrimSpace(intent))), words: vocabulary{}}
	r.byStart, r.said = map[string][]string{}, map[string]string{}
	r.lower = lower(r.text)
	for _, word := range splitWords(r.lower) {
		r.words[word], r.words[latin(word)], r.words[latin(umlauts.Replace(word))] = true, true, true
	}
	for word := range r.words {
		if len(word) >= minStem {
			r.byStart[word[:minStem]] = append(r.byStart[word[:minStem]], word)
		}
	}
	for i, word := range splitWords(r.text) {
		first, _ := utf8.DecodeRuneInString(word)
		if name := latin(lower(word)); i > 0 && unicode.IsUpper(first) && len(name) > 1 && len(r.names) < maxSought {
			r.names = append(r.names, name)
		}
	}
	r.parties, r.ranges, r.squashed = slices.Collect(mentionsOf(r.text, true)), rangesIn(r.lower), alnum(latin(r.lower))
	r.sums, r.dates = slices.Collect(sumsIn(r.lower)), datesIn(r.text[:min(len(r.text), maxDateText/4)])
	r.sought, r.folders = r.readIDs(), foldersIn(r.text)
	return r
}

func (r *request) stated() bool { return r.text != "" }

// lower changes no character's length.
func lower(text string) string {
	if isASCII(text) {
		return strings.ToLower(text)
	}
	return strings.Map(func(r rune) rune {
		if small := unicode.ToLower(r); utf8.RuneLen(small) == utf8.RuneLen(r) {
			return small
		}
		return r
	}, text)
}

func plainDigit(r rune) rune {
	for _, zero := range [...]rune{'٠', '۰', '०'} {
		if zero <= r && r <= zero+9 {
			return '0' + r - zero
		}
	}
	switch r {
	case '٬':
		return ','
	case '٫':
		return '.'
	}
	return r
}

// unspaced scripts put no space between words, or join small words to the next.
func unspaced(r rune) bool {
	return r >= 0x600 && r < 0x700 || r >= 0xE00 && r < 0xE80 || r >= 0x2E80 && r < 0xD7B0
}

func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) || unspaced(r) })
}

var (
	umlauts  = strings.NewReplacer("ä", "ae", "ö", "oe", "ü", "ue")
	spelling = strings.NewReplacer(strings.Fields(`ß ss ø o ł l ı i а a б b в v г g д d е e ж zh з z и i к k л l м m н n о o п p р r с s т t
		у u ф f х kh ц ts ч ch ш sh щ shch ы y э e ю yu я ya і i`)...)
)

// latin spells a word roughly as an address would.
func latin(word string) string {
	if isASCII(word) {
		return word
	}
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf {
			return -1
		}
		return r
	}, spelling.Replace(norm.NFD.String(word)))
}

// find gives where the request has a value, other than as part of a longer word, or -1.
func (r *request) find(value string) int { return indexWhole(r.lower, lower(value)) }

func (r *request) has(value string) bool { return r.find(value) >= 0 }

// hasAlone is has, where the value must not go on with one of some joiners either.
func (r *request) hasAlone(value, joiners string) bool {
	value = lower(value)
	for rest := r.lower; ; {
		start := indexWhole(rest, value)
		if start < 0 {
			return false
		}
		after := rest[start+len(value):]
		joinedBefore := start > 0 && strings.Contains(joiners, rest[start-1:start])
		joinedAfter := len(after) > 1 && strings.Contains(joiners, after[:1]) && isAlnum(after[1])
		if !joinedBefore && !joinedAfter {
			return true
		}
		rest = after
	}
}

func indexWhole(text, part string) int {
	for from := 0; part != ""; {
		i := strings.Index(text[from:], part)
		if i < 0 {
			break
		}
		start, end := from+i, from+i+len(part)
		if !insideWord(text, start) && !insideWord(text, end) {
			return start
		}
		from = start + 1
	}
	return -1
}

func insideWord(text string, at int) bool {
	return at > 0 && at < len(text) && isAlnum(text[at-1]) && isAlnum(text[at])
}

// Two words are one with two endings if they share minStem letters, and neither goes on for more than maxEnding.
const minStem, maxEnding = 4, 3

// suggests reports whether the request has a word, or the same with another ending: "users" for "user", "Ивану" for "ivan".
func (r *request) suggests(word string) bool {
	if len(word) < minStem {
		return len(word) > 1 && r.words[word]
	}
	for _, other := range r.byStart[word[:minStem]] {
		stem := max(minStem, min(len(word), len(other))-1, max(len(word), len(other))-maxEnding)
		if len(other) >= stem && len(word) >= stem && other[:stem] == word[:stem] {
			return true
		}
	}
	return false
}

// says gives the first of some stems, separated by bars, with which a word of the request starts. A stem that ends in a
// full stop is a whole word. One that the request only has after a "not" does not count.
func (r *request) says(stems string) string {
	written, known := r.said[stems]
	if known {
		return written
	}
	for stem := range strings.SplitSeq(stems, "|") {
		if start, end := r.findStem(stem); start >= 0 && r.denial(start, negations) == "" {
			written = r.text[start:end]
			break
		}
	}
	r.said[stems] = written
	return written
}

func (r *request) findStem(stem string) (start, end int) {
	stem, whole := strings.CutSuffix(stem, ".")
	first, _ := utf8.DecodeRuneInString(stem)
	for from := 0; ; from = start + 1 {
		i := strings.Index(r.lower[from:], stem)
		if i < 0 {
			return -1, -1
		}
		start, end = from+i, from+i+len(stem)
		before, _ := utf8.DecodeLastRuneInString(r.lower[:start])
		ending := len(r.lower[end:]) - len(strings.TrimLeftFunc(r.lower[end:], continuesWord))
		if unspaced(first) {
			return start, end
		} else if !continuesWord(before) && (!whole || ending == 0) {
			return start, end + ending
		}
	}
}

func continuesWord(r rune) bool { return unicode.IsLetter(r) && !unspaced(r) }

var (
	negations = vocabularyOf(`not don't don’t dont never no without except excluding exclude nicht kein keine keinen nie ohne außer
		sin nunca excepto salvo pas sans sauf não sem exceto non senza tranne не без кроме`)
	sparings = vocabularyOf(`not don't don’t never except excluding exclude keep spare leave skip nicht außer behalte behalten
		excepto salvo menos conserva sauf exceto tranne кроме оставь`)
	doubleNegations = vocabularyOf("forget only just vergessen nur olvides solo забудь только")
)

// denial gives the request's words from a "not" up to an offset, if that comes shortly before it in the same clause.
func (r *request) denial(offset int, markers vocabulary) string {
	const reach = 4
	clause := r.lower[max(0, offset-maxSingle):offset]
	for _, stop := range []string{". ", ", ", "; ", ": ", "\n", ")", " but ", " sondern ", " sino ", " а ", "—"} {
		if i := strings.LastIndex(clause, stop); i >= 0 {
			clause = clause[i+len(stop):]
		}
	}
	before := strings.Fields(strings.ReplaceAll(clause, "(", " "))
	for i, word := range slices.Backward(before) {
		if i < len(before)-reach || doubleNegations.has(word) {
			break
		}
		if markers.has(word) {
			return r.text[offset-len(clause)+max(0, indexWhole(clause, word)) : offset]
		}
	}
	return ""
}

// excludes quotes the request where it has a value after a "not", or gives "".
func (r *request) excludes(value string, markers vocabulary) string {
	at := r.find(value)
	if at < 0 || r.denial(at, markers) == "" {
		return ""
	}
	return r.denial(at, markers) + r.text[at:at+len(value)]
}

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }
func isAlnum(b byte) bool  { return isDigit(b) || isLetter(b) }
