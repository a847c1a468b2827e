package reading

import "strings"

// inlineBytes is the most that an object or a list may hold and still run on from its name. It fills three lines of a phone.
const inlineBytes = 2 * shortLine

// Short reports whether the value fits beside its name.
func (v Value) Short() bool {
	switch shape := v.Shape.(type) {
	case Line, Literal, NotKept, Amount, Summary, Clipped:
		return true
	case List:
		return shape.Short()
	}
	return roomAfter(v.Shape, inlineBytes) >= 0
}

// roomAfter is what is left of room once a value is written in one line. It is negative if the value does not fit.
func roomAfter(shape Shape, room int) int {
	const punctuation = 3
	var members []Value
	switch shape := shape.(type) {
	case Line, Literal, Amount:
		return room - len(inWords(shape))
	case List:
		if !shape.Short() {
			return -1
		}
		return room - len(shape.Regular)
	case Object:
		members = shape.Members
	case Items:
		members = shape.Members
	default:
		return -1
	}
	for _, member := range members {
		if room = roomAfter(member.Shape, room-len(member.Key)-punctuation); room < 0 {
			break
		}
	}
	return room
}

// isProse reports whether a text starts as sentences do: with few of the signs of code, and no indents or columns.
func isProse(text string) bool {
	const sample, lettersToASign = 2 << 10, 60
	text = text[:min(len(text), sample)]
	var signs, spaces, foreign int
	for _, c := range []byte(text) {
		switch {
		case strings.IndexByte("{}<>=;|_\\`", c) >= 0:
			signs++
		case c == ' ':
			spaces++
		case c > '~':
			foreign++
		}
	}
	laidOut := strings.Contains(text, "\t") || strings.Contains(text, "\n  ") || strings.Contains(text, "    ")
	return !laidOut && signs*lettersToASign <= len(text) && 12*spaces+2*foreign >= len(text)
}
