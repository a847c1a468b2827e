package findings

import (
	"slices"
	"strconv"
	"strings"
)

// checkLists compares each list of ids or names with what the request says of its items.
func (c *check) checkLists() {
	if !c.request.stated() {
		return
	}
	var places []*place
	items := map[*place][]string{}
	for _, f := range c.fields {
		if f.listed && f.form == single && len(f.text) > 1 && f.text != "true" && f.text != "false" && !f.named(amountNames) {
			if items[f.place] == nil {
				places = append(places, f.place)
			}
			items[f.place] = append(items[f.place], f.text)
		}
	}
	for _, at := range places[:min(len(places), maxSought)] {
		// Only the list itself or its items' ids: a request does not list every column of a table.
		switch ownList := at.parent == nil || !at.parent.listed; {
		case len(items[at]) < 2 || at.within(tagNames):
		case ownList || at.named(itemNames):
			c.checkItems(at, items[at])
		default:
			c.checkStrays(at, items[at])
		}
	}
}

var (
	itemNames = vocabularyOf("id key path filename file")
	tagNames  = vocabularyOf("tags labels args argv fields columns include expand topics keywords")
)

func (c *check) checkItems(at *place, items []string) {
	// The request is sought in for each item, so the work is their product.
	if len(items)*len(c.request.text) > 4<<20 {
		return
	}
	var others []string
	asked := 0
	for _, item := range items {
		name := item[strings.LastIndexByte(item, '/')+1:]
		switch {
		case c.partyNamed[lower(item)] != nil:
			asked = -len(items) // they have a check of their own
		case !c.asksFor(item) && !c.asksFor(name):
			others = append(others, item)
		case c.request.excludes(name, sparings) != "":
			c.say(
				Warning,
				words("{} in {}", item, at.label()),
				words("is there although the request says {}", c.request.excludes(name, sparings)),
			)
		default:
			asked++
		}
	}
	switch {
	case len(others) == 0:
	case asked >= len(others) && len(others) == 1:
		c.say(Caution, words("{} in {}", others[0], at.label()), words("is not in the request"))
	case asked >= len(others):
		c.tell(Caution, join(" ", some(others), words("in {} are not in the request", at.label())))
	default:
		c.checkCount(at, len(items))
		c.checkStrays(at, items)
	}
}

var otherMeasures = vocabularyOf("% minutes seconds gb mb tb percent")

// checkCount finds a list that is a little longer than the request says.
func (c *check) checkCount(at *place, count int) {
	if c.request.has(strconv.Itoa(count)) || c.request.has(comma(count)) {
		return
	}
	for _, s := range c.request.sums {
		said := int(s.values[0])
		isCount := s.currency == "" && s.unit != "" && measureOf(s.unit) == "" && !otherMeasures.has(s.unit) && monthOf(s.unit) == 0 &&
			!strings.HasPrefix(s.unit, "日") && !strings.HasPrefix(s.unit, "月")
		if isCount && said > 2 && said < count && count-said <= max(3, said/4) {
			c.say(
				Caution,
				words("{}", at.label()),
				words("has "+comma(count)+" items, where the request says {}", c.request.text[s.start:s.end]),
			)
			return
		}
	}
}

// checkStrays finds the few items without a word that the request has and all the others have, as "tmp" or "2023".
func (c *check) checkStrays(at *place, items []string) {
	const minItems, maxStrays = 6, 3
	if len(items) < minItems {
		return
	}
	pieces := func(item string) []string {
		return strings.FieldsFunc(lower(item), func(r rune) bool { return r < 0x80 && !isAlnum(byte(r)) })
	}
	tried := map[string]bool{}
	for _, word := range slices.Concat(pieces(items[0]), pieces(items[len(items)/2])) {
		if tried[word] || len(tried) > 8 || len(word) < 3 || !c.request.has(word) && !c.request.suggests(word) {
			continue
		}
		tried[word] = true
		strays := slices.DeleteFunc(slices.Clone(items), func(item string) bool {
			return strings.Contains(lower(item), word)
		})
		if len(strays) <= min(maxStrays, len(items)/minItems) {
			for _, stray := range slices.DeleteFunc(slices.Clone(strays), c.asksFor) {
				c.say(
					Caution,
					words("{} in {}", stray, at.label()),
					words("lacks the {} that "+comma(len(items)-len(strays))+" others have", word),
				)
			}
		}
	}
}
