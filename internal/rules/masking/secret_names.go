package masking

import (
	"slices"
	"strings"
	"unicode"
)

var (
	secretEndings = []string{
		"passwd", "passphrase", "passcode", "secret", "secrets", "secretstring", "secretvalue",
		"token", "accesstokens", "apitokens", "jwt", "bearer", "authorization", "cookie", "cookies", "credential", "credentials",
		"apikey", "apikeys", "privatekey", "secretkey", "accesskey", "signingkey", "encryptionkey", "connectionstring", "mnemonic", "seedphrase",
	}
	// These tokens are cursors and request ids.
	harmlessEndings = []string{"pagetoken", "nexttoken", "continuationtoken", "paginationtoken", "progresstoken", "idempotencytoken"}
)

// LooksSecret judges a key by its letters alone, so api_key, apiKey and X-Api-Key are alike.
func LooksSecret(key string) bool { return secretLetters(lettersOf(key)) }

func lettersOf(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func secretLetters(letters string) bool {
	return strings.Contains(letters, "password") || endsInAny(letters, secretEndings) && !endsInAny(letters, harmlessEndings)
}

func endsInAny(text string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(text, ending) })
}

// longestName bounds the words that are taken for names.
const longestName = 96

// secrecy is what a name says of its value.
type secrecy int

const (
	notSecret secrecy = iota
	// secretIfRandom is for names such as STRIPE_KEY and sig, which ordinary values have too.
	secretIfRandom
	// secretUnlessWords is for names such as auth, --secrets and --use-token, whose value may choose a method or a store.
	secretUnlessWords
	secretByName
)

var (
	// These name something about a secret, as PASSWORD_FILE does.
	aboutEndings = []string{
		"file", "path", "dir", "stdin", "length", "url", "name", "id", "policy", "field", "prompt", "required", "enabled", "nopasswd",
		"authentication", "reset", "error", "label", "command",
	}
	switchVerbs      = wordsOf("no ask use with allow block enable disable skip require")
	shortSecretNames = wordsOf("pass pwd pw sshpass")
	choiceEndings    = []string{"secrets", "credentials"}
	vagueNames       = wordsOf("pat sig signature session sessionid sid salt")
	vagueEndings     = []string{"key", "keydata", "secretid", "authheader", "apihash", "sessionstring"}
	ordinaryKeys     = []string{
		"idempotencykey", "publickey", "pubkey", "primarykey", "foreignkey", "sortkey", "partitionkey", "cachekey", "objectkey", "hostkey",
		"dedupkey", "requestkey", "projectkey",
	}
)

func secrecyOf(name string) secrecy {
	if len(name) < len("pw") || len(name) > longestName {
		return notSecret
	}
	letters, words := lettersOf(name), strings.ToLower(strings.TrimLeft(name, "-"))
	first, last := words[:max(strings.IndexAny(words, "_-"), 0)], words[strings.LastIndexAny(words, "_-.")+1:]
	named := secretLetters(letters) && !endsInAny(letters, aboutEndings) || shortSecretNames[last] && name != "PASS"
	switch {
	case named && (switchVerbs[first] || endsInAny(letters, choiceEndings)), last == "auth":
		return secretUnlessWords
	case named, strings.HasSuffix(letters, "secretkeybase"):
		return secretByName
	case vagueNames[last], words == "code", endsInAny(letters, vagueEndings) && !endsInAny(letters, ordinaryKeys):
		return secretIfRandom
	}
	return notSecret
}

// namesSecret reports whether a name leaves no doubt that its value is a secret.
func namesSecret(name string) bool { return secrecyOf(name) == secretByName }

// IsSecret judges a name and its value, wherever they stand: in a workspace file, among a call's arguments or inside a text.
func IsSecret(name, value string) bool {
	switch secrecy := secrecyOf(name); {
	case secrecy == notSecret, isPlain(value), strings.EqualFold(name, value), isCurrency(name, value):
		return false
	case secrecy == secretIfRandom:
		return isRandom(value)
	case secrecy == secretUnlessWords:
		return !inWords.holdsAll(value) || looksRandom(value)
	}
	return true
}

// IsSentSecret is IsSecret for a header or a parameter of a server's URL. The server gets it as it stands, so it is no pointer to
// a secret, and a short one may be a key.
func IsSentSecret(name, value string) bool {
	switch secrecyOf(name) {
	case secretByName:
		return value != ""
	case secretIfRandom:
		return len(value) >= shortestPassword && isScrambled(value)
	}
	return IsSecret(name, value) || !NamesID(name) && slices.ContainsFunc(strings.Split(value, ","), isRandom)
}

// idEndings end the names of settings that choose something, and whose values may well look random.
var idEndings = []string{
	"id", "ids", "uuid", "ref", "name", "version", "agent", "accept", "type", "host", "origin", "referer", "url", "region", "model", "sha", "commit",
	"tenant", "org", "organization", "project", "account", "workspace", "customer", "database", "folder", "environment", "context",
}

// NamesID reports whether a setting's name says that its value is an id. Under any other name, a random value is taken for a key.
func NamesID(name string) bool { return endsInAny(lettersOf(name), idEndings) }

var currencyNames = wordsOf("token fromtoken totoken buytoken selltoken basetoken quotetoken")

// isCurrency recognises the likes of token: USDC. A few capitals are too easily guessed to be a credential.
func isCurrency(name, value string) bool {
	return len(value) >= 2 && len(value) <= 5 && isUpper.holdsAll(value) && currencyNames[lettersOf(name)]
}
