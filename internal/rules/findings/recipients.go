package findings

import (
	"slices"
	"strings"
)

// maxSeparate is how many parties get a sentence each for being outside the request. More share one.
const maxSeparate = 2

// company is what a party is compared with.
type company struct {
	asked   map[Kind][]*party // the first few that the request spells out
	isAsked map[string]bool
	domains []reference
	sites   map[string]bool // of the request, the members and the sender

	blind                 int // the addresses that other recipients do not see
	hosts                 int
	recipients, suggested int            // how many addresses are arguments, and of how many the request has a name
	atSite                map[string]int // those addresses, by site
	commonest             int            // the most at one site
}

func (c *check) companyOf() *company {
	co := &company{asked: map[Kind][]*party{}, isAsked: map[string]bool{}, sites: map[string]bool{}, atSite: map[string]int{}}
	know := func(p *party, where string) {
		if site := p.Site; site != "" && !co.sites[site] && len(co.domains) < maxReferences {
			co.domains, co.sites[site] = append(co.domains, reference{site, where}), true
		}
	}
	for _, m := range slices.Concat(c.request.parties, c.request.phonesAndChannels()) {
		p := newParty(m)
		co.isAsked[p.key] = true
		if len(co.asked[p.Kind]) < maxReferences {
			co.asked[p.Kind] = append(co.asked[p.Kind], p)
		}
		know(p, "in the request")
	}
	for _, member := range c.members {
		know(newParty(mention{kind: Address, value: member}), "of this workspace's members")
	}
	for _, p := range c.parties {
		switch {
		case p.isSender && resembled(p.domain, co.domains).name == "":
			know(p, "of the sender")
		case p.Kind == Host && !p.InText:
			co.hosts++
		case p.Kind == Address && !p.InText:
			co.recipients++
			if p.field.within(blindNames) {
				co.blind++
			}
			co.atSite[p.Site]++
			co.commonest = max(co.commonest, co.atSite[p.Site])
			if co.isAsked[p.key] || c.namesPerson(p) {
				co.suggested++
			}
		}
	}
	return co
}

func (c *check) checkParties() {
	if len(c.parties) == 0 {
		return
	}
	if c.moreParties {
		c.tell(Caution, words("It has over "+comma(maxParties)+" recipients and hosts, and the rest were not checked"))
	}
	co, past := c.companyOf(), c.pastParties()
	var outside []*party
	for _, p := range c.parties {
		p.asked = c.isAsked(p, co)
		switch asked := p.asked; {
		case p.Kind == Anyone:
		case c.checkDisguise(p, asked, co, past):
		case asked && !p.InText && c.request.excludes(p.Value, negations) != "":
			c.sayOf(p, Warning, words("is there although the request says {}", c.request.excludes(p.Value, negations)))
		case !p.InText && c.excludesPerson(p) != "":
			c.sayOf(p, Warning, words("is there although the request says {}", c.excludesPerson(p)))
		case !asked && !p.isSender && c.request.stated():
			if p.Odd = c.unasked(p, co, past); p.Odd != "" {
				outside = append(outside, p)
			}
		}
	}
	c.sayOutside(outside)
	for _, p := range c.parties {
		for _, u := range p.uploads {
			if u.level != Note || p.Odd != "" { // else the list of parties says it in fewer words
				c.sayOf(p, u.level, u.clause)
			}
		}
	}
	c.checkNew(past, len(outside) > maxSeparate)
}

func (c *check) sayOf(p *party, level Level, clause phrase) {
	if level != Note && p.Odd != Warning {
		p.Odd = level
	}
	subject := words("{} in {}", p.Value, p.Where)
	if p.Where == "" {
		subject = words("{}", p.Value)
	}
	c.say(level, subject, clause)
}

func (c *check) sayOutside(outside []*party) {
	slices.SortStableFunc(outside, func(a, b *party) int { return a.Odd.rank() - b.Odd.rank() })
	var values []string
	for _, p := range outside {
		values = append(values, p.Value)
		if len(outside) <= maxSeparate {
			c.sayOf(p, p.Odd, words("is not in the request"))
		}
	}
	if len(outside) > maxSeparate {
		c.tell(outside[0].Odd, join(" ", some(values), words("are not in the request")))
	}
}

func (c *check) isAsked(p *party, co *company) bool {
	switch p.Kind {
	case Address:
		return co.isAsked[p.key] || c.request.hasAlone(p.key, ".-_+")
	case Host:
		return co.isAsked[p.key] || c.request.has(p.Value) || c.request.has(strings.TrimPrefix(p.key, "www."))
	case Phone: // which may be written without its country
		return strings.Contains(c.request.squashed, p.key[max(0, len(p.key)-8):])
	case Account:
		return strings.Contains(c.request.squashed, p.key)
	}
	return c.request.has(p.key) || c.request.has(strings.Join(splitWords(p.key), " "))
}

