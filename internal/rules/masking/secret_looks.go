package masking

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// plainValues are switches, types and the words of a complaint.
	plainValues = wordsOf("true false yes no on off none null nil undefined 0 1 { [ string str int bool boolean number bytes text any " +
		"required optional invalid expired missing include omit same-origin read write inherit await new oauth2")
	// An address, such as op://vault/item, says where a secret is. One that it holds is found by its own shape.
	address  = regexp.MustCompile(`^[a-z][a-z0-9+-]*://`)
	fileName = regexp.MustCompile(`^[\w./-]+\.(json|pem|txt|key|ya?ml|csv|pdf|png|jpg)$`)

	isUpper = setOf(upperCase)
	isHex   = setOf(digits + "abcdef")
	inWords = setOf(lowerCase + upperCase + " -_.,")
	inPath  = setOf(lowerCase + digits + "/._-~")
)

// isPlain recognises what is no secret under any name. The body of a PEM key is found by its shape.
func isPlain(text string) bool {
	return plainValues[strings.ToLower(text)] || isReference(text) || isPath(text) || address.MatchString(text) ||
		strings.HasPrefix(text, "-----BEGIN")
}

// isReference recognises $NAME, ${NAME}, %NAME%, {{name}}, and what is masked already.
func isReference(text string) bool {
	switch {
	case text == "", strings.HasPrefix(text, "${"), strings.HasPrefix(text, "{{"), text == Masked, strings.Trim(text, "*") == "":
		return true
	case text[0] == '$':
		return isCapitals.holdsAll(text[1:]) || inSelector.holdsAll(text[1:])
	case text[0] == '%' || text[0] == '{' || text[0] == '<':
		return len(text) > 1 && strings.IndexByte("%}>sv", text[len(text)-1]) >= 0 && inSelector.holdsAll(text[1:len(text)-1])
	}
	return false
}

func isPath(text string) bool {
	rooted := text[0] == '/' || strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../") || strings.HasPrefix(text, "~/")
	return rooted && (inPath.holdsAll(text) || strings.Count(text, "/") > 1 && isPhrase(text)) || fileName.MatchString(text)
}

// isExpression recognises code such as config.token and env["TOKEN"].
func isExpression(text string) bool {
	selector := skip(text, 0, inSelector)
	return selector > 0 && (selector == len(text) && strings.Contains(text, ".") || strings.HasPrefix(text[selector:], "["))
}

// looksRandom is true of letters mixed with digits, and of letters that change case more often than a name's do.
func looksRandom(text string) bool {
	return strings.ContainsAny(text, digits) && strings.ContainsAny(text, lowerCase+upperCase) || changesCase(text)
}

func changesCase(text string) bool {
	changes := 0
	for i := 1; i < len(text); i++ {
		if isLower[text[i-1]] && isUpper[text[i]] {
			changes++
		}
	}
	return changes > 2 && changes*5 > len(text)
}

func isMixed(text string) bool {
	return strings.ContainsAny(text, digits) && strings.ContainsAny(text, lowerCase) && strings.ContainsAny(text, upperCase)
}

func isScrambled(text string) bool {
	return looksRandom(text) && !isExpression(text) && !strings.ContainsAny(text, " \t")
}

// isRandom recognises a key or a strong password where its name says little. The more kinds of character, the fewer it takes.
func isRandom(text string) bool {
	switch {
	case !isScrambled(text):
		return false
	case isMixed(text) && strings.ContainsAny(text, "!#$^&*"):
		return len(text) >= 8
	case isMixed(text):
		return len(text) >= 12 && !isPhrase(text)
	}
	return len(text) >= 16 && !isPhrase(text)
}

func partsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("-_./", r) })
}

// isPhrase tells names such as sk-learn-for-the-impatient from tokens, which have a long run without a break, or many digits.
func isPhrase(text string) bool {
	return !slices.ContainsFunc(partsOf(text), func(part string) bool { return len(part) >= 16 || len(part) >= 8 && looksRandom(part) })
}

// The lengths of the longest ids in common use: in both cases of letter, in one, and in hexadecimal.
const (
	longestMixedID = 18
	longestID      = 26
	hexID          = 32
)

// IsKey judges a word that has no name. It is a key if it is more random than an account's id or a UUID.
func IsKey(word string) bool {
	if !inWord.holdsAll(strings.TrimRight(word, "=")) {
		return false
	}
	return len(word) > longestID && isMixed(word) && changesCase(word) || slices.ContainsFunc(partsOf(word), func(part string) bool {
		isID := len(part) <= longestID || len(part) == hexID && isHex.holdsAll(part)
		return len(part) > longestMixedID && isMixed(part) || !isID && looksRandom(part)
	})
}

// IsPassword judges a word that a flag of one letter is given: one that mixes digits and both cases of letter is no port or path.
func IsPassword(word string) bool {
	return len(word) >= 8 && isMixed(word) && !isPlain(word) && !strings.ContainsAny(word, "/:=. ")
}
