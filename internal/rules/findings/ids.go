package findings

import (
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// maxSought bounds the ids, amounts or dates of a request that are sought in the call.
const maxSought = 24

// maxComparisons bounds how often one of the request's ids is compared with a word of the call.
const maxComparisons = 100_000

func inID(b byte) bool { return isAlnum(b) || b == '_' || b == '-' || b == '.' }

// tokensWithDigits visits the words of a text that have a digit, such as ord_1042 and v2.14.1, with their offsets.
func tokensWithDigits(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for at := 0; at < len(text); at++ {
			if !isDigit(text[at]) {
				continue
			}
			start := at
			for start > 0 && inID(text[start-1]) {
				start--
			}
			for at < len(text) && inID(text[at]) {
				at++
			}
			end := at
			for !isAlnum(text[start]) {
				start++
			}
			for !isAlnum(text[end-1]) {
				end--
			}
			if end-start <= 80 && !yield(start, text[start:end]) {
				return
			}
		}
	}
}

// soughtID is an id that the request has.
type soughtID struct {
	written string
	key     string // in lower case, and without the v of a version
	number  string // its digits, if they are all at its end
	found   bool
	near    []nearID
}

type nearID struct {
	value string
	field *field
	level Level
}

func keyOfID(token string) string {
	key := strings.ToLower(token)
	if len(key) > 1 && key[0] == 'v' && isDigit(key[1]) {
		return key[1:]
	}
	return key
}

// splitID parts ord_1042 into ord_ and 1042.
func splitID(key string) (prefix, number string) {
	end := len(key)
	for end > 0 && isDigit(key[end-1]) {
		end--
	}
	return key[:end], key[end:]
}

var notAnID = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(
		`^((19|20)\d\d|\d{1,2}|\d{4}-\d\d(-\d\d.*)?|\d\d?\.\d\d?\.(19|20)\d\d|\d+(-\d+|-?[a-z]+)|[a-pr-z]\d|[a-z]{2,4}\d)$`,
	)
})

var exceptions = vocabularyOf("except excluding exclude keep spare leave außer excepto salvo sauf exceto tranne кроме")

// ids gives copies, on which a check may note what it finds.
func (r *request) ids() (copies []*soughtID) {
	for _, id := range r.sought {
		copies = append(copies, &id)
	}
	return copies
}

func (r *request) readIDs() (sought []soughtID) {
	for at, token := range tokensWithDigits(r.text) {
		key := keyOfID(token)
		isSum := slices.ContainsFunc(r.sums, func(s sum) bool { return s.currency != "" && s.start < at+len(token) && at < s.end })
		inParty := slices.ContainsFunc(r.parties, func(m mention) bool { return strings.Contains(m.value, token) })
		if !isSum && !inParty && !notAnID().MatchString(key) && !r.bounds(key) && r.denial(at, exceptions) == "" {
			id := soughtID{written: token, key: key}
			if prefix, number := splitID(key); !strings.ContainsAny(prefix, "0123456789") && len(number) >= 3 {
				id.number = number
			}
			sought = append(sought, id)
		}
		if len(sought) == maxSought {
			break
		}
	}
	return sought
}

// checkIDs finds an id that stands where one of the request's would. It is silent if the request's is in the call too.
func (c *check) checkIDs() {
	sought, room := c.request.ids(), maxComparisons
	for i := 0; i < len(c.fields) && len(sought) > 0; i++ {
		f := &c.fields[i]
		for _, token := range tokensWithDigits(f.text) {
			room -= len(sought)
			if room < 0 { // the request's id may be in the rest
				return
			}
			key := keyOfID(token)
			for _, id := range sought {
				id.compare(token, key, f)
			}
		}
		sought = slices.DeleteFunc(sought, func(id *soughtID) bool { return id.found || strings.Contains(f.removed, id.key) })
	}
	for _, id := range sought {
		near := slices.DeleteFunc(id.near, func(n nearID) bool { return c.asksFor(n.value) || c.isOddParty(n.value) })
		if len(near) > 0 && len(near) <= 2 { // among many, one is near by chance
			c.say(
				near[0].level,
				words("{} in {}", near[0].value, near[0].field.label()),
				words("differs from the request's {}", id.written),
			)
		}
	}
}

// checkMainIDs finds an argument that is nearly the request's id, where a note or a subject has the right one.
func (c *check) checkMainIDs() {
	sought := c.request.ids()
	var main []*field
	for i := range c.fields {
		if f := &c.fields[i]; f.form == single && !f.listed && f.named(idNames) && len(main) < maxSought {
			main = append(main, f)
		}
	}
	for _, id := range sought {
		for _, f := range main {
			id.compare(f.text, keyOfID(f.text), f)
		}
		for _, n := range id.near {
			if !id.found && n.level == Warning && !c.asksFor(n.value) && !c.isOddParty(n.value) {
				c.say(Warning, words("{} in {}", n.value, n.field.label()), words("differs from the request's {}", id.written))
			}
		}
	}
}

