package findings

import (
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// sum is a number in a text, which may be money.
type sum struct {
	start, end int
	values     []float64 // 1,234 and 1.234 can each be read in two ways
	currency   string    // the codes that its sign or word can mean
	unit       string    // the word or the percent sign after it
}

type currencyName struct{ name, codes string }

const dollars = "USD CAD AUD NZD SGD HKD MXN ARS CLP COP BRL"

var currencies = []currencyName{
	{"$", dollars}, {"€", "EUR"}, {"£", "GBP"}, {"¥", "JPY CNY"}, {"₽", "RUB"}, {"₹", "INR"}, {"₩", "KRW"}, {"₺", "TRY"}, {"円", "JPY"},
	{"元", "CNY TWD"}, {"원", "KRW"}, {"ドル", dollars}, {"ユーロ", "EUR"}, {"dollar", dollars}, {"dólar", dollars}, {"доллар", dollars},
	{"دولار", dollars}, {"euro", "EUR"}, {"евро", "EUR"}, {"يورو", "EUR"}, {"pound", "GBP EGP"}, {"yen", "JPY"}, {"руб", "RUB BYN"},
	{"franken", "CHF"}, {"pesos", "MXN ARS CLP COP PHP"}, {"reais", "BRL"}, {"zł", "PLN"}, {"ريال", "SAR QAR OMR"}, {"درهم", "AED MAD"},
	{"جنيه", "EGP GBP"}, {"دينار", "KWD JOD BHD IQD TND DZD"}, {"rupee", "INR PKR"},
}

var currencyCodes = vocabularyOf("usd eur gbp jpy chf cad aud nzd sgd hkd mxn brl cny rub inr krw sek nok dkk pln czk aed sar egp zar")

var multipliers = []struct {
	name   string
	factor float64
}{
	{"万", 1e4}, {"億", 1e8}, {"千", 1e3}, {"k", 1e3}, {"m", 1e6}, {" million", 1e6}, {" mio", 1e6}, {" millones", 1e6}, {" mil", 1e3},
	{" thousand", 1e3}, {" тыс", 1e3}, {" млн", 1e6}, {" ألف", 1e3}, {" آلاف", 1e3}, {" lakh", 1e5},
}

// in gives the sum as a text writes it, with its unit unless it is money.
func (s sum) in(text string) string {
	if s.currency != "" || s.unit == "" {
		return text[s.start:s.end]
	}
	return text[s.start : s.end+len(s.unit)+strings.Index(lower(text[s.end:min(len(text), s.end+1+len(s.unit))]), s.unit)]
}

func (r *request) written(s sum) string { return s.in(r.text) }

func unitAfter(text string) string {
	text = strings.TrimPrefix(text[:min(len(text), 32)], " ")
	if strings.HasPrefix(text, "%") {
		return "%"
	}
	return text[:len(text)-len(strings.TrimLeftFunc(text, unicode.IsLetter))]
}

// sumsIn visits the numbers of a text in lower case, but not the digits in ids, dates and times.
func sumsIn(text string) iter.Seq[sum] {
	return func(yield func(sum) bool) {
		for at := 0; at < len(text); at++ {
			if !isDigit(text[at]) {
				continue
			}
			s := readSum(text, at)
			at = s.end
			if s.values != nil && !yield(s) {
				return
			}
		}
	}
}

func readSum(text string, start int) sum {
	s := sum{start: start, end: endOfNumber(text, start)}
	digits, factor := text[start:s.end], 1.0
	for _, m := range multipliers {
		if rest, found := strings.CutPrefix(text[s.end:], m.name); found && (rest == "" || !isLetter(rest[0])) {
			s.end, factor = s.end+len(m.name), m.factor
			break
		}
	}
	before, after := text[:start], text[s.end:]
	s.currency, s.unit = s.currencyAround(text), unitAfter(after)
	joinsBefore := start > 0 && (isAlnum(before[start-1]) || strings.ContainsAny(before[start-1:], "_#/:-"))
	joinsAfter := after != "" && (isLetter(after[0]) || len(after) > 1 && strings.ContainsAny(after[:1], "_/:-") && isAlnum(after[1]))
	if len(digits) > 30 || s.currency == "" && (joinsBefore || joinsAfter) {
		return s
	}
	for _, value := range readings(digits) {
		s.values = append(s.values, value*factor)
	}
	return s
}

func endOfNumber(text string, at int) int {
	for {
		for at < len(text) && isDigit(text[at]) {
			at++
		}
		separator, size := utf8.DecodeRuneInString(text[at:])
		rest := text[at+size:]
		rest = rest[:min(len(rest), 4)]
		group := len(rest) - len(strings.TrimLeft(rest, "0123456789"))
		goesOn := group > 0 && (separator == '.' || separator == ',') || group == 3 && strings.ContainsRune(" '’\u00a0\u202f", separator)
		if !goesOn {
			return at
		}
		at += size
	}
}

func (s sum) currencyAround(text string) string {
	before := strings.TrimRight(text[max(0, s.start-8):s.start], " \u00a0")
	after := strings.TrimLeft(text[s.end:min(len(text), s.end+24)], " .\u00a0")
	if code := after[:min(len(after), 3)]; currencyCodes.has(code) && (len(after) == 3 || !isLetter(after[3])) {
		return strings.ToUpper(code)
	}
	if code := before[max(0, len(before)-3):]; currencyCodes.has(code) && (len(before) == 3 || !isLetter(before[len(before)-4])) {
		return strings.ToUpper(code)
	}
	for _, c := range currencies {
		if strings.HasPrefix(after, c.name) || utf8.RuneCountInString(c.name) == 1 && strings.HasSuffix(before, c.name) {
			return c.codes
		}
	}
	return ""
}

// readings gives what a number can mean, whether the point or the comma marks its fraction.
func readings(written string) (values []float64) {
	for _, point := range []string{".", ","} {
		whole, fraction, _ := strings.Cut(written, point)
		groups := strings.FieldsFunc(whole, func(r rune) bool { return r < '0' || r > '9' })
		if len(groups) > 1 && len(groups[len(groups)-1]) != 3 {
			continue
		}
		if value, err := strconv.ParseFloat(strings.Join(groups, "")+"."+fraction, 64); err == nil && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	slices.Reverse(values) // 1,200 is more often over a thousand
	return values
}

func same(a, b float64) bool { return math.Abs(a-b) < 0.00501 }

// slipped tells how one amount differs from another if that looks like a slip: by a power of ten, or by one digit.
func slipped(value, wanted float64) (factor float64, near bool) {
	for _, factor := range []float64{10, 100, 1000, 0.1, 0.01, 0.001} {
		if wanted != 0 && math.Abs(value/wanted/factor-1) < 1e-9 {
			return factor, true
		}
	}
	a, b := strconv.FormatFloat(value, 'f', 2, 64), strconv.FormatFloat(wanted, 'f', 2, 64)
	return 0, a != b && len(strings.Trim(b, "0.")) > 1 && within(a, b, 1)
}
