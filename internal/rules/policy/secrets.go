package policy

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"countersign/internal/rules/masking"
)

// writtenSecret is a secret that stands in the file itself, where auditors and bundles would get it.
type writtenSecret struct {
	line      int
	value     string
	complaint string // never quotes the value
}

var (
	authScheme      = regexp.MustCompile(`(?i)^(bearer|basic|token|apikey|api-key)( +|$)`)
	headerInCommand = regexp.MustCompile(`^(x|[A-Z][A-Za-z]*)(-[A-Za-z]+)+$`)
	shortFlag       = regexp.MustCompile(`^-[A-Za-z]$`)
	longWord        = regexp.MustCompile(`\w{16,}`)
	oracleLogin     = regexp.MustCompile(`^jdbc:oracle:\w+:\w+/[^@]+@`)
)

func (p *Policy) secrets() []string {
	if p == nil {
		return nil
	}
	return valuesOfSecrets(p.file.secrets())
}

func valuesOfSecrets(secrets []writtenSecret) (values []string) {
	for _, secret := range secrets {
		values = appendNew(values, secret.value)
	}
	return values
}

func (f *workspaceFile) secrets() (found []writtenSecret) {
	for _, server := range f.Servers {
		found = append(found, server.secrets()...)
	}
	return found
}

func (f serverFile) secrets() []writtenSecret {
	found := slices.Concat(secretsInURL(cmp.Or(f.URL, f.A2A)), secretsInSettings(f.Headers, "header"),
		secretsInSettings(f.Env, "variable"), secretsInCommand(f.Command.Value))
	for _, account := range f.MemberHeaders {
		found = append(found, secretsInSettings(account.Headers, "header")...)
	}
	return found
}

// isSecret judges a value as masking would in a call, by its name and by what it holds. It is sent if it is in a header or a URL.
func isSecret(name, value string, sent bool) bool {
	if strings.HasPrefix(value, "arn:") { // it says where a secret is kept
		return false
	}
	if reference.MatchString(value) {
		// A long word beside a ${NAME} is judged as it would be alone.
		words := longWord.FindAllString(reference.ReplaceAllString(value, " "), -1)
		return holdsSecret(value, masking.HideSecrets(value)) ||
			slices.ContainsFunc(words, func(word string) bool { return isSecret(name, word, sent) })
	}
	return masking.HideSecrets(value) != value || masking.IsSecret(name, value) || sent && masking.IsSentSecret(name, value) ||
		slices.ContainsFunc(strings.Split(value, ":"), masking.IsKey) && !masking.NamesID(name) || oracleLogin.MatchString(value)
}

// holdsSecret reports whether masking hid a part of a text. A part that has a ${NAME} in it is no secret.
func holdsSecret(text, masked string) bool {
	return masked != text && len(reference.FindAllString(masked, -1)) == len(reference.FindAllString(text, -1))
}

func secretsInSettings(written settings, what string) (found []writtenSecret) {
	for _, name := range slices.Sorted(maps.Keys(written.Value)) {
		setting := written.Value[name]
		whole := strings.TrimSpace(setting.Value)
		scheme := authScheme.FindString(whole)
		if isSecret(name, whole[len(scheme):], what == "header") || isAddress(whole) && secretsInURL(setting) != nil {
			found = append(found, writtenSecret{setting.Line, whole[len(scheme):],
				fmt.Sprintf(`the %s %s holds a secret; write %[2]s: "%s${NAME}", and %s`, what, name, scheme, setIt)})
		}
	}
	return found
}

const setIt = "set NAME in the environment of countersign serve"

func secretsInURL(written text) (found []writtenSecret) {
	address, query, _ := strings.Cut(written.Value, "?")
	for i, step := range strings.Split(address, "/") {
		name := "host"
		if i > strings.Count("https://", "/") {
			name = "step"
		}
		if isSecret(name, step, false) {
			found = append(found, writtenSecret{written.Line, step,
				"the url holds a secret in its path; write ${NAME} in its place, and " + setIt})
		}
	}
	for parameter := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		if isSecret(unescaped(name), unescaped(value), true) || isSecret("", unpacked(unescaped(value)), false) {
			found = append(found, writtenSecret{written.Line, value,
				fmt.Sprintf("the url holds a secret; write %s=${NAME}, and %s", name, setIt)})
		}
	}
	return found
}

