package api

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/oklog/ulid/v2"
)

// Kind sorts refusals, for a handler to turn into its own statuses. A record that is not there is models.ErrNotFound.
type Kind int

const (
	// Invalid is a request that makes no sense.
	Invalid Kind = iota
	// Unauthenticated is a token that is unknown, revoked or expired.
	Unauthenticated
	// Forbidden is a caller who may not do this.
	Forbidden
	// Conflict is a request that the record's present state rules out.
	Conflict
	// OverQuota is a caller who is asking for too much just now.
	OverQuota
	// NoRoom is a tool server that has all the calls it may.
	NoRoom
)

// Refusal is a request that was not carried out, and why. A denied tool call is not one: that is an operation.
type Refusal struct {
	Kind    Kind
	Code    string
	Message string
}

func (r *Refusal) Error() string { return r.Message }

func Refuse(kind Kind, code, format string, args ...any) *Refusal {
	return &Refusal{kind, code, fmt.Sprintf(format, args...)}
}

// SplitRefusal lets a command commit what it has learned and still refuse its caller.
func SplitRefusal(err error) (refusal, fault error) {
	if _, refused := errors.AsType[*Refusal](err); refused {
		return err, nil
	}
	return nil, err
}

// Limits on the text that callers give: in bytes or, where a person types it, in characters.
const (
	MaxKey      = 255
	MaxToolName = 256
	MaxName     = 100
	MaxNote     = 4 << 10
	MaxIntent   = 16 << 10
)

// MaxWait is the longest that one poll waits, which keeps it within clients' and proxies' timeouts.
const MaxWait = 50 * time.Second

// CheckText refuses a text that is too long or is not UTF-8.
func CheckText(name, text string, limit int) error {
	if len(text) > limit {
		return Refuse(Invalid, "too_long", "%s is %d bytes long, and the limit is %d", name, len(text), limit)
	}
	if !utf8.ValidString(text) {
		return Refuse(Invalid, "invalid_text", "%s is not valid UTF-8", name)
	}
	return nil
}

// CheckTyped is CheckText for what a person types, whose limit is in characters, as that of their field is.
func CheckTyped(name, text string, limit int) error {
	if length := utf8.RuneCountInString(text); length > limit {
		return Refuse(Invalid, "too_long", "%s is %d characters long, and the limit is %d", name, length, limit)
	}
	return CheckText(name, text, len(text))
}

// CheckCursor refuses a cursor that is not an id.
func CheckCursor(after, of string) error {
	if after != "" && !ValidID(after) {
		return Refuse(Invalid, "invalid_cursor", "%.100q is not %s's id", after, of)
	}
	return nil
}

// ValidID reports whether id has the form of ours, and so whether it is safe to look up.
func ValidID(id string) bool {
	prefix, rest, _ := strings.Cut(id, "_")
	_, err := ulid.ParseStrict(rest)
	return err == nil && strings.Trim(prefix, "abcdefghijklmnopqrstuvwxyz") == ""
}
