package findings

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

var (
	amountNames = vocabularyOf(`amount total price sum subtotal cents budget cost fee betrag summe preis importe monto precio montant valor
		credit refund salary`)
	notAmountNames = vocabularyOf("id ids count number percent pct rate days type date reason limit")
	currencyNames  = vocabularyOf("currency ccy währung moneda")
)

// maxAmounts bounds the amounts of a call that are checked.
const maxAmounts = 500

// amount is an argument that is money.
type amount struct {
	*field
	values []float64 // in whole units, the likeliest first
	shown  phrase
}

func (c *check) amounts(currency string) (found []amount) {
	for i := range c.fields {
		f := &c.fields[i]
		isAmount := f.named(amountNames) || f.name == "value" && f.parent.named(amountNames)
		if f.form != single || !isAmount || f.named(notAmountNames) || len(f.text) > 30 || len(found) == maxAmounts {
			continue
		}
		written := strings.TrimLeft(f.text, "-$€£")
		if written == "" || !isDigit(written[0]) || endOfNumber(written, 0) < len(written) {
			continue
		}
		a := amount{f, readings(written), words("{} in {}", f.text, f.label())}
		if plain, err := strconv.ParseFloat(written, 64); err == nil && !slices.Contains(a.values, plain) {
			a.values = append(a.values, plain)
		}
		if len(a.values) == 0 {
			continue
		}
		switch whole := c.tool.Unit(f.path).Whole(written, currency); {
		case whole != "":
			number, _, _ := strings.Cut(strings.ReplaceAll(whole, ",", ""), " ")
			a.values[0], _ = strconv.ParseFloat(number, 64)
			a.shown = words("{} ({}) in {}", f.text, whole, f.label())
		case !strings.ContainsAny(written, ".,"): // many tools count in minor units without saying so
			a.values = append(a.values, a.values[0]/100)
		}
		found = append(found, a)
	}
	return found
}

func (c *check) checkAmounts() {
	sums, currency := c.request.sums[:min(len(c.request.sums), maxSought)], ""
	if i := slices.IndexFunc(c.fields, func(f field) bool { return f.named(currencyNames) && len(f.text) == 3 }); i >= 0 {
		currency = c.fields[i].text
		c.checkCurrency(c.fields[i], sums)
	}
	amounts := c.amounts(currency)
	missing := slices.DeleteFunc(slices.Clone(sums), func(s sum) bool { return s.unit == "%" || usedBy(amounts, s) })
	for _, a := range amounts {
		if !followsFrom(a, sums) {
			c.checkAmount(a, missing, len(amounts) == 1)
		}
	}
	c.checkBatch(amounts, missing)
	c.checkSumsInTexts(sums, missing)
	c.checkCounts(sums)
	for _, a := range amounts[:min(len(amounts), maxSought)] {
		c.checkUsual(a, currency)
	}
}

func anySame(these, those []float64) bool {
	return slices.ContainsFunc(these, func(a float64) bool { return slices.ContainsFunc(those, func(b float64) bool { return same(a, b) }) })
}

// usedBy reports whether a sum is one of the amounts, or what those of one list add up to.
func usedBy(amounts []amount, s sum) bool {
	totals := map[*place]float64{}
	for _, a := range amounts {
		totals[a.place] += a.values[0]
		if anySame(a.values, s.values) {
			return true
		}
	}
	for _, total := range totals {
		if anySame([]float64{total, total / 100}, s.values) {
			return true
		}
	}
	return false
}

// followsFrom reports whether an amount is one of the request's numbers, or comes of a few of them by plain arithmetic.
func followsFrom(a amount, sums []sum) bool {
	total := 0.0
	for i, s := range sums {
		x := s.values[0]
		if s.currency != "" {
			total += x
		}
		if anySame(a.values, s.values) || anySame(a.values, []float64{total}) {
			return true
		}
		for j, other := range sums {
			y := other.values[0]
			results := []float64{x * y, x / y}
			if other.unit == "%" {
				results = []float64{x * y / 100, x * (1 + y/100), x * (1 - y/100)}
			} else if other.currency != "" {
				results = []float64{x + y, x - y}
			}
			for _, third := range sums[:min(len(sums), 4)] {
				if third.currency != "" && other.currency == "" {
					results = append(results, x*y+third.values[0])
				}
			}
			if i != j && s.currency != "" && anySame(a.values, results) {
				return true
			}
		}
	}
	return false
}

