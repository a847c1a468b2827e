package reading

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/shopspring/decimal"

	"countersign/internal/rules/arguments"
)

// maxGaps is how many gaps or repeats of a series are named. More are counted.
const maxGaps = 8

// gapsIn says which whole numbers of a range are missing among numbers, and which are there more than once.
func gapsIn(numbers []float64, from, to string) string {
	least, errLeast := strconv.ParseInt(from, 10, 64)
	most, errMost := strconv.ParseInt(to, 10, 64)
	if errLeast != nil || errMost != nil || slices.ContainsFunc(numbers, func(n float64) bool { return n-math.Floor(n) > 0 }) {
		return ""
	}
	if most-least >= 2*int64(len(numbers)) {
		return "with gaps"
	}
	times := make([]int32, most-least+1)
	for _, number := range numbers {
		if number >= float64(least) && number <= float64(most) {
			times[int64(number)-least]++
		}
	}
	write := func(at int) string { return fmt.Sprintf("%0*d", len(from), least+int64(at)) }
	var parts []string
	if missing := runsOf(times, write, func(n int32) bool { return n == 0 }); missing != "" {
		parts = append(parts, "without "+missing)
	}
	if repeated := runsOf(times, write, func(n int32) bool { return n > 1 }); repeated != "" {
		parts = append(parts, "repeating "+repeated)
	}
	if parts == nil {
		return "each once, none missing"
	}
	return strings.Join(parts, "; ")
}

// runsOf names the places whose count is wanted, such as "3, 7 to 9".
func runsOf(times []int32, write func(at int) string, wanted func(int32) bool) string {
	var runs []string
	var found int
	for at := 0; at < len(times); at++ {
		start := at
		for at < len(times) && wanted(times[at]) {
			at++
		}
		found += at - start
		switch {
		case at == start || len(runs) > maxGaps:
		case at == start+1:
			runs = append(runs, write(start))
		default:
			runs = append(runs, write(start)+" to "+write(at-1))
		}
	}
	if len(runs) > maxGaps {
		return humanize.Comma(int64(found)) + " of those numbers"
	}
	return strings.Join(runs, ItemSeparator)
}

// Total is the sum of one column of amounts over all of a list, its exceptions included.
type Total struct{ Key, Sum string }

// addAmounts gives each column of amounts its total, and writes its range in whole units.
func (r *reader) addAmounts(list *List, t *table, at place) {
	if len(t.items) < minRows || len(t.items) > maxPieces || t.uneven() {
		return
	}
	code := r.currencyAmong(t.rows[0], at)
	if code == unclear || slices.ContainsFunc(t.rows, func(row []node) bool { return r.currencyAmong(row, at) != code }) {
		return
	}
	for column := range t.rows[0] {
		key, path := "", at.path
		if t.columns != nil {
			key, path = t.columns[column], at.under(t.columns[column]).path
		}
		unit := r.Unit(path)
		if !unit.Minor && !slices.Contains([]string{"amount", "amounts"}, lastWord(path)) {
			continue
		}
		if sum, ok := sumOf(t, column); ok && t.addsUp(path) {
			list.Totals = append(list.Totals, Total{key, unit.wholeIfCertain(sum.String(), code)})
		}
		for i, trait := range list.Pattern {
			if trait.Key == key {
				list.Pattern[i] = trait.inWholeUnits(unit, code)
			}
		}
	}
}

// addsUp reports whether an amount is its row's own. A price, a limit or what a quantity multiplies is not.
func (t *table) addsUp(amount arguments.Path) bool {
	has := func(name string, words ...string) bool {
		return slices.ContainsFunc(WordsOf(name), func(word string) bool { return slices.Contains(words, word) })
	}
	name := last(amount)
	isRate := has(name, "price", "rate", "per", "each", "limit", "max", "min", "balance") || has(name, "unit") && !has(name, "minor")
	multiplied := slices.ContainsFunc(t.columns, func(key string) bool { return has(key, "quantity", "qty", "count", "hours") })
	return has(name, "total", "subtotal", "line") || !isRate && !multiplied
}

func (t Trait) inWholeUnits(unit Unit, code string) Trait {
	if from, to, _ := strings.Cut(t.Between, " to "); t.IsRange() {
		t.Between, t.Gaps = unit.wholeIfCertain(from, code)+" to "+unit.wholeIfCertain(to, code), ""
	} else if whole := unit.Whole(t.Prefix, code); whole != "" && t.Between == "" {
		t.Prefix += " (" + whole + ")"
	}
	return t
}

func sumOf(t *table, column int) (sum decimal.Decimal, ok bool) {
	for _, row := range t.rows {
		text := row[column].text()
		if from, to, isNumber := numberVaries(text); !isNumber || to-from < len(text) {
			return sum, false
		}
		amount, err := decimal.NewFromString(text)
		if err != nil {
			return sum, false
		}
		sum = sum.Add(amount)
	}
	return sum, true
}
