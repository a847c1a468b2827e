package findings

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"countersign/internal/rules/masking"
)

// maxMessageBytes bounds the text that is searched for secrets and hidden parts.
const maxMessageBytes = 32 << 10

var (
	attachmentNames = vocabularyOf("attachment attachments attach files")
	messageNames    = vocabularyOf("body text message content html description comment note")
	privateWords    = vocabularyOf("salary salaries payroll confidential passwords credentials secrets ssn internal private compensation")
	hiddenHTML      = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(
			`(?i)style=["'][^"']*(?:display: *none|visibility: *hidden|font-size: *0(?:px|pt)? *[;"'])[^>]*>\s*([^<]{12,})`,
		)
	})
)

// notices mark a text as not for outsiders.
var notices = []string{
	"internal only", "internal use only", "do not forward", "do not share with", "not for distribution", "nur intern", "nicht weiterleiten",
	"solo uso interno", "no reenviar", "для внутреннего пользования", "не пересылать", "社外秘",
}

func (c *check) goesOutside() bool {
	return slices.ContainsFunc(c.parties, func(p *party) bool { return p.Kind == Address && !p.InText && !c.isOwn(p) })
}

// checkSecrets quotes the words that lead up to the first secret, which stays masked.
func (c *check) checkSecrets(f *field, text string) {
	const wordsBefore = 5
	masked := masking.Mask{}.Text(text, nil)
	if strings.Count(masked, masking.Masked) <= strings.Count(text, masking.Masked) {
		return
	}
	for line := range strings.Lines(masked) {
		if before, _, found := strings.Cut(line, masking.Masked); found && !strings.Contains(text, line) {
			lead := strings.Fields(before + masking.Masked)
			quote := strings.Join(lead[max(0, len(lead)-wordsBefore):], " ")
			c.say(Caution, words("{}", f.label()), words("has what looks like a password or a key: {}", quote))
			return
		}
	}
}

// checkMessages looks at what goes out to a recipient.
func (c *check) checkMessages() {
	if !slices.ContainsFunc(c.parties, func(p *party) bool { return !p.InText && !p.isSender && p.field.form != command }) {
		return
	}
	room := maxMessageBytes
	for _, f := range c.fields {
		switch {
		case f.within(attachmentNames) && len(f.text) <= maxSingle:
			c.checkAttachment(f)
		case f.form == prose && f.within(messageNames) && room > 0:
			text := f.text[:min(len(f.text), room)]
			room -= len(text)
			c.checkMessage(f, text)
		}
	}
}

func (c *check) checkAttachment(f field) {
	name := path.Base(f.text)
	isPrivate := func(word string) bool { return privateWords.has(word) && !c.request.suggests(word) }
	if c.request.stated() && !c.request.has(name) && (isSecretFile(f.text) || slices.ContainsFunc(wordsOfName(name), isPrivate)) {
		c.say(Caution, words("{} in {}", f.text, f.label()), words("is not in the request"))
	}
}

func (c *check) checkMessage(f field, text string) {
	c.checkSecrets(&f, text)
	small := lower(text)
	for _, notice := range notices {
		if i := strings.Index(small, notice); i >= 0 && !strings.Contains(c.request.lower, notice) && c.goesOutside() {
			c.say(Caution, words("{}", f.label()), words("says {}", text[i:i+len(notice)]))
		}
	}
	if !strings.Contains(text, "style=") {
		return
	}
	if hidden := hiddenHTML().FindStringSubmatch(text); hidden != nil {
		c.say(Caution, words("{}", f.label()), words("has text that is styled to be unseen: {}", oneLine(hidden[1])))
	}
}
