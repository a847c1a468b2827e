// Package spell writes out the characters that could hide or disguise part of a text.
package spell

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Segment is a stretch of plain text, or a run of characters that have been spelled out.
type Segment struct {
	Text    string
	Spelled bool
}

// Out writes out each character that a reader would miss or misread, such as ⟨U+200B⟩.
func Out(s string) string {
	if plainPrefix(s) == len(s) {
		return s
	}
	var out strings.Builder
	for _, segment := range Segments(s) {
		out.WriteString(segment.Text)
	}
	return out.String()
}

// Segments is Out in pieces, so that a page can set the spelled characters apart.
func Segments(s string) []Segment {
	var segments []Segment
	for s != "" {
		if n := plainPrefix(s); n > 0 {
			segments, s = append(segments, Segment{Text: s[:n]}), s[n:]
			continue
		}
		var spelled []byte
		for s != "" {
			r, size := utf8.DecodeRuneInString(s)
			if !misleads(r, size) {
				break
			}
			if r == utf8.RuneError {
				spelled = fmt.Appendf(spelled, "⟨0x%02X⟩", s[0])
			} else {
				spelled = fmt.Appendf(spelled, "⟨%U⟩", r)
			}
			s = s[size:]
		}
		segments = append(segments, Segment{Text: string(spelled), Spelled: true})
	}
	return segments
}

func plainPrefix(s string) int {
	for at := 0; at < len(s); {
		r, size := utf8.DecodeRuneInString(s[at:])
		if misleads(r, size) {
			return at
		}
		at += size
	}
	return len(s)
}

func misleads(r rune, size int) bool {
	const blankBraille, objectReplacement, nullNotehead = 0x2800, 0xFFFC, 0x1D159
	if size == 1 {
		return r < ' ' || r > '~' // takes in invalid bytes
	}
	return !unicode.IsPrint(r) || r == blankBraille || r == objectReplacement || r == nullNotehead ||
		unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
