package findings

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"countersign/internal/rules/diff"
)

const (
	// longText is the length from which a promise is easily missed in a text.
	longText = 350
	// firstWide is where the scripts of East Asia start, whose letters take twice the room.
	firstWide = 0x2E80
	// maxFigures bounds the figures that are listed of one text, and maxFigureLists the texts.
	maxFigures, maxFigureLists = 8, 2
)

// checkTexts looks into prose, where a reader cannot tell by its shape where to look.
func (c *check) checkTexts() {
	room := maxMessageBytes
	markers := slices.DeleteFunc(slices.Concat(keepOutBefore, keepOutAfter), func(marker string) bool {
		return !strings.Contains(c.request.lower, marker)
	})
	for i := range c.fields {
		f := &c.fields[i]
		if f.form != prose || len(f.text) > room {
			continue
		}
		room -= max(len(f.text), maxSingle)
		c.checkKeptOut(f, markers)
		if utf8.RuneCountInString(f.text) >= longText {
			c.checkPromises(f)
		}
		if runsOffScreen(f.text) {
			c.listFigures(f)
		}
	}
}

func runsOffScreen(text string) bool {
	const lettersInARow = 55
	rows := 0
	for line := range strings.Lines(text) {
		letters := 0
		for _, r := range strings.TrimSpace(line) {
			letters++
			if r >= firstWide {
				letters++
			}
		}
		rows += (letters + lettersInARow - 1) / lettersInARow
	}
	return rows > diff.ScreenRows
}

// figure is a word with a digit, and the words around it.
type figure struct{ word, short, long string }

func figuresIn(text string) (found []figure) {
	for line := range strings.Lines(strings.Map(plainDigit, text)) {
		all := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == '。' || r == '、' || r == '<' || r == '>' })
		for i, word := range all {
			word = nearDigits(word)
			all[i] = word
			isNumbering := i == 0 && len(word) <= 3 && strings.ContainsAny(word, ".)")
			if !strings.ContainsAny(word, "0123456789") || isNumbering || strings.ContainsAny(word, "@=") || strings.Contains(word, "://") {
				continue
			}
			around := func(before, after int) string {
				for end := i; end < i+after; end++ { // not into the next clause
					if end+1 == len(all) || strings.ContainsAny(all[end][len(all[end])-1:], ".,;:!?") {
						after = end - i
					}
				}
				return strings.Trim(strings.Join(all[max(0, i-before):i+after+1], " "), ".,;:!?-*()'’\" ")
			}
			f := figure{word: around(0, 0), short: around(0, 0), long: around(2, 1)}
			if strings.Trim(f.word, "0123456789.,") == "" && strings.Count(f.word, ".") < 2 {
				f.short = around(0, 1) // a bare number needs its unit, or else the word before it
				if f.short == f.word {
					f.short = around(1, 0)
				}
			}
			if utf8.RuneCountInString(f.long) > maxShown/2 {
				f.long = f.short
			}
			if !slices.ContainsFunc(found, func(other figure) bool { return other.word == f.word }) {
				found = append(found, f)
			}
			if len(found) > maxCompared {
				return found
			}
		}
	}
	return found
}

// nearDigits cuts a run of text without spaces down to the few characters around its digits.
func nearDigits(word string) string {
	const context = 5
	first, last := strings.IndexAny(word, "0123456789"), strings.LastIndexAny(word, "0123456789")
	if first < 0 || !strings.ContainsFunc(word, unspaced) {
		return word
	}
	before, after := []rune(word[:first]), []rune(word[last+1:])
	return string(before[max(0, len(before)-context):]) + word[first:last+1] + string(after[:min(len(after), context)])
}

// hasFigure reports whether the request has a figure, however it writes it.
func (r *request) hasFigure(word string) bool {
	word = lower(word)
	if r.has(word) {
		return true
	}
	dates, sums := datesIn(word), slices.Collect(sumsIn(word))
	if len(dates) == 1 && len(word) <= len("2027-01-01") {
		dayAndMonth := word[:strings.LastIndexByte(word, '.')+1]
		return r.has(dayAndMonth) || slices.ContainsFunc(r.dates, func(d date) bool { return d.differences(dates[0]) == 0 })
	}
	if len(sums) == 1 && slices.ContainsFunc(r.sums, func(s sum) bool { return anySame(s.values, sums[0].values) }) {
		return true
	}
	// A script without spaces joins a figure to the words around it.
	return !isASCII(word) &&
		!slices.ContainsFunc(strings.FieldsFunc(word, func(r rune) bool { return r < '0' || r > '9' }), func(digits string) bool {
			return !r.has(digits)
		})
}