// unescaped leaves a text that is malformed as it is.
func unescaped(text string) string {
	plain, _ := url.PathUnescape(text)
	return cmp.Or(plain, text)
}

// unpacked reads the JSON settings that some servers take in base64.
func unpacked(text string) string {
	if settings, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=")); json.Valid(settings) {
		return string(settings)
	}
	return ""
}

func secretsInCommand(words []text) (found []writtenSecret) {
	var plain []string
	for _, word := range words {
		plain = append(plain, word.Value)
	}
	for i, masked := range masking.HideInCommand(plain) {
		if holdsSecret(plain[i], masked) || isAddress(plain[i]) && secretsInURL(words[i]) != nil || i > 0 && isGiven(plain[i-1], plain[i]) {
			found = append(found, writtenSecret{words[i].Line, plain[i], fmt.Sprintf(
				`word %d of the command holds a secret; give it as env: {NAME: "${NAME}"}, and %s. `+
					`If the program takes it only as an argument, write [sh, -c, 'exec program "$NAME"']`, i+1, setIt)})
		}
	}
	return found
}

// isGiven judges a word of a command by the one before it, which may be a short flag or a header's name.
func isGiven(previous, word string) bool {
	if reference.MatchString(word) || masking.NamesID(previous) {
		return false
	}
	return masking.IsKey(word) || headerInCommand.MatchString(previous) && masking.IsSentSecret(previous, word) ||
		shortFlag.MatchString(previous) && masking.IsPassword(word)
}

func isAddress(text string) bool {
	return strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://")
}

func hideAll(text string, secrets []string) string {
	longestFirst := slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) })
	for _, secret := range longestFirst {
		text = strings.ReplaceAll(text, secret, masking.Masked)
	}
	return text
}

// shortestElsewhere is the length from which a secret is also hidden where the file does not use it, as in a comment.
const shortestElsewhere = 8

var yamlComment = regexp.MustCompile(`(^|\s)#.*`)

// HideSecrets gives a stored file as it may be shown, line for line. One with nothing to hide is returned as it is.
func HideSecrets(source []byte) []byte {
	decoded, _ := decodeText(source) // as much as is text
	faults := &report{}
	file := decodeFile(source, faults)
	lines := lineBreak.Split(string(decoded), -1)
	plain := strings.Join(lines, "\n")
	var pieces []string
	for _, secret := range orEmpty(file).secrets() {
		pieces = append(pieces, secret.hideIn(lines)...)
	}
	pieces = slices.DeleteFunc(pieces, func(piece string) bool { return len(piece) < shortestElsewhere })
	shown := hideAll(strings.Join(lines, "\n"), pieces)
	shown = yamlComment.ReplaceAllStringFunc(shown, hideInComment)
	if faults.err() != nil { // what could not be read may hold more
		shown = masking.HideSecrets(shown)
	}
	if shown == plain {
		return source
	}
	return []byte(shown)
}

var wordInComment = regexp.MustCompile(`[\w+-]+`)

// hideInComment also hides a word that looks like a key, since a comment need not say what it is.
func hideInComment(comment string) string {
	return wordInComment.ReplaceAllStringFunc(masking.HideSecrets(comment), func(word string) string {
		if masking.IsKey(word) {
			return masking.Masked
		}
		return word
	})
}

// hideIn hides the secret piece by piece, since YAML may have folded it over lines or escaped its quotes.
func (s writtenSecret) hideIn(lines []string) (pieces []string) {
	pieces = strings.FieldsFunc(s.value, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'\`, r) })
	at := min(s.line, len(lines)) - 1
	for i, piece := range pieces {
		further := slices.IndexFunc(lines[at:], func(line string) bool { return strings.Contains(line, piece) })
		switch {
		case slices.Contains(pieces[:i], piece) && further != 1: // it went with the first on its line
		case further < 0: // it is written with escapes
			lines[at] = masking.Masked
		default:
			at += further
			lines[at] = strings.ReplaceAll(lines[at], piece, masking.Masked)
		}
	}
	return pieces
}
