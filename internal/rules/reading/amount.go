package reading

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/shopspring/decimal"
	"golang.org/x/text/currency"

	"countersign/internal/rules/arguments"
	"countersign/internal/rules/policy"
)

// Unit is what an amount is counted in. Nothing is taken for minor units unless its name, its schema or a view says so.
type Unit struct {
	Minor    bool
	cents    bool   // hundredths, if no currency says otherwise
	currency string // the one that a view gives
}

var (
	minorName = regexp.MustCompile(`(^| )(cents|pence|pennies)$|(^| )(amount|price|total|value|fee|in) minor$|(^| )minor units?$`)
	saysMinor = regexp.MustCompile(`(?i)\bin (the |its )?(currency's )?` +
		`(cents|pence|(minor|smallest|lowest)( currency)? (units?|denomination))\b`)
	saysUnsure  = regexp.MustCompile(`(?i)\b(not|never|instead|rather|unless|major|whole units|dollars|euros|pounds|per|fractions?)\b|n't`)
	saysCents   = regexp.MustCompile(`(?i)\b(cents|pence|pennies)\b`)
	wholeNumber = regexp.MustCompile(`^-?\d{1,18}$`)
)

// Unit tells what the number at a path is counted in.
func (t Tool) Unit(path arguments.Path) Unit {
	if view := t.view(path); view.Kind != "" {
		return Unit{view.Kind == policy.ViewMinorUnits || view.Kind == policy.ViewCents, view.Kind == policy.ViewCents, view.Currency}
	}
	if name := strings.Join(WordsOf(last(path)), " "); minorName.MatchString(name) {
		return Unit{Minor: true, cents: saysCents.MatchString(name)}
	}
	description, _ := t.describe(path)
	sentence, _, _ := strings.Cut(description[:min(len(description), 400)], ". ")
	if saysMinor.MatchString(sentence) && !saysUnsure.MatchString(sentence) {
		return Unit{Minor: true, cents: saysCents.MatchString(saysMinor.FindString(sentence))}
	}
	return Unit{}
}

// Payment services agree that these currencies have no minor unit. They disagree on the others that Unicode's data gives
// none, such as IDR, ISK and UGX, and on how many places HUF and TWD have.
var (
	undivided = []string{"BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF"}
	disputed  = []string{"CVE", "HUF", "TWD", "XXX"}
)

// Whole writes an amount in whole units, given the currency that the call names, if any. It gives "" unless that is certain.
func (u Unit) Whole(written, code string) string {
	if !u.Minor || !wholeNumber.MatchString(written) {
		return ""
	}
	code = strings.ToUpper(cmp.Or(u.currency, code))
	places, known := placesOf(code)
	if code == "" {
		places, known = 2, u.cents
	}
	if !known {
		return ""
	}
	amount := decimal.RequireFromString(written).Shift(int32(-places))
	whole := humanize.Comma(amount.Abs().IntPart())
	if _, fraction, found := strings.Cut(amount.StringFixed(int32(places)), "."); found {
		whole += "." + fraction
	}
	if amount.IsNegative() {
		whole = "-" + whole
	}
	return strings.TrimSpace(whole + " " + code)
}

func (u Unit) wholeIfCertain(written, code string) string {
	return cmp.Or(u.Whole(written, code), written)
}

func placesOf(code string) (places int, known bool) {
	unit, err := currency.ParseISO(code)
	if err != nil || slices.Contains(disputed, code) {
		return 0, false
	}
	places, _ = currency.Standard.Rounding(unit)
	return places, places > 0 || slices.Contains(undivided, code)
}

func (r *reader) whole(text string, at place) string {
	if !wholeNumber.MatchString(text) {
		return ""
	}
	return r.Unit(at.path).Whole(text, at.currency)
}

// unclear stands for a currency that cannot be told. It is no code, so no amount is converted by it.
const unclear = "?"

func namesCurrency(key string) bool {
	words := WordsOf(key)
	return slices.Contains(words, "currency") || slices.Contains(words, "ccy")
}

// currencyAmong finds the currency of an object's amounts. Two that differ leave it unclear. So does one that the schema
// does not have, since the tool may pass over it.
func (r *reader) currencyAmong(members []node, at place) string {
	var found string
	for _, member := range members {
		if !namesCurrency(member.key) {
			continue
		}
		code := strings.ToUpper(member.text())
		if found != "" && found != code || r.Schema != nil && !r.Schema.Declares(at.under(member.key).path) {
			return unclear
		}
		found = cmp.Or(code, unclear)
	}
	return cmp.Or(found, at.currency)
}
