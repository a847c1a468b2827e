package redact

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
)

const (
	// maxAnchor keeps an anchor within the length that bytes.Contains searches for fastest.
	maxAnchor = 16
	// maxTwiceEscaped is the longest value that is sought under two kinds of escape. The second makes a pattern ten times as big.
	maxTwiceEscaped = 4096
)

// A form is one way to write a value.
type form struct {
	text string
	// anchors are its runs of letters and digits, longest first. Encoders leave those alone.
	anchors [][]byte
	pattern func() *regexp.Regexp
	filler  []byte
}

func newForm(text, filler string) form {
	anchors := bytes.FieldsFunc([]byte(text), func(r rune) bool { return !isPlain(r) })
	slices.SortFunc(anchors, func(a, b []byte) int { return len(b) - len(a) })
	pattern := sync.OnceValue(func() *regexp.Regexp {
		layers := 2
		if len(text) > maxTwiceEscaped {
			layers = 1
		}
		pattern := regexp.MustCompile(patternOf(text, layers))
		pattern.Longest()
		return pattern
	})
	return form{text, anchors, pattern, []byte(filler)}
}

// mayBeIn spares most texts the pattern, which is slow.
func (f form) mayBeIn(text []byte) bool {
	return !slices.ContainsFunc(f.anchors, func(anchor []byte) bool { return !bytes.Contains(text, anchor[:min(len(anchor), maxAnchor)]) })
}

// base64Forms are what the value turns into within a longer text, as in Basic authentication, at each of the three
// positions that it can have. Asterisks take its place, so that a file or an image can still be decoded.
func base64Forms(value string) (forms []form) {
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for offset := range 3 {
			encode := func(text string) string {
				// The characters at both ends also depend on the neighbours.
				return encoding.EncodeToString(append(make([]byte, offset), text...))[(offset*8+5)/6 : (offset+len(text))*8/6]
			}
			if encoded := encode(value); encoded != "" {
				forms = append(forms, newForm(encoded, encode(strings.Repeat("*", len(value)))))
			}
		}
	}
	return forms
}

func isPlain(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// patternOf matches a text under some layers of escapes, or fewer. Each layer may escape the punctuation of the one before.
func patternOf(text string, layers int) string {
	var pattern strings.Builder
	for _, r := range text {
		literal := cmp.Or(selfEscaping[r], regexp.QuoteMeta(string(r)))
		if isPlain(r) || layers == 0 {
			pattern.WriteString(literal)
		} else {
			fmt.Fprintf(&pattern, "(?:%s|(?i:%s))", literal, strings.Join(escapesOf(r, layers-1), "|"))
		}
	}
	return pattern.String()
}

// selfEscaping are the characters that start an escape. With these patterns, one kind of escape may repeat any number of times.
var selfEscaping = map[rune]string{'%': `%(?:25)*`, '\\': `\\+`, '&': `&(?:amp;)*`}

var shortEscapes = map[rune][]string{
	'\n': {`\n`}, '\r': {`\r`}, '\t': {`\t`}, ' ': {"+"}, '&': {"&amp;"}, '<': {"&lt;"}, '>': {"&gt;"},
	'"': {"&quot;", `""`}, '\'': {"&apos;", `''`, `'\''`, `'"'"'`},
}

// escapesOf lists the patterns for a character in URLs, JSON, HTML, shell commands, SQL and the strings of programs.
func escapesOf(r rune, layers int) (patterns []string) {
	var inURL, inJSON string
	for _, b := range []byte(string(r)) {
		inURL += fmt.Sprintf("%%%02x", b)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		inJSON += fmt.Sprintf(`\u%04x`, unit)
	}
	for _, escape := range append([]string{`\` + string(r), inURL, inJSON, strings.ReplaceAll(inURL, "%", `\x`)}, shortEscapes[r]...) {
		patterns = append(patterns, patternOf(escape, layers))
	}
	return append(patterns, fmt.Sprintf("%s(?:0*%d|x0*%x)%s", patternOf("&#", layers), r, r, patternOf(";", layers)))
}
