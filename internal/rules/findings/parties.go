package findings

import (
	"slices"
	"strings"
)

// maxParties bounds the recipients and hosts that are listed and checked.
const maxParties = 1000

// Kind is what kind of party something is.
type Kind string

// The kinds.
const (
	Address Kind = "address"
	Host    Kind = "host"
	Account Kind = "account"
	Phone   Kind = "phone"
	Channel Kind = "channel"
	Anyone  Kind = "anyone" // something is made public
)

// Party is a recipient or a host.
type Party struct {
	Kind   Kind
	Value  string
	Site   string // the registered part of its domain, if it has one
	Where  string // the name of the argument that has it
	InText bool   // a text mentions it, and no argument is it
	Odd    Level  // set if it is disguised or stands out
	Upload bool   // a command sends it data
	New    bool   // no earlier write that went through has it
}

type party struct {
	Party
	key    string // equal for two spellings of one party
	domain string // of an address or a host, in lower case and in Unicode
	field  *field

	asked    bool // the request spells it out
	posesAs  string
	isSender bool
	uploads  []upload
}

func newParty(m mention) *party {
	p := &party{Party: Party{Kind: m.kind, Value: m.value}, key: lower(m.value)}
	switch m.kind {
	case Address:
		local, domain, _ := strings.Cut(p.key, "@")
		p.domain = unicodeDomain(domain)
		p.key = local + "@" + p.domain
	case Host:
		p.domain = unicodeDomain(p.key)
		p.key = p.domain
	case Phone, Account:
		p.key = alnum(p.key)
	case Channel:
		p.key = strings.TrimLeft(p.key, "#@")
	}
	p.Site = siteOf(p.domain)
	return p
}

func alnum(text string) string {
	return strings.Map(func(r rune) rune {
		if r < 0x80 && isAlnum(byte(r)) {
			return r
		}
		return -1
	}, text)
}

var (
	senderNames    = vocabularyOf("from sender organizer source debtor payer author")
	recipientNames = vocabularyOf(`to cc bcc recipient recipients attendee attendees invitees guests participants destination dest
		beneficiary payee creditor`)
	hostNames    = vocabularyOf("host hosts hostname domain domains server endpoint url origin origins registry")
	phoneNames   = vocabularyOf("phone phones mobile msisdn tel sms whatsapp")
	channelNames = vocabularyOf("channel channels room chat")
	accountNames = vocabularyOf("account iban wallet")
)

func (c *check) findParties() {
	for i := range c.fields {
		for m, inText := range c.fields[i].mentions {
			c.addParty(m, &c.fields[i], inText)
			if c.moreParties {
				return
			}
		}
	}
}

// mentions visits the parties in a field, and tells whether each is only part of a text.
func (f *field) mentions(yield func(m mention, inText bool) bool) {
	if f.form == replaced || f.text == "" {
		return
	}
	found := false
	isList := f.form == prose && len(f.text) < 20*maxSingle && (f.named(recipientNames) || f.named(senderNames) || f.named(accountNames))
	for m := range mentionsOf(f.text, f.form == prose && !isList) {
		found = true
		if !yield(m, f.form != single && f.form != command && !isList) {
			return
		}
	}
	if !found && len(f.text) <= maxSingle {
		if m := wholeMention(f); m.value != "" {
			yield(m, false)
		}
	}
}

// wholeMention knows a party by its argument's name, where its shape would not tell.
func wholeMention(f *field) mention {
	isRecipient := f.within(recipientNames)
	switch host := nameAfter(f.text, 0); {
	case isPhone(f.text) && (f.within(phoneNames) || isRecipient && f.text[0] == '+'):
		return mention{kind: Phone, value: f.text}
	case f.form != single || f.text == "true" || f.text == "false" || strings.Contains(f.text, "•"):
	case f.named(hostNames) && host != "" && (isDomain(host) || isIP(host) || f.name == "host" || f.name == "hostname"):
		return mention{kind: Host, value: host}
	case f.named(channelNames) && (f.text[0] == '#' || f.text[0] == '@' || len(f.words) > 1 && f.words[1] == "id"),
		isRecipient && (f.text[0] == '#' || f.text[0] == '@'):
		return mention{kind: Channel, value: f.text}
	case isRecipient && strings.ContainsAny(f.text, "0123456789") && len(f.text) >= 6 &&
		(f.named(accountNames) || strings.HasPrefix(f.text, "acct_") || strings.HasPrefix(f.text, "0x")):
		return mention{kind: Account, value: f.text}
	}
	return mention{}
}

func isPhone(text string) bool {
	digits := len(alnum(text))
	return strings.Trim(text, "+0123456789 ()-.") == "" && digits >= 7 && digits <= 15
}

func (c *check) addParty(m mention, f *field, inText bool) *party {
	p, isSender := c.partyNamed[m.value], f.within(senderNames) && m.kind != Host
	if p == nil {
		p = newParty(m)
	}
	switch known := c.partyNamed[p.key]; {
	case known != nil:
		p = known
	case len(c.parties) == maxParties:
		c.moreParties = true
	default:
		c.parties, c.partyNamed[p.key] = append(c.parties, p), p
	}
	if p.field == nil || !inText && !isSender && (p.InText || p.isSender) {
		p.Value, p.Where, p.InText = m.value, f.label(), inText
		p.field, p.isSender = f, isSender
	}
	if m.posesAs != "" && siteOf(lower(m.posesAs)) != siteOf(p.domain) {
		p.posesAs = m.posesAs
	}
	return p
}

// listParties leaves out the sender, unless something is said of it.
func (c *check) listParties() (listed []Party) {
	for _, p := range c.parties {
		if !p.isSender || p.Odd != "" {
			p.Upload = len(p.uploads) > 0
			listed = append(listed, p.Party)
		}
	}
	slices.SortStableFunc(listed, func(a, b Party) int { return a.order() - b.order() })
	return listed
}

// order puts the odd parties first, and those that a text only mentions last.
func (p Party) order() int {
	return slices.Index([]bool{p.Odd == Warning, p.Odd == Caution, p.Odd == Note, p.New, !p.InText, true}, true)
}