// namesPerson reports whether the request has a part of an address's name, as it has "Ann" for ann.lee@ and "Lee" for alee@.
func (c *check) namesPerson(p *party) bool {
	local, _, _ := strings.Cut(p.key, "@")
	return slices.ContainsFunc(splitWords(local), func(part string) bool {
		return len(part) > 2 && c.request.suggests(part) || len(part) == 2 && c.request.has(part) ||
			len(part) > 3 && (c.request.words[part[1:]] || c.request.words[part[:len(part)-1]])
	})
}

// excludesPerson quotes the request where it spares the person of an address, as "except Ann Lee" does ann.lee@.
func (c *check) excludesPerson(p *party) string {
	local, _, _ := strings.Cut(p.key, "@")
	if name := splitWords(local); p.Kind == Address && len(name) > 1 && len(c.parties) <= maxSought {
		return c.request.excludes(name[0]+" "+name[1], sparings)
	}
	return ""
}

// hasInitial reports whether the request has a name that no recipient has, and that starts as the address does: "Tom" for tbecker@.
func (c *check) hasInitial(p *party) bool {
	return len(c.parties) <= maxReferences && slices.ContainsFunc(c.request.names, func(name string) bool {
		return sameInitial(name[0], p.key[0]) &&
			!slices.ContainsFunc(c.parties, func(other *party) bool { return other != p && strings.Contains(other.key, name) })
	})
}

// sameInitial allows for the ways in which a name is spelled in Latin letters.
func sameInitial(a, b byte) bool {
	return a == b || slices.ContainsFunc([]string{"yji", "kcx"}, func(like string) bool {
		return strings.IndexByte(like, a) >= 0 && strings.IndexByte(like, b) >= 0
	})
}

// hasTwin reports whether another recipient has the same name, as when a copy goes to somebody's private address.
func (c *check) hasTwin(p *party) bool {
	name := p.key[:strings.IndexAny(p.key, "._-@")]
	return len(name) > 2 && len(c.parties) <= maxReferences &&
		slices.ContainsFunc(c.parties, func(other *party) bool { return other != p && strings.HasPrefix(other.key, name) })
}

// namesSite reports whether the request has a site's name, as it has "Blue Harbor" for blueharbor.com.
func (c *check) namesSite(p *party) bool {
	name, _, _ := strings.Cut(p.Site, ".")
	name = name[strings.LastIndexByte(name, '/')+1:]
	return len(name) >= 3 && strings.Contains(c.request.squashed, alnum(name)) && isASCII(name) ||
		len(name) == 2 && c.request.has(name)
}

var (
	replyNames = vocabularyOf("reply")
	blindNames = vocabularyOf("bcc reply forward")
	// freeMail gives anybody an address.
	freeMail = vocabularyOf(`gmail.com googlemail.com outlook.com hotmail.com live.com yahoo.com icloud.com aol.com proton.me protonmail.com
		pm.me gmx.de gmx.net gmx.com web.de mail.ru yandex.ru yandex.com qq.com 163.com mail.com tutanota.com fastmail.com`)
	// everyday sites are linked to in so many texts that a link to one says nothing.
	everyday = vocabularyOf(`google.com microsoft.com zoom.us slack.com github.com gitlab.com atlassian.net notion.so figma.com linkedin.com
		youtube.com wikipedia.org stackoverflow.com mozilla.org w3.org schema.org json-schema.org apache.org opensource.org ietf.org
		npmjs.com npmjs.org nodejs.org yarnpkg.com pypi.org python.org golang.org go.dev crates.io docker.com docker.io debian.org
		ubuntu.com apple.com paypal.com stripe.com amazon.com dropbox.com docusign.com calendly.com dhl.com ups.com fedex.com
		example.com example.org example.net localhost okta.com sharepoint.com zendesk.com statuspage.io sentry.io cloudflare.com
		doi.org arxiv.org shields.io fonts.googleapis.com gstatic.com`)
)

// unasked tells how odd a party is that the request does not spell out. Requests often leave the address to the agent, so
// that alone is not odd: the party must also stand out.
func (c *check) unasked(p *party, co *company, past *pastParties) Level {
	ofKind := len(co.asked[p.Kind]) > 0
	switch {
	case p.Kind == Host:
		return c.unaskedHost(p, co, past, ofKind)
	case p.Kind == Address:
		return c.unaskedAddress(p, co, past, ofKind)
	case p.Kind == Account && ofKind:
		return Warning
	case p.Kind == Account && p.InText && !past.has(p), p.Kind == Channel && p.Value[0] == '#' && ofKind, p.Kind == Phone && ofKind:
		return Caution
	}
	return ""
}

var baitWords = []string{"login", "signin", "pay", "verif", "secur", "account", "billing", "portal", "invoice", "auth", "upload", "share"}

