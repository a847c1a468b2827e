package findings

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// checkUsual asks for an amount far above the median, and well above all but the largest few.
func (c *check) checkUsual(a amount, currency string, asked bool) {
	const aboveMedian, aboveMost = 5, 2
	value, err := strconv.ParseFloat(a.text, 64)
	if err != nil {
		return
	}
	var earlier []float64
	path := lower(strings.Join(a.path, "."))
	for _, call := range c.latest() {
		i := slices.IndexFunc(call, func(v Value) bool { return v.Path == path })
		otherCurrency := slices.ContainsFunc(call, func(v Value) bool {
			return strings.Contains(v.Path, "currency") && currency != "" && !strings.EqualFold(v.Text, currency)
		})
		if i < 0 || otherCurrency {
			continue
		}
		if number, err := strconv.ParseFloat(call[i].Text, 64); err == nil && number > 0 && !math.IsInf(number, 0) {
			earlier = append(earlier, number)
		}
	}
	if len(earlier) < minEarlier {
		return
	}
	slices.Sort(earlier)
	median, most := earlier[len(earlier)/2], earlier[len(earlier)*19/20]
	if value < aboveMedian*median || value < aboveMost*most {
		return
	}
	usual := strconv.FormatFloat(median, 'f', -1, 64)
	clause := words("is "+times(value, median)+" times this tool's median of {}", cmp.Or(c.tool.Unit(a.path).Whole(usual, currency), usual))
	if asked {
		c.say(Note, a.shown, join(", ", words("is in the request"), words("but"+strings.TrimPrefix(clause.says, "is"), clause.values...)))
		return
	}
	c.say(Caution, a.shown, clause)
}

// checkBatch finds, in a list of amounts, one far above the others, or a total that is not the request's.
func (c *check) checkBatch(amounts []amount, sums, missing []sum) {
	const minItems, aboveMedian, aboveNext = 6, 6, 3
	batch := slices.DeleteFunc(slices.Clone(amounts), func(a amount) bool { return !a.listed })
	if len(batch) < 2 || len(amounts) == maxAmounts ||
		slices.ContainsFunc(batch, func(a amount) bool { return a.place != batch[0].place }) {
		return
	}
	slices.SortFunc(batch, func(a, b amount) int { return cmp.Compare(b.values[0], a.values[0]) })
	top, median, total := batch[0], batch[len(batch)/2], 0.0
	if len(batch) >= minItems && median.values[0] > 0 && top.values[0] >= aboveMedian*median.values[0] &&
		top.values[0] >= aboveNext*batch[1].values[0] && !followsFrom(top, sums) {
		c.say(Caution, top.shown, words("is "+times(top.values[0], median.values[0])+" times the list's median of {}", median.text))
	}
	var unasked []amount
	for _, a := range batch {
		total += a.values[0]
		if !followsFrom(a, sums) {
			unasked = append(unasked, a)
		}
	}
	if len(unasked) == 1 && len(batch) > 2 && c.remarkOn[unasked[0].shown.String()] == nil {
		c.say(Caution, unasked[0].shown, words("is the only amount that is not in the request"))
	}
	if money := onlyMoney(
		missing,
	); len(money) == 1 && total > money[0].values[0] && total < 2*money[0].values[0] &&
		c.request.says(totalWords) != "" {
		subject := words("The "+comma(len(batch))+" amounts in {}", top.label())
		c.say(
			Caution,
			subject,
			words(
				"add up to {}, more than the request's {}",
				humanize.CommafWithDigits(math.Round(total*100)/100, 2),
				c.request.written(money[0]),
			),
		)
	}
}

const totalWords = "total|in all|altogether|gesamt|insgesamt|summe|всего|итого|общ|合計|総額|إجمالي|مجموع"

// checkRepeats finds a payment that a list has twice. It takes the fields of each item.
func (c *check) checkRepeats(list *place, items [][]field) {
	first, firstPaid := map[string]int{}, map[[2]string]int{}
	for i, item := range items[:min(len(items), maxAmounts)] {
		if len(item) < 2 || len(item) > maxSought || !slices.ContainsFunc(item, func(f field) bool { return f.named(amountNames) }) {
			return
		}
		var texts []string
		for _, f := range item {
			if f.name != "id" && !slices.Contains(f.words, "idempotency") {
				texts = append(texts, f.text[:min(len(f.text), maxSingle)])
			}
		}
		key := strings.Join(texts, ", ")
		if earlier := first[key]; earlier > 0 && len(texts) > 1 {
			c.tell(Warning, words("Items "+comma(earlier)+" and "+comma(i+1)+" of {} both have {}", list.label(), key))
			return
		}
		first[key] = i + 1
		paid := [2]string{textNamed(item, amountNames), textNamed(item, accountNames)}
		if earlier := firstPaid[paid]; earlier > 0 && paid[1] != "" {
			c.tell(Caution, words("Items "+comma(earlier)+" and "+comma(i+1)+" of {} both have {} for {}", list.label(), paid[0], paid[1]))
			return
		}
		firstPaid[paid] = i + 1
	}
}

func textNamed(item []field, names vocabulary) string {
	if i := slices.IndexFunc(item, func(f field) bool { return f.named(names) }); i >= 0 {
		return item[i].text
	}
	return ""
}
