package findings

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// maxDateText bounds the text in which dates are sought.
const maxDateText = 16 << 10

type date struct {
	year, month, day int // the year is 0 if none is written
	written          string
}

var months = [12]string{
	"jan january januar enero janvier janeiro января يناير", "feb february februar febrero février fevereiro февраля فبراير",
	"mar march märz marzo mars março марта مارس", "apr april abril avril апреля أبريل", "may mai mayo maio мая مايو",
	"jun june juni junio juin junho июня يونيو", "jul july juli julio juillet julho июля يوليو", "aug august agosto août августа أغسطس",
	"sep sept september septiembre septembre setembro сентября سبتمبر", "oct october oktober octubre octobre outubro октября أكتوبر",
	"nov november noviembre novembre novembro ноября نوفمبر", "dec december dezember diciembre décembre dezembro декабря ديسمبر",
}

func monthOf(word string) int {
	return 1 + slices.IndexFunc(months[:], func(names string) bool { return word != "" && strings.Contains(" "+names+" ", " "+word+" ") })
}

// datePatterns leave out 3/4/2027, which people read in two ways. Each has its groups' order.
var datePatterns = sync.OnceValue(func() map[string]*regexp.Regexp {
	names := "(" + strings.ReplaceAll(strings.Join(months[:], " "), " ", "|") + ")"
	longest := func(pattern string) *regexp.Regexp {
		compiled := regexp.MustCompile(pattern)
		compiled.Longest()
		return compiled
	}
	return map[string]*regexp.Regexp{
		"ymd":  longest(`\b(20\d\d)-(\d\d)-(\d\d)`),
		"ymd ": longest(`(?:(20\d\d)年)?(\d\d?)月(\d\d?)日`),
		"dmy":  longest(`\b(\d\d?)\.(\d\d?)\.(20\d\d)\b`),
		"dmy ": longest(`\b(\d\d?)(?:st|nd|rd|th|\.|er)? (?:of |de )?` + names + `(?:,? (?:de )?(20\d\d))?(?:[^\pL]|$)`),
		"mdy":  longest(`\b` + names + `\.? (\d\d?)(?:st|nd|rd|th)?(?:,? (20\d\d))?\b`),
	}
})

func datesIn(text string) (found []date) {
	if !strings.ContainsAny(text, "0123456789") {
		return nil
	}
	small := lower(text)
	for _, order := range []string{"ymd", "ymd ", "dmy", "dmy ", "mdy"} {
		for _, m := range datePatterns()[order].FindAllStringSubmatchIndex(small, maxSought) {
			part := func(letter string) int {
				i := 2 + 2*strings.Index(order, letter)
				if m[i] < 0 {
					return 0
				}
				number, _ := strconv.Atoi(small[m[i]:m[i+1]])
				return max(number, monthOf(small[m[i]:m[i+1]]))
			}
			end := max(m[3], m[5], m[7])
			if order == "ymd " {
				end = m[1]
			}
			found = append(found, date{part("y"), part("m"), part("d"), text[m[0]:end]})
		}
	}
	return found
}

// differences counts the parts in which two dates differ.
func (d date) differences(other date) (count int) {
	for _, differs := range []bool{d.day != other.day, d.month != other.month, d.year != other.year && d.year*other.year != 0} {
		if differs {
			count++
		}
	}
	if count == 2 && d.day == other.month && d.month == other.day {
		return 1
	}
	return count
}

// shiftWords ask for a date that is reckoned from the one in the request.
const shiftWords = `move|postpon|reschedul|push|earlier|later|after|before|week.|verschieb|vor.|nach.|` +
	`mueve|aplaz|antes|después|перенес|после|延期|翌|前|後|بعد|قبل`

// checkDates finds a date that stands where the request's would. It is silent if the request's is in the call too.
func (c *check) checkDates() {
	size := len(c.request.text)
	for _, f := range c.fields {
		size += len(f.text) + len(f.removed)
	}
	if size > maxDateText {
		return
	}
	asked := c.request.dates
	if len(asked) == 0 || len(asked) == 1 && c.request.says(shiftWords) != "" {
		return
	}
	type placed struct {
		date
		*field
	}
	var written []placed
	for i := range c.fields {
		f := &c.fields[i]
		for _, d := range datesIn(strings.Map(plainDigit, f.text+"\n"+f.removed)) {
			written = append(written, placed{d, f})
		}
	}
	for _, wanted := range asked {
		if slices.ContainsFunc(written, func(p placed) bool { return p.differences(wanted) == 0 }) {
			continue
		}
		for _, p := range written {
			isAsked := slices.ContainsFunc(asked, func(d date) bool { return p.differences(d) == 0 })
			if p.differences(wanted) == 1 && !isAsked && !nextDayInUTC(p.date, wanted, p.text) && p.form != replaced {
				c.say(Caution, words("{} in {}", p.written, p.label()), words("differs from the request's {}", wanted.written))
				break
			}
		}
	}
}

// nextDayInUTC reports whether a time zone could explain the difference.
func nextDayInUTC(d, wanted date, text string) bool {
	_, clock, _ := strings.Cut(text, "T")
	return strings.HasSuffix(clock, "Z") && (d.day == wanted.day+1 && clock < "08" || d.day == wanted.day-1 && clock >= "15")
}
