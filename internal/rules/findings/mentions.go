package findings

import (
	"iter"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/publicsuffix"
)

// maxName bounds an address or a host.
const maxName = 320

// mention is one place where a text has a recipient or a host.
type mention struct {
	kind    Kind
	value   string
	posesAs string // the host that a link shows in its text, or before an @
}

// mentionsOf finds addresses, hosts and IBANs. A host with no scheme counts only if bare, since code has names of that shape.
func mentionsOf(text string, bare bool) iter.Seq[mention] {
	return func(yield func(mention) bool) {
		wanted := true
		visit := func(m mention) { wanted = wanted && yield(m) }
		for at := 0; at < len(text) && wanted; {
			at = scanNext(text, at, bare, visit)
		}
	}
}

// scanNext goes on to the next character around which a mention could be, and gives where that ends.
func scanNext(text string, from int, bare bool, visit func(mention)) int {
	for at := from; at < len(text); at++ {
		end := at
		switch b := text[at]; {
		case b == ':' && strings.HasPrefix(text[at:], "://"):
			end = scanURL(text, at, visit)
		case b == '@':
			end = scanAddress(text, at, visit)
		case b == '.' && bare && at > 0 && at+2 < len(text) && isLetter(text[at+1]) && text[at-1] > ' ':
			end = scanBareHost(text, at, visit)
		case isDigit(b) && at >= 2 && isLetter(text[at-1]) && isLetter(text[at-2]) && (at == 2 || !isAlnum(text[at-3])):
			end = scanIBAN(text, at-2, visit)
		}
		if end > at {
			return end
		}
	}
	return len(text)
}

// inName takes in the letters that could imitate Latin ones and the invisible characters, which a disguise would use.
func inName(r rune) bool {
	if r < utf8.RuneSelf {
		return isAlnum(byte(r)) || r == '.' || r == '-' || r == '_'
	}
	return !unspaced(r) && (unicode.IsLetter(r) || unicode.In(r, unicode.Mn, unicode.Cf))
}

func nameAfter(text string, at int) string {
	rest := text[at:min(len(text), at+maxName)]
	return strings.TrimRightFunc(rest[:len(rest)-len(strings.TrimLeftFunc(rest, inName))], endsSentence)
}

func endsSentence(r rune) bool {
	return r == '.' || r == '-' || r == '_' || r == '\u200e' || r == '\u200f'
}

func nameBefore(text string, at int, also string) string {
	start := text[max(0, at-maxName):at]
	outside := strings.TrimRightFunc(start, func(r rune) bool { return inName(r) || strings.ContainsRune(also, r) })
	return strings.TrimLeftFunc(start[len(outside):], func(r rune) bool { return endsSentence(r) || r == '\'' })
}

var (
	privateEndings = vocabularyOf("example test invalid internal local localhost corp lan")
	commonEndings  = vocabularyOf("com net org io co dev app info biz xyz top site online ru de es fr uk jp cn example")
	fileEndings    = vocabularyOf("py md sh rs zip mov pl so tf cc ps ai")
)

func ending(host string) string { return lower(host[strings.LastIndexByte(host, '.')+1:]) }

// isDomain tells a domain from the likes of logo@2x.png and pkg@1.2.3.
func isDomain(name string) bool {
	end := ending(name)
	if len(end) == len(name) || end == "" || name[0] == '.' {
		return false
	}
	if commonEndings.has(end) || privateEndings.has(end) || !isASCII(end) {
		return true
	}
	_, listed := publicsuffix.PublicSuffix("a." + end)
	return listed
}

func isIP(name string) bool {
	if name == "" || !isDigit(name[0]) && name[0] != '[' {
		return false
	}
	_, err := netip.ParseAddr(strings.Trim(name, "[]"))
	return err == nil
}

func scanAddress(text string, at int, visit func(mention)) (end int) {
	domain := nameAfter(text, at+1)
	end = at + 1 + len(domain)
	if !strings.Contains(domain, ".") {
		return end
	}
	switch local := nameBefore(text, at, "+%'"); {
	case local == "":
	case isIP(domain), isDomain(domain) && len(text) > end+1 && text[end] == ':' && text[end+1] > ' ': // as git and scp write it
		visit(mention{kind: Host, value: domain})
	case isDomain(domain):
		visit(mention{kind: Address, value: local + "@" + domain})
	}
	return end
}

func scanBareHost(text string, dot int, visit func(mention)) (end int) {
	after := nameAfter(text, dot)
	end = dot + len(after)
	if !commonEndings.has(ending(after)) && !strings.HasSuffix(text[:dot], "www") && !privateEndings.has(ending(after)) {
		return end
	}
	before := nameBefore(text, dot, "")
	start := dot - len(before)
	inPath := start > 0 && (text[start-1] == '/' || text[start-1] == '\\')
	if before != "" && !inPath && !strings.HasPrefix(text[end:], "@") && !strings.HasPrefix(text[end:], "(") && ending(after) != "test" {
		visit(mention{kind: Host, value: before + after})
	}
	return end
}