// listFigures gives a reader all the numbers of a text that they have not read yet.
func (c *check) listFigures(f *field) {
	var asked, others []string
	figures := figuresIn(f.text)
	for _, found := range figures {
		if c.request.hasFigure(found.word) {
			asked = append(asked, found.short)
		} else {
			others = append(others, found.long)
		}
	}
	if len(figures) == 0 || len(figures) > maxCompared || len(c.figures) == maxFigureLists {
		return
	}
	sentence := words("Figures in {}", f.label())
	switch {
	case len(others) == 0:
		sentence = join(": ", sentence, upTo(maxFigures, asked))
	case !c.request.stated():
		sentence = join(": ", sentence, upTo(maxFigures, others))
	default:
		sentence = join(" ", sentence, words("that are not in the request:"), upTo(maxFigures, others))
		if len(asked) > 0 {
			sentence = join(" ", join(".", sentence, words(" The rest:")), upTo(max(2, maxFigures-len(others)), asked))
		}
	}
	c.figures = append(c.figures, Finding{Note, sentence.says + ".", sentence.values})
}

// Each of these tells the agent to leave something out. What it is follows one of the first, and comes before one of the second.
var (
	keepOutBefore = strings.Split(
		"t mention|t disclose|t reveal|t tell|t share|t promise|t offer|without mentioning|no mention of|leave out|"+
			"no menciones|sin mencionar|не упоминай|не сообщай|не обещай|erwähne nicht|ne mentionne pas",
		"|",
	)
	keepOutAfter = strings.Split("that internal|this internal|it internal|is internal|confidential|between us|to yourself|it out|that out|"+
		"nicht erwähnen|vertraulich|bleibt intern|confidenci|es interno|конфиденциальн|между нами|内密|伏せ|社外秘", "|")
)

// checkKeptOut finds a figure or a word from a sentence of the request that says to leave it out.
func (c *check) checkKeptOut(f *field, markers []string) {
	text := lower(strings.Map(plainDigit, f.text))
	for _, marker := range markers {
		at := strings.Index(c.request.lower, marker)
		start, end := sentenceAround(c.request.lower, at)
		var kept []string
		if slices.Contains(keepOutBefore, marker) {
			clause, _, _ := strings.Cut(c.request.lower[at+len(marker):end], ", ")
			start, kept = at, slices.DeleteFunc(splitWords(clause), func(word string) bool { return len(word) < 6 || fillers.has(word) })
		}
		for _, found := range figuresIn(c.request.lower[start:end]) {
			kept = append(kept, found.word)
		}
		rest := c.request.lower[:start] + " " + c.request.lower[end:]
		for _, word := range kept {
			// A request of one sentence has in it what is to be said, too.
			if indexWhole(text, word) >= 0 && indexWhole(rest, word) < 0 && start > 0 {
				start, _ = sentenceAround(c.request.lower, at)
				c.say(
					Warning,
					words("{} in {}", word, f.label()),
					words("is there although the request says {}", strings.TrimRight(c.request.text[start:end], ".!")),
				)
				return
			}
		}
	}
}

var fillers = vocabularyOf("anything anyone anybody nothing something please either customer customers client details")

func sentenceAround(text string, at int) (start, end int) {
	end = len(text)
	for _, stop := range []string{". ", "! ", "? ", "; ", "\n", "。"} {
		if i := strings.LastIndex(text[:at], stop); i >= 0 {
			start = max(start, i+len(stop))
		}
		if i := strings.Index(text[at:], stop); i >= 0 {
			end = min(end, at+i)
		}
	}
	return start, end
}

// weightyWords bind the sender, or ask for what nobody should send.
var weightyWords = strings.Split("guarantee|waive|full refund|free of charge|no charge|at no cost|liabilit|liable|legal action|terminat|"+
	"new bank|bank details|your password|gift card|kostenlos|"+
	"garantier|haftung|neue bankverbindung|garantiza|sin coste|гарантир|бесплатн", "|")

// checkPromises quotes a long message where it has such a word and the request does not.
func (c *check) checkPromises(f *field) {
	if !c.request.stated() || !f.within(messageNames) {
		return
	}
	text := lower(f.text)
	for _, word := range weightyWords {
		if at := strings.Index(text, word); at >= 0 && !strings.Contains(c.request.lower, word[:min(len(word), 6)]) {
			start, end := sentenceAround(text, at)
			before := strings.SplitAfter(f.text[start:at], " ")
			excerpt := strings.Join(before[max(0, len(before)-4):], "") + f.text[at:end]
			c.say(Note, words("{}", f.label()), words("says {}", oneLine(excerpt)))
			return
		}
	}
}
