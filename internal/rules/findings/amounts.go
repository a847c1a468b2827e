package findings

import (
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
const maxAmounts = 300

// amount is an argument that is money.
type amount struct {
	*field
	values     []float64 // in whole units, the likeliest first
	shown      phrase
	mayBeMinor bool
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
		a := amount{field: f, values: readings(written), shown: words("{} in {}", f.text, f.label())}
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
			a.shown = words("{} in {}", whole, f.label())
			if !strings.Contains(whole, " ") { // with no currency, it could be taken for the number as written
				a.shown = words("{} ({}) in {}", f.text, whole, f.label())
			}
		case !strings.ContainsAny(written, ".,"): // many tools count in minor units without saying so
			a.values, a.mayBeMinor = append(a.values, a.values[0]/100), true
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
	c.checkBatch(amounts, sums, missing)
	c.checkSumsInTexts(sums, missing)
	c.checkCounts(sums)
	c.checkShares(sums)
	for _, a := range amounts[:min(len(amounts), maxSought)] {
		c.checkUsual(a, currency, slices.ContainsFunc(onlyMoney(sums), func(s sum) bool { return anySame(a.values, s.values) }))
	}
}

func anySame(these, those []float64) bool {
	return slices.ContainsFunc(
		these,
		func(a float64) bool { return slices.ContainsFunc(those, func(b float64) bool { return same(a, b) }) },
	)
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
			factor, near := slipped(value, s.values[0])
			if factor == 1000 && i == 0 && a.mayBeMinor {
				c.say(Warning, a.shown, words("is 10 times the request's {} even if it is in cents", c.request.written(s)))
				return
			} else if near {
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
		level := Caution
		if slices.ContainsFunc(a.values, func(value float64) bool { return value > asked && same(math.Round(value/asked)*asked, value) }) {
			level = Note // the request's may be the price of each
		}
		c.say(level, a.shown, c.differs(money[0], 0, false))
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
	c.say(
		Warning,
		words("{} in {}", f.text, f.label()),
		words("differs from the request's currency, "+strings.ReplaceAll(said, " ", " or ")),
	)
}

func onlyMoney(sums []sum) []sum {
	return slices.DeleteFunc(slices.Clone(sums), func(s sum) bool { return s.currency == "" })
}

func times(value, usual float64) string { return humanize.Commaf(math.Floor(value / usual)) }