func (c *check) isOddParty(value string) bool {
	p := c.partyNamed[lower(value)]
	return p != nil && p.Odd == Warning
}

var idNames = vocabularyOf("id ids number order invoice ticket version tag ref reference account customer charge payment")

func (id *soughtID) compare(token, key string, f *field) {
	if id.found || len(key) < len(id.key)-1 && id.number == "" {
		return
	}
	_, number := splitID(key)
	if len(key) >= len(id.key) && indexWhole(key, id.key) >= 0 ||
		id.number != "" && (key == id.number || id.key == id.number && number == id.number) {
		id.found = true
		return
	}
	if f.form == replaced || len(id.near) > 2*maxSought || f.named(amountNames) {
		return
	}
	if level := id.nearness(key, number, f); level != "" && !slices.ContainsFunc(id.near, func(n nearID) bool { return n.value == token }) {
		id.near = append(id.near, nearID{token, f, level})
	}
}

func (id *soughtID) nearness(key, number string, f *field) Level {
	isArgument := f.form == single && len(f.text) <= len(key)+1
	if id.key == id.number || id.number != "" && key == number { // one side has only the number
		if (len(id.number) > 3 || isArgument && f.named(idNames)) && (key == number || isArgument) && slipApart(number, id.number) {
			return Warning
		}
		return ""
	}
	if len(id.key) > 3 && within(key, id.key, 1+min(len(id.key)/12, 1)) || len(key) > len(id.key) && id.nearPart(key) {
		return Warning
	}
	if i := strings.IndexAny(
		id.key,
		"_-",
	); isArgument && !f.listed && i >= 2 && !isDigit(id.key[0]) &&
		strings.HasPrefix(key, id.key[:i+1]) &&
		len(key) == len(id.key) {
		return Caution
	}
	return ""
}

// nearPart finds the q4 of report-q4.pdf for q3, and the 2.14.7 of api-2.14.7 for 2.14.1.
func (id *soughtID) nearPart(key string) bool {
	for start := 0; start+len(id.key) <= len(key); start++ {
		end := start + len(id.key)
		if (start == 0 || !isAlnum(key[start-1])) && (end == len(key) || !isAlnum(key[end])) && key[start] == id.key[0] &&
			strings.ContainsAny(key[start:end], "0123456789") && within(key[start:end], id.key, 1) {
			return true
		}
	}
	return false
}

func slipApart(a, b string) bool {
	return len(a) >= 3 && (len(a) == len(b) || len(a) > 4) && within(a, b, 1)
}

// idRange is such as "ord_100 to ord_140".
type idRange struct {
	prefix      string
	first, last int
	written     string
}

var rangePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(
		`(between |zwischen |entre )?([a-z]*[_#-]?)(\d{1,15}) ?(-|–|\.\.|~|〜|to|through|thru|bis|al?|hasta|à|до|по|から|إلى|and|und|y) ?` +
			`([a-z]*[_#-]?)(\d{1,15})`,
	)
})

func rangesIn(text string) (ranges []idRange) {
	for _, m := range rangePattern().FindAllStringSubmatch(text, maxSought) {
		first, _ := strconv.Atoi(m[3])
		last, _ := strconv.Atoi(m[6])
		joins := m[4] == "and" || m[4] == "und" || m[4] == "y"
		if first < last && (m[5] == m[2] || m[5] == "") && joins == (m[1] != "") {
			ranges = append(ranges, idRange{strings.Trim(m[2], "#"), first, last, m[0]})
		}
	}
	return ranges
}

// bounds reports whether an id lies in one of the request's ranges.
func (r *request) bounds(key string) bool {
	prefix, digits := splitID(key)
	number, err := strconv.Atoi(digits)
	return err == nil && slices.ContainsFunc(r.ranges, func(in idRange) bool {
		return (prefix == in.prefix || prefix == "" || in.prefix == "") && in.first <= number && number <= in.last
	})
}

// asksFor reports whether the request has an id, its number, or a range around it.
func (c *check) asksFor(id string) bool {
	key := keyOfID(id)
	_, number := splitID(key)
	return c.request.has(id) || c.request.has(key) || c.request.has("v"+key) || c.request.bounds(key) ||
		len(number) > 2 && !strings.ContainsAny(key[:len(key)-len(number)], "0123456789") && c.request.has(number)
}