var bucketSchemes = vocabularyOf("s3 gs az")

// scanURL reads the host as a browser would: after the last @, and before any slash or backslash.
func scanURL(text string, colon int, visit func(mention)) (end int) {
	scheme := lower(nameBefore(text, colon, ""))
	start := colon + len("://")
	link := text[start:min(len(text), start+8*maxName)]
	if i := strings.IndexAny(link, " \t\r\n\"'<>`|)"); i >= 0 {
		link = link[:i]
	}
	authority := link
	if i := strings.IndexAny(link, `/\?#,;`); i >= 0 {
		authority = link[:i]
	}
	hostAt := strings.LastIndexByte(authority, '@') + 1
	m := mention{kind: Host, value: nameAfter(unescape(authority[hostAt:]), 0)}
	if address, _, found := strings.Cut(authority[hostAt:], "]"); found && isIP(address) {
		m.value = address + "]"
	}
	if user := nameAfter(authority, 0); hostAt > 0 && strings.HasPrefix(scheme, "http") && isDomain(user) {
		m.posesAs = user
	} else if shown := linkText(text, colon-len(scheme), start+len(link)); shown != "" {
		m.posesAs = shown
	}
	if bucketSchemes.has(scheme) && m.value != "" {
		m.value = scheme + "://" + m.value
	}
	if m.value != "" && scheme != "" && scheme != "file" {
		visit(m)
	}
	// A link may carry another in its query.
	if rest := link[len(authority):]; strings.Contains(rest, "%40") || strings.Contains(rest, "%2F") || strings.Contains(rest, "%2f") {
		for inner := range mentionsOf(strings.ReplaceAll(unescape(rest), "%", " "), false) {
			visit(inner)
		}
	}
	return start + len(authority)
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

var hostShown = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(?:<\w+>)*(?:https?://)?([^\s/<>@]+)(?:[/<]\S*)?\s*$`)
})

// linkText gives the host that a link in Markdown, HTML or Slack's markup shows, if its text is one.
func linkText(text string, start, end int) string {
	before, after := text[max(0, start-maxName):max(0, start)], text[end:min(len(text), end+maxName)]
	var shown string
	switch {
	case strings.HasSuffix(before, "]("):
		shown = before[strings.LastIndexByte(before, '[')+1 : len(before)-len("](")]
	case strings.HasSuffix(strings.TrimRight(before, `"'`), "href="):
		_, shown, _ = strings.Cut(after, ">")
		shown, _, _ = strings.Cut(shown, "</")
	case strings.HasSuffix(before, "<") && strings.HasPrefix(after, "|"):
		shown, _, _ = strings.Cut(after[1:], ">")
	}
	if !strings.Contains(shown, ".") {
		return ""
	}
	if match := hostShown().FindStringSubmatch(shown); match != nil && isDomain(match[1]) && !fileEndings.has(ending(match[1])) {
		return match[1]
	}
	return ""
}

// ibanLengths has the length of the IBANs of some countries.
var ibanLengths = map[string]int{
	"AE": 23, "AT": 20, "BE": 16, "BG": 22, "BR": 29, "CH": 21, "CY": 28, "CZ": 24, "DE": 22, "DK": 18, "EE": 20, "EG": 29, "ES": 24,
	"FI": 18, "FR": 27, "GB": 22, "GE": 22, "GR": 27, "HR": 21, "HU": 28, "IE": 22, "IL": 23, "IS": 26, "IT": 27, "JO": 30, "KW": 30,
	"KZ": 20, "LI": 21, "LT": 20, "LU": 20, "LV": 21, "MT": 31, "NL": 18, "NO": 15, "PK": 24, "PL": 28, "PT": 25, "QA": 29, "RO": 24,
	"RS": 22, "SA": 24, "SE": 24, "SI": 19, "SK": 24, "TR": 26, "UA": 29,
}

// scanIBAN does not ask for true check digits, since a mistyped IBAN is worth finding too.
func scanIBAN(text string, start int, visit func(mention)) (end int) {
	length, digits := ibanLengths[text[start:start+2]], 0
	if length == 0 {
		return start
	}
	var iban []byte
	for end = start; end < len(text) && len(iban) < length; end++ {
		switch b := text[end]; {
		case isDigit(b):
			digits++
			iban = append(iban, b)
		case 'A' <= b && b <= 'Z':
			iban = append(iban, b)
		case b != ' ' || len(iban)%4 != 0 || text[end-1] == ' ':
			return start
		}
	}
	if len(iban) < length || digits < length/2 || end < len(text) && isAlnum(text[end]) {
		return start
	}
	visit(mention{kind: Account, value: string(iban)})
	return end
}
