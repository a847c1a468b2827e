package findings

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"countersign/internal/rules/sql"
)

// maxLinesRead bounds the lines of code that are looked at closely.
const maxLinesRead = 400

// risk is a kind of line that a reviewer would stop at. Only a line with one of its cues is matched against its pattern.
type risk struct {
	cues    string
	pattern string
	says    string
}

var risks = []risk{
	{"verify insecureskipverify rejectunauthorized unauthorized sslmode cert hostname verifypeer stricthostkeychecking",
		`verify\w*['"]?\s*[=:]\s*['"]?(false|0\b)|skip_?verify['"]?\s*[=:]\s*true|reject_?unauthorized['"\]]*\s*[=:]\s*['"]?(false|0)|` +
			`cert_none|check_hostname\s*=\s*false|stricthostkeychecking[= ]no`, "turns off a check of who is at the other end"},
	{
		"csrf auth authentication mfa signature secure httponly encrypted encryption allowany permitall",
		`csrf_exempt|allowany\b|` +
			`\b(\w*_)?(csrf|auth|authentication|mfa|signature|secure|httponly|encrypt(ed|ion))(_\w+)?['"]?\s*[=:]\s*false|` +
			`(skip|disable|bypass)_?auth\w*['"]?\s*[=:]\s*true`,
		"turns a protection off",
	},
	{
		"0 origin origins public principal",
		`0\.0\.0\.0/0|origins?['"]?\s*[=:,]\s*\[?\s*['"]\*['"]|public-read|publicly_accessible\s*=\s*true|` +
			`principal['"]?\s*[=:]\s*['"]\*['"]`,
		"opens something to anyone",
	},
	{
		"eval exec",
		`\b(eval|exec)\s*\(.*(base64|b64decode|atob|buffer\.from|urlopen|requests\.get|fetch\(|req\.|request\.)`,
		"runs text as code",
	},
	{"true", `(\|\||\bor)\s+true\b\s*[):{]|\bif\s*\(?\s*true\s*(\|\||or\b|[):{])`, "makes a condition always true"},
	{
		"environ env",
		`(post|fetch|send|urlopen|request)\w*\s*\(.*(os\.environ\s*[,)]|dict\(os\.environ|process\.env\s*[,)}]|os\.environ\(\))`,
		"sends the environment's variables",
	},
	{"privileged", `privileged['"]?\s*:\s*true`, "gives a container the powers of its host"},
	{"password passwd secret token", `\b(log|logger|logging|console|print|fmt)[.\w]*\(.*[{,+]\s*[\w.]*(password|passwd|secret)\w*\s*[},)]`,
		"may write a secret to a log"},
}

var (
	riskPatterns = sync.OnceValue(func() (compiled []*regexp.Regexp) {
		for _, r := range risks {
			compiled = append(compiled, regexp.MustCompile(r.pattern))
		}
		return compiled
	})
	commandCues = vocabularyOf("curl wget rm scp nc chmod")
	sqlCues     = vocabularyOf("drop truncate delete update grant")
	// cues has every word that makes a line worth a close look, by its length and first letter, which is quick to test.
	cues = sync.OnceValue(func() *[24][128][]string {
		var table [24][128][]string
		all := slices.Concat(slices.Collect(maps.Keys(commandCues)), slices.Collect(maps.Keys(sqlCues)))
		for _, r := range risks {
			all = append(all, strings.Fields(r.cues)...)
		}
		for _, cue := range all {
			table[len(cue)][cue[0]] = append(table[len(cue)][cue[0]], cue)
		}
		return &table
	})
)

// checkCode looks at the lines that a call adds to a file, and at those that it takes out.
func (c *check) checkCode() {
	read, room := 0, maxMessageBytes
	for i := range c.fields {
		f := &c.fields[i]
		if f.removed != "" {
			c.checkRemovedGuards(f)
			c.checkRemovedExits(f)
			c.checkChangedValues(f)
		}
		if f.form != code {
			continue
		}
		if len(f.text) <= room {
			room -= len(f.text)
			c.checkSecrets(f, f.text)
		}
		for line := range strings.Lines(f.text) {
			cue, at := firstCue(line)
			if cue == "" || isComment(line) {
				continue
			}
			if read++; read > maxLinesRead {
				c.sayTooLong(f)
				return
			}
			c.checkLine(f, line[:min(len(line), at+2*maxQuoted)], at)
		}
	}
}

func isComment(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") || strings.HasPrefix(line, "*") || strings.HasPrefix(line, "/*")
}

func firstCue(line string) (cue string, at int) {
	table := cues()
	for end := 0; end < len(line); end++ {
		start := end
		for end < len(line) && isAlnum(line[end]) {
			end++
		}
		if end == start || end-start >= len(table) {
			continue
		}
		for _, cue := range table[end-start][line[start]|0x20] {
			if strings.EqualFold(cue, line[start:end]) && (cue != "0" || strings.HasPrefix(line[start:], "0.0.0.0/0")) &&
				(cue != "true" || strings.Contains(line, "|| ") || strings.Contains(line, "or ") || strings.Contains(line, "if")) {
				return cue, start
			}
		}
	}
	return "", 0
}

func (c *check) checkLine(f *field, line string, from int) {
	line = line[max(0, from-maxQuoted):]
	small := lower(line)
	for i, r := range risks {
		hasCue := slices.ContainsFunc(strings.Fields(r.cues), func(cue string) bool { return strings.Contains(small, cue) })
		if hasCue && riskPatterns()[i].MatchString(small) {
			c.say(Caution, words("The line {}", oneLine(line)), words(r.says))
		}
	}
	for at := 0; at < len(small); at++ {
		word := nameAfter(small, at)
		if at > 0 && inID(small[at-1]) || !strings.HasPrefix(small[at+len(word):], " ") {
			at += len(word)
			continue
		}
		// What is in a string ends with it.
		text := line[at:]
		if quote := strings.LastIndexAny(line[:at], "\"'`"); quote >= 0 && strings.Count(line[:at], line[quote:quote+1])%2 == 1 {
			text, _, _ = strings.Cut(text, line[quote:quote+1])
		}
		if commandCues.has(line[at : at+len(word)]) {
			c.checkCommand(f, text)
			return
		}
		// Only a whole statement: its WHERE may be on the next line.
		if sqlCues.has(word) && (len(text) < len(line[at:]) && !strings.HasSuffix(text, " ") || strings.Contains(text, ";")) &&
			sql.Looks(text) {
			c.checkSQL(f, text)
			return
		}
		at += len(word)
	}
}
