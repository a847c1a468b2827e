package findings

import (
	"slices"
	"strconv"
	"strings"
)

// maxSumText bounds the text in which numbers are sought.
const maxSumText = 32 << 10

// checkSumsInTexts finds, in a message or a script, another sum, percentage or length of time than the request's. It is
// silent if the request's is there too.
func (c *check) checkSumsInTexts(sums, missing []sum) {
	sought := onlyMoney(missing)
	for _, s := range sums {
		if s.unit == "%" || measureOf(s.unit) != "" {
			sought = append(sought, s)
		}
	}
	found, near, room := make([]bool, len(sought)), make([]phrase, len(sought)), maxSumText
	for _, f := range c.fields {
		if len(sought) == 0 || len(f.text) > room {
			continue
		}
		room -= len(f.text)
		text := strings.Map(plainDigit, f.text)
		for written := range sumsIn(lower(text)) {
			for i, s := range sought {
				found[i] = found[i] || anySame(written.values, s.values)
				if f.form != single && f.form != replaced && near[i].says == "" && takesThePlace(written, s) &&
					!followsFrom(amount{values: written.values}, sums) {
					near[i] = words("{} in {}", written.in(text), f.label())
				}
			}
		}
	}
	for i, s := range sought {
		if !found[i] && near[i].says != "" {
			c.say(Warning, near[i], words("differs from the request's {}", c.request.written(s)))
		}
	}
}

func takesThePlace(written, asked sum) bool {
	if asked.currency != "" {
		_, slip := slipped(written.values[0], asked.values[0])
		return slip && written.currency != ""
	}
	return written.unit == "%" && asked.unit == "%" || measureOf(asked.unit) != "" && measureOf(written.unit) == measureOf(asked.unit)
}

// measures has the words for each unit of time, by its English name.
var measures = map[string]vocabulary{
	"day":   vocabularyOf("day days tag tage tagen día días jour jours dias день дня дней يوم يومًا يوما أيام"),
	"week":  vocabularyOf("week weeks woche wochen semana semanas semaines недели недель"),
	"month": vocabularyOf("month months monate monaten meses mois месяца месяцев أشهر"),
	"year":  vocabularyOf("year years jahre jahren años ans года лет"),
	"hour":  vocabularyOf("hour hours stunden horas heures часа часов ساعات"),
}

func measureOf(word string) string {
	for measure, names := range measures {
		if names.has(word) {
			return measure
		}
	}
	return ""
}

// checkCounts finds an argument such as replicas: 30 where the request says "3 replicas".
func (c *check) checkCounts(sums []sum) {
	for _, s := range sums {
		if s.currency != "" || len(s.unit) < minStem {
			continue
		}
		i := slices.IndexFunc(c.fields, func(f field) bool {
			return f.form == single && !f.listed && slices.ContainsFunc(f.words, func(word string) bool { return word == s.unit })
		})
		if i < 0 {
			continue
		}
		f := c.fields[i]
		value, err := strconv.ParseFloat(f.text, 64)
		if err == nil && !slices.ContainsFunc(sums, func(other sum) bool { return anySame([]float64{value}, other.values) }) {
			c.say(Caution, words("{} in {}", f.text, f.label()), words("differs from the request's {}", c.request.written(s)))
		}
	}
}

var shareNames = vocabularyOf("percent percentage pct rollout weight discount")

// checkShares finds a percentage that is none of the request's. In a split, the rest of the hundred is none of them either, so
// there it takes a part that has the request's share in one place and another elsewhere.
func (c *check) checkShares(sums []sum) {
	asked := slices.DeleteFunc(slices.Clone(sums), func(s sum) bool { return s.unit != "%" })
	hasAsked := map[string]bool{}
	for i := 0; i < len(c.fields) && len(asked) > 0; i++ {
		f := &c.fields[i]
		if !f.named(shareNames) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSuffix(f.text, "%"), 64)
		if err != nil || value <= 0 || value > 100 {
			continue
		}
		isAsked := slices.ContainsFunc(asked, func(s sum) bool { return anySame(s.values, []float64{value, value * 100}) })
		switch {
		case f.listed && i > 0 && c.fields[i-1].parent == f.parent && c.fields[i-1].form == single:
			part := c.fields[i-1].text
			if hasAsked[part] && !isAsked {
				c.say(
					Warning,
					words("{} in {} for {}", f.text, f.label(), part),
					words("differs from the request's {}", c.request.written(asked[0])),
				)
				return
			}
			hasAsked[part] = hasAsked[part] || isAsked
		case !f.listed && !isAsked && !anySame(asked[0].values, []float64{100 - value}):
			c.say(Warning, words("{} in {}", f.text, f.label()), words("differs from the request's {}", c.request.written(asked[0])))
		}
	}
}
