package findings

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mtibben/confusables"
	"golang.org/x/text/unicode/norm"
)

// maxOddWords bounds the words of a call that are looked at closely.
const maxOddWords = 200

// checkLetters finds the disguised words that are no recipient or host.
func (c *check) checkLetters() {
	looked := 0
	for _, f := range c.fields {
		if f.form == replaced || isASCII(f.text) {
			continue
		}
		if hidden := hiddenCharacters(f); hidden.says != "" {
			c.say(Warning, words("{}", f.label()), hidden)
		}
		for word := range mixedWords(f.text) {
			if looked++; looked > maxOddWords {
				break
			}
			if odd := oddLetter(word, f.form == single); odd.says != "" && !c.inOddParty(word) {
				c.say(Warning, words("{} in {}", word, f.label()), odd)
			}
		}
	}
}

func (c *check) inOddParty(word string) bool {
	for _, p := range c.parties {
		if p.Odd == Warning && strings.Contains(p.key, lower(word)) {
			return true
		}
	}
	return false
}

// mixedWords visits the words that have an ASCII letter, and also a character that could pass for one or for nothing.
func mixedWords(text string) func(func(string) bool) {
	return func(yield func(string) bool) {
		start, plain, other := 0, false, false
		for i, r := range text {
			switch {
			case r < utf8.RuneSelf && isAlnum(byte(r)):
				plain = plain || !isDigit(byte(r))
			case r >= 0x370 && (imitatingScript(r) != "" || isInvisible(r)):
				other = true
			case r < 0xC0 || r >= 0x2B0: // anything but an accented Latin letter
				if plain && other && !yield(text[start:i]) {
					return
				}
				start, plain, other = i+utf8.RuneLen(r), false, false
			}
		}
		if plain && other {
			yield(text[start:])
		}
	}
}

func imitatingScript(r rune) string {
	switch {
	case r >= 0x370 && r < 0x400:
		return "Greek"
	case r >= 0x400 && r < 0x530:
		return "Cyrillic"
	case r >= 0x530 && r < 0x590:
		return "Armenian"
	case r >= 0x13A0 && r < 0x1400:
		return "Cherokee"
	case r >= 0x1D400 && r < 0x1D800:
		return "mathematical"
	}
	return ""
}

// isInvisible leaves out the marks of direction, which ordinary Arabic and Hebrew text has around Latin words.
func isInvisible(r rune) bool {
	return r >= 0x200B && r <= 0x200D || r >= 0x2060 && r <= 0x2064 || r == 0xFEFF || r == 0x180E
}

// oddLetter says which character of a word imitates a Latin letter or cannot be seen. In a name, such as an address, it
// is stricter than in prose, where a brand may take a Russian ending and a unit a Greek letter.
func oddLetter(word string, isName bool) phrase {
	if isASCII(word) {
		return phrase{}
	}
	if i := strings.IndexFunc(strings.TrimFunc(word, isInvisible), isInvisible); i >= 0 || isName && strings.ContainsFunc(word, isFormat) {
		r, _ := utf8.DecodeRuneInString(word[strings.IndexFunc(word, isFormat):])
		return words(fmt.Sprintf("has an invisible character (%U)", r))
	}
	for _, label := range strings.FieldsFunc(word, func(r rune) bool { return r < utf8.RuneSelf && !isLetter(byte(r)) }) {
		if r := imitator(label, isName); r != 0 {
			script := imitatingScript(r)
			if script == "" {
				script = "look-alike"
			}
			return words("has the "+script+" letter {} in place of a Latin {}", string(r), latinTwin(r))
		}
	}
	return phrase{}
}

func isFormat(r rune) bool { return unicode.Is(unicode.Cf, r) }

// imitator gives the first letter of a word that is not Latin, if every such letter in it looks Latin.
func imitator(word string, isName bool) (first rune) {
	for _, r := range word {
		switch {
		case r < 0x250 || isFormat(r):
		case latinTwin(r) == "", !isName && strings.ContainsRune("αγρσνι", r):
			return 0
		case first == 0:
			first = r
		}
	}
	if utf8.RuneCountInString(word) < 3 {
		return 0
	}
	return first
}

func latinTwin(r rune) string {
	if r == 'ӏ' { // which Unicode's table gives as an i
		return "l"
	}
	for _, twin := range []string{norm.NFKC.String(string(r)), confusables.Skeleton(string(r))} {
		if len(twin) == 1 && isLetter(twin[0]) {
			return twin
		}
	}
	return ""
}

// hiddenCharacters finds those that reorder a text, or spell one that nobody sees.
func hiddenCharacters(f field) phrase {
	reorders, rightToLeft, tags := false, false, 0
	for _, r := range f.text {
		switch {
		case r < 0x590:
		case r < 0x900:
			rightToLeft = true
		case r == 0x202E:
			return words("has a character that shows text backwards (U+202E)")
		case r >= 0x202A && r <= 0x202D, r >= 0x2066 && r <= 0x2068:
			reorders = true
		case r == 0x1F3F4: // the flag of a region is spelled in tags
			tags -= 7
		case r >= 0xE0000 && r < 0xE0080:
			tags++
		}
	}
	switch {
	case tags > 0:
		return words("has text written in invisible characters")
	case reorders && !rightToLeft && f.form != prose:
		return words("has invisible characters that can change the order in which it reads")
	}
	return phrase{}
}