func (c *check) checkAmount(a amount, missing []sum, alone bool) {
	for _, s := range missing {
		if s.currency == "" && (measureOf(s.unit) != "" || s.values[0] < 100 || a.listed || isYear(s.values[0])) {
			continue
		}
		for i, value := range a.values {
			if factor, near := slipped(value, s.values[0]); near {
				c.say(Warning, a.shown, c.differs(s, factor, i == 0 && len(a.values) == 1 || factor == 10 && i == 0))
				return
			}
		}
	}
	money := onlyMoney(missing)
	if !alone || len(money) != 1 {
		return
	}
	// Less may well be meant: a part of an order, or anything up to a limit.
	asked := money[0].values[0]
	isPart := c.request.says(partWords) != "" || slices.ContainsFunc(a.values, func(value float64) bool {
		parts := math.Round(asked / value)
		return parts <= 12 && same(parts*value, asked)
	})
	if (slices.Min(a.values) > asked || !isPart) && c.request.says(adjustWords+"|"+exchangeWords) == "" {
		c.say(Caution, a.shown, c.differs(money[0], 0, false))
	}
}

const (
	adjustWords   = "minus|plus|fee.|fees.|extra|abzüglich|zzgl|gebühr|menos|más.|минус|плюс|комисси|手数料|رسوم"
	exchangeWords = "conver|exchange|umrechn|umgerechnet|equivalen|конверт|эквивалент|換算|相当|يعادل"
)

const partWords = `half|part|up to|at most|max|under|below|less|prorat|pro-rat|remain|hälfte|teil|bis zu|höchstens|mitad|hasta|moitié|` +
	`половин|част|до.|半|一部|まで|以内|نصف|حتى`

func isYear(value float64) bool { return value >= 1990 && value <= 2100 && value == math.Trunc(value) }

func (c *check) differs(s sum, factor float64, sure bool) phrase {
	if sure && factor > 1 {
		return words("is "+comma(int(factor))+" times the request's {}", c.request.written(s))
	}
	return words("differs from the request's {}", c.request.written(s))
}

func (c *check) checkCurrency(f field, sums []sum) {
	code, said := strings.ToUpper(f.text), ""
	for _, s := range sums {
		if strings.Contains(s.currency, code) {
			return
		} else if s.currency != "" && said == "" {
			said = s.currency
		}
	}
	if said == "" || c.request.has(code) || c.request.says(exchangeWords) != "" {
		return
	}
	if said == dollars {
		said = "dollars"
	}
	c.say(Warning, words("{} in {}", f.text, f.label()), words("differs from the request's currency, "+strings.ReplaceAll(said, " ", " or ")))
}

// checkBatch finds, in a list of amounts, one far above the others, or a total that is not the request's.
func (c *check) checkBatch(amounts []amount, missing []sum) {
	const minItems, aboveMedian, aboveNext = 6, 6, 3
	batch := slices.DeleteFunc(slices.Clone(amounts), func(a amount) bool { return !a.listed })
	if len(batch) < 2 || len(amounts) == maxAmounts || slices.ContainsFunc(batch, func(a amount) bool { return a.place != batch[0].place }) {
		return
	}
	slices.SortFunc(batch, func(a, b amount) int { return cmp.Compare(b.values[0], a.values[0]) })
	top, median, total := batch[0], batch[len(batch)/2], 0.0
	if len(batch) >= minItems && median.values[0] > 0 && top.values[0] >= aboveMedian*median.values[0] &&
		top.values[0] >= aboveNext*batch[1].values[0] && !followsFrom(top, c.request.sums[:min(len(c.request.sums), maxSought)]) {
		c.say(Caution, top.shown, words("is "+times(top.values[0], median.values[0])+" times the list's median of {}", median.text))
	}
	for _, a := range batch {
		total += a.values[0]
	}
	if money := onlyMoney(missing); len(money) == 1 && total > money[0].values[0] && total < 2*money[0].values[0] && c.request.says(totalWords) != "" {
		subject := words("The "+comma(len(batch))+" amounts in {}", top.label())
		c.say(Caution, subject, words("add up to {}, more than the request's {}", humanize.CommafWithDigits(math.Round(total*100)/100, 2), c.request.written(money[0])))
	}
}

const totalWords = "total|in all|altogether|gesamt|insgesamt|summe|всего|итого|общ|合計|総額|إجمالي|مجموع"

func onlyMoney(sums []sum) []sum {
	return slices.DeleteFunc(slices.Clone(sums), func(s sum) bool { return s.currency == "" })
}

func times(value, usual float64) string { return humanize.Commaf(math.Floor(value / usual)) }

// checkUsual asks for an amount far above the median, and well above all but the largest few.
func (c *check) checkUsual(a amount, currency string) {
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
	if value >= aboveMedian*median && value >= aboveMost*most {
		c.say(Caution, a.shown, words("is "+times(value, median)+" times this tool's usual {} (median of "+comma(len(earlier))+" calls)",
			strconv.FormatFloat(median, 'f', -1, 64)))
	}
}
