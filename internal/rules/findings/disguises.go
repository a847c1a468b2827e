package findings

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mtibben/confusables"
	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"
)

// maxReferences bounds the domains from one source that each party is compared with.
const maxReferences = 40

var (
	channelInText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`#\pL[\pL\d_-]+`) })
	phoneInText   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\+\d[\d ()-]{6,18}\d`) })
	everydaySites = sync.OnceValue(func() (sites []reference) {
		for _, site := range slices.Concat(slices.Sorted(maps.Keys(everyday)), slices.Sorted(maps.Keys(freeMail))) {
			sites = append(sites, reference{name: site})
		}
		return sites
	})
)

// reference is a name that a disguise might imitate, and the words that say where it is from.
type reference struct{ name, where string }

// checkDisguise reports whether a party looks like another, which also says that it is not that one.
func (c *check) checkDisguise(p *party, asked bool, co *company, past *pastParties) bool {
	if p.posesAs != "" {
		c.sayOf(p, Warning, words("is where a link goes that reads as {}", p.posesAs))
	}
	if odd := oddLetter(p.key, true); odd.says != "" {
		if p.key != lower(p.Value) && p.domain != "" {
			c.sayOf(p, Warning, words("is punycode for {}", p.domain))
		}
		c.sayOf(p, Warning, odd)
	}
	if !asked {
		c.checkResemblance(p, co, past)
	}
	if p.Odd == "" && p.Kind == Account && ibanLengths[p.Value[:2]] == len(p.Value) && !ibanChecks(p.Value) {
		c.sayOf(p, Caution, words("has the wrong check digits for an IBAN"))
	}
	return p.Odd == Warning
}

func (c *check) checkResemblance(p *party, co *company, past *pastParties) {
	for _, other := range co.asked[p.Kind] {
		if c.partyNamed[other.key] == nil && mistakable(p, other) {
			c.sayOf(p, Warning, words("differs from the request's {}", other.Value))
			return
		}
	}
	site := p.Site
	if site == "" || co.sites[site] || everyday.has(site) || freeMail.has(site) || past.sites[site] || isLocal(p.domain) {
		return
	}
	like := resembled(p.domain, co.domains)
	for _, sites := range [][]reference{past.domains, co.commonSites(site), everydaySites()} {
		like = cmp.Or(like, misspelt(site, sites))
	}
	if like.name != "" {
		c.sayOf(p, Warning, join(" ", words("only resembles {}", like.name), words(like.where)))
	}
}

// commonSites are those that more of the call's recipients are at than this one.
func (co *company) commonSites(site string) (common []reference) {
	if len(co.atSite) > maxReferences {
		return nil
	}
	for other, count := range co.atSite {
		if count > co.atSite[site] {
			common = append(common, reference{other, "of other recipients"})
		}
	}
	slices.SortFunc(common, func(a, b reference) int { return strings.Compare(a.name, b.name) })
	return common
}

// phonesAndChannels are sought only in the request. In a call's texts they would seldom be recipients.
func (r *request) phonesAndChannels() (found []mention) {
	for _, value := range phoneInText().FindAllString(r.text, maxReferences) {
		found = append(found, mention{kind: Phone, value: value})
	}
	for _, value := range channelInText().FindAllString(r.text, maxReferences) {
		found = append(found, mention{kind: Channel, value: value})
	}
	return found
}

func mistakable(p, other *party) bool {
	if p.Kind == Host {
		return p.Site != other.Site && resembled(p.domain, []reference{{name: other.Site}}).name != ""
	}
	name, _, _ := strings.Cut(p.key, "@")
	otherName, _, _ := strings.Cut(other.key, "@")
	return name == otherName || within(p.key, other.key, 2) && len(name) > 3 || looksTheSame(p.key, other.key)
}

func unicodeDomain(domain string) string {
	if !strings.Contains(domain, "xn--") {
		return domain
	}
	if plain, err := idna.Punycode.ToUnicode(domain); err == nil && plain != "" {
		return plain
	}
	return domain
}

// siteOf gives the part of a host that somebody has registered.
func siteOf(host string) string {
	if strings.Count(host, ".") < 2 || isDigit(host[len(host)-1]) || strings.Contains(host, "/") {
		return host
	}
	if site, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return site
	}
	return host
}

// resembled finds the site that a host misspells, has under another ending, or has as a part of its own name.
func resembled(host string, sites []reference) reference {
	site := siteOf(host)
	name, _, _ := strings.Cut(site, ".")
	for _, other := range sites {
		otherName, _, _ := strings.Cut(other.name, ".")
		if other.name == site || isIP(other.name) || len(otherName) < 3 {
			continue
		}
		if alnum(name) == alnum(otherName) && isASCII(name) || strings.Contains("."+host, "."+other.name+".") ||
			len(otherName) > 3 && strings.Contains("-"+name+"-", "-"+otherName+"-") {
			return other
		}
	}
	return misspelt(site, sites)
}

// misspelt finds the site from which another differs by a slip, or by letters that look alike.
func misspelt(site string, sites []reference) reference {
	name, _, _ := strings.Cut(site, ".")
	slips := min(len(name)/5, 2)
	if isIP(site) {
		return reference{}
	}
	plain := skeleton(site)
	for _, other := range sites {
		if other.name != site && (slips > 0 && within(site, other.name, slips) || looksTheSame(plain, other.name)) {
			return other
		}
	}
	return reference{}
}

// looksTheSame takes rn for m, vv for w, 0 for o, and 1 and i for l, as well as what Unicode lists as confusable.
func looksTheSame(a, b string) bool {
	a, b = skeleton(a), skeleton(b)
	for a != "" && b != "" {
		var x, y byte
		x, a = firstShape(a)
		y, b = firstShape(b)
		if x != y {
			return false
		}
	}
	return a == b
}

func skeleton(name string) string {
	if isASCII(name) {
		return name
	}
	return latin(lower(confusables.Skeleton(name)))
}

func firstShape(text string) (shape byte, rest string) {
	switch {
	case strings.HasPrefix(text, "rn"):
		return 'm', text[2:]
	case strings.HasPrefix(text, "vv"):
		return 'w', text[2:]
	case text[0] == '0':
		return 'o', text[1:]
	case text[0] == '1', text[0] == 'i':
		return 'l', text[1:]
	}
	return text[0], text[1:]
}

// within reports whether so many slips turn one text into the other. A slip adds, drops or changes a byte, or swaps two.
func within(a, b string, slips int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	switch {
	case len(a) > len(b)+slips || len(b) > len(a)+slips:
		return false
	case a == "" || b == "":
		return true
	case slips == 0:
		return false
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return swapped && within(a[2:], b[2:], slips-1) || within(a[1:], b[1:], slips-1) || within(a[1:], b, slips-1) ||
		within(a, b[1:], slips-1)
}

// ibanChecks applies ISO 7064's MOD 97-10.
func ibanChecks(iban string) bool {
	rest := 0
	for _, b := range []byte(iban[4:] + iban[:4]) {
		if isDigit(b) {
			rest = (rest*10 + int(b-'0')) % 97
		} else {
			rest = (rest*100 + int(b-'A') + 10) % 97
		}
	}
	return rest == 1
}
