package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"countersign/internal/rules/arguments"
	"countersign/internal/upstream/redact"
)

const (
	maxExplanation = 2000
	// Hiding anything shorter would mangle ordinary words and numbers.
	minSetting = 6
)

// settingsOf lists the configured values that a server might echo in an error, whether or not they are credentials.
func settingsOf(config Config) (all []string) {
	for _, value := range config.Headers {
		all = append(all, value)
		if _, credential, ok := strings.Cut(value, " "); ok {
			all = append(all, credential)
		}
	}
	for _, value := range config.Env {
		for line := range strings.Lines(value) { // as stderr is reported line by line
			all = append(all, strings.TrimSpace(line))
		}
	}
	if u, err := url.Parse(config.URL); err == nil {
		password, _ := u.User.Password()
		all = append(all, password, u.RawQuery)
		for _, values := range u.Query() {
			all = append(all, values...)
		}
	}
	return slices.DeleteFunc(all, func(s string) bool { return len(s) < minSetting })
}

// An explanation is an error whose text is fit to store and to show.
type explanation struct {
	text  string
	cause error
}

func (e *explanation) Error() string { return e.text }
func (e *explanation) Unwrap() error { return e.cause }

// An Explainer words the errors of one server.
type Explainer struct {
	name string
	// Credentials are hidden in all that the server says. Settings include them, and are hidden in its errors.
	Credentials, Settings redact.Set
}

func NewExplainer(config Config) Explainer {
	credentials := redact.Credentials(config.Referenced...)
	return Explainer{config.Name, redact.New(credentials...), redact.New(append(settingsOf(config), credentials...)...)}
}

// Explain makes one bounded line of printable text, with no secret in it. Every error about a server passes through here.
func (e Explainer) Explain(what string, cause error) error {
	why := arguments.Clip(strings.Map(printable, e.Settings.Text(cause.Error())), maxExplanation)
	return &explanation{fmt.Sprintf("The server %q %s: %s.", e.name, what, strings.TrimRight(why, ". ")), cause}
}

// Failure is the outcome of a request that was not answered.
func (e Explainer) Failure(fate Fate, cause error) Outcome {
	phrases := map[Fate]string{NoAnswer: "gave no usable answer", NeverLeft: "was not sent the request", Refused: "refused the request"}
	return Outcome{Fate: fate, Err: e.Explain(phrases[fate], cause)}
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}

// WaitEnded says in plain words why a wait on ctx is over.
func WaitEnded(ctx context.Context) error {
	cause := context.Cause(ctx)
	switch {
	case errors.Is(cause, context.DeadlineExceeded):
		return &explanation{"the time to wait for it ran out", cause}
	case errors.Is(cause, context.Canceled):
		return &explanation{"the wait for it was called off", cause}
	}
	return cause
}