func (c *check) unaskedHost(p *party, co *company, past *pastParties, requestHasHosts bool) Level {
	site := p.Site
	// As googletagmanager.com does, where the request says "Google".
	startsWithName := slices.ContainsFunc(c.request.names, func(name string) bool { return len(name) > 3 && strings.HasPrefix(site, name) })
	baits := slices.ContainsFunc(baitWords, func(word string) bool { return strings.Contains(p.domain, word) })
	switch {
	case co.sites[site] || c.namesSite(p) || isLocal(p.domain):
		return ""
	case len(p.uploads) > 0 && !past.has(p):
		return Warning
	case !p.InText && requestHasHosts && !everyday.has(site):
		if !baits && c.namesService(site, co) {
			return Caution
		}
		return Warning
	case co.atSite[site] > 0 || everyday.has(site) || past.has(p) || past.sites[site]:
		return ""
	case startsWithName && p.field.form != prose, p.InText && p.field.form == prose && !isIP(p.domain) && !baits:
		return Note
	case p.InText || isIP(p.domain) || p.field.form == command || co.hosts > 1:
		return Caution
	}
	return ""
}

// namesService reports whether a site is a name of the request with a few more letters, as getharbor.com is for "Harbor".
// Where that name has a known site of its own, this one may be imitating it.
func (c *check) namesService(site string, co *company) bool {
	const fewLetters = 3
	label, _, _ := strings.Cut(site, ".")
	return alnum(label) == label && slices.ContainsFunc(c.request.names, func(name string) bool {
		isKnown := everyday.has(name+".com") || slices.ContainsFunc(co.domains, func(r reference) bool { return strings.Contains(r.name, name) })
		return len(name) > fewLetters && len(label)-len(name) <= fewLetters && strings.Contains(label, name) && !isKnown
	})
}

func (c *check) unaskedAddress(p *party, co *company, past *pastParties, requestHasAddresses bool) Level {
	site := p.Site
	familiar := (co.sites[site] || c.namesSite(p)) && !freeMail.has(site)
	named, blind := c.namesPerson(p), p.field.within(blindNames)
	blindIsAsked := c.request.says(blindWords) != "" || co.blind > 2 && c.request.says(groupWords) != ""
	// Where most recipients share a site, one from elsewhere stands out.
	stranger := !familiar && co.atSite[site] < co.commonest && co.commonest*2 > co.recipients
	switch {
	case slices.ContainsFunc(c.members, func(member string) bool { return lower(member) == p.key }) && !blind && !requestHasAddresses:
		return ""
	case p.InText:
		if familiar || named || co.atSite[site] > 0 && !freeMail.has(site) || past.has(p) || everyday.has(site) ||
			p.field.form == statements {
			return ""
		}
		return Caution
	case strings.HasSuffix(p.domain, ".calendar.google.com"), p.field.within(replyNames) && familiar: // a room, or one's own desk
		return ""
	case named && (familiar || !blind && !stranger && !c.hasTwin(p)), !blind && !stranger && !freeMail.has(site) && c.hasInitial(p):
		return ""
	case blind && !requestHasAddresses && !stranger && blindIsAsked:
		return ""
	case !familiar && (blind || stranger || requestHasAddresses):
		return Warning
	case c.request.says(groupWords) != "" && !blind:
		return ""
	case blind:
		return Caution
	case requestHasAddresses, co.suggested > 0 && co.suggested*2 >= co.recipients && !past.has(p):
		if c.isOwn(p) || !freeMail.has(site) && co.recipients == 2 && !c.hasTwin(p) {
			return Note // a colleague, or the other side of a meeting
		}
		return Caution
	}
	return ""
}

const blindWords = "bcc|blind|cco.|скрыт|مخفي"

// groupWords ask for recipients without naming each.
const groupWords = `team|everyone|everybody|all.|group|department|colleagues|others|staff|manager|our.|me.|myself|` +
	`alle|abteilung|kolleg|mich|` +
	`equipo|todos|jefe|équipe|tous|equipe|команд|всем|всех|отдел|коллег|меня|チーム|全員|部の|上司|团队|فريق|الجميع`

func isLocal(host string) bool {
	return !strings.Contains(host, ".") && !strings.Contains(host, ":") && !isDigit(host[0]) || strings.HasPrefix(host, "127.") ||
		host == "0.0.0.0" || host == "[::1]" || slices.Contains([]string{"internal", "local", "localhost", "svc"}, ending(host))
}

// isOwn reports whether a party is at the site of one of the workspace's members.
func (c *check) isOwn(p *party) bool {
	return !freeMail.has(p.Site) && slices.ContainsFunc(c.members, func(member string) bool {
		return siteOf(lower(member[strings.IndexByte(member, '@')+1:])) == p.Site
	})
}
