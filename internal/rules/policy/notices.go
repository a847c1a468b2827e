package policy

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

type noticeFile struct {
	section
	Type   text  `key:"type,required" enum:"email,slack,webhook" doc:"How notices travel."`
	Name   text  `key:"name" doc:"The channel's name. Its type if left out."`
	URL    text  `key:"url" env:"read" doc:"The address of a Slack incoming webhook, as ${NAME}, or of a webhook."`
	Secret text  `key:"secret" env:"read" doc:"A webhook's signing secret, as ${NAME}."`
	Scopes texts `key:"scopes" doc:"The scopes whose calls it carries. A scope may end in *. Every call if left out."`
	Events texts `key:"events" doc:"What it tells of. If left out, attention: all that needs a person. A webhook can add outcomes."`
}

type NoticeType string

// The types of channel, as the file spells them.
const (
	ByEmail   NoticeType = "email"
	BySlack   NoticeType = "slack"
	ByWebhook NoticeType = "webhook"
)

// The kinds of notice that need a person. An outcome's kind is the state that the call ended in.
const (
	NoticeBlocked   = "blocked"
	NoticeEscalated = "escalated"
	NoticeReopened  = "reopened"
	NoticeExpiring  = "expiring"
	NoticeNoGrantor = "no_grantor"
	NoticeUnknown   = "unknown"
	NoticeCorrected = "corrected"
)

var (
	attentionKinds = []string{NoticeBlocked, NoticeEscalated, NoticeReopened, NoticeExpiring, NoticeNoGrantor, NoticeUnknown,
		NoticeCorrected}
	outcomeKinds = []string{"confirmed", "failed", "denied", "expired", "cancelled"}
	kindSets     = map[string][]string{"attention": attentionKinds, "outcomes": outcomeKinds}

	secretInURL = regexp.MustCompile(`(?i)^https?://hooks\.slack(-gov)?\.com\b|[?&][^=&]*(token|secret|key|sig|signature|code|password)=[^$&]`)
)

// Notice is a channel on which people are told of calls.
type Notice struct {
	Name        string
	Type        NoticeType
	URL, Secret string // as written, so with each ${NAME} unexpanded
	Scopes      []string
	Events      []string // kinds of notice, or the names of sets of them
}

// Notice finds a channel, or gives nil.
func (p *Policy) Notice(name string) *Notice {
	if i := slices.IndexFunc(p.Notices, func(n *Notice) bool { return n.Name == name }); i >= 0 {
		return p.Notices[i]
	}
	return nil
}

// Carries reports whether the channel takes a kind of notice about a call that needs scope.
func (n *Notice) Carries(kind, scope string) bool {
	named := func(event string) bool { return event == kind || slices.Contains(kindSets[event], kind) }
	return slices.ContainsFunc(n.Events, named) && (len(n.Scopes) == 0 || matchesAny(n.Scopes, scope))
}

func (n *Notice) FollowsOutcomes() bool { return slices.ContainsFunc(n.Events, isOutcome) }

func isOutcome(event string) bool { return event == "outcomes" || slices.Contains(outcomeKinds, event) }

// Resolve gives a copy with each ${NAME} expanded. Errors hold no value.
func (n *Notice) Resolve(getenv func(string) (string, bool)) (*Notice, error) {
	var missing []string
	expand := func(found string) string {
		name := found[2 : len(found)-1]
		value, _ := getenv(name)
		value = strings.TrimSpace(value)
		if value == "" {
			missing = appendNew(missing, name)
		}
		return value
	}
	resolved := *n
	resolved.URL, resolved.Secret = reference.ReplaceAllStringFunc(n.URL, expand), reference.ReplaceAllStringFunc(n.Secret, expand)
	switch {
	case len(missing) > 0:
		return nil, fmt.Errorf("set %s in the server's environment", strings.Join(missing, " and "))
	case n.Type != ByEmail && webAddress(resolved.URL) == nil:
		return nil, errors.New("the server's environment does not make " + n.URL + " an http or https address")
	}
	return &resolved, nil
}

func webAddress(written string) *url.URL {
	address, err := url.Parse(written)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" || strings.Contains(written, " ") {
		return nil
	}
	return address
}

func (c *compiler) compileNotices(files []noticeFile) {
	seen := uniqueNames{}
	for _, f := range files {
		if !f.Name.set() {
			f.Name = f.Type
		}
		if first := seen[strings.ToLower(f.Name.Value)]; first > 0 {
			c.addf(f.Line, "the notice channel %q is already defined on line %d; give each channel its own name", f.Name.Value, first)
		}
		seen[strings.ToLower(f.Name.Value)] = f.Name.Line
		if f.Scopes.set() && len(f.Scopes.Value) == 0 {
			c.addf(f.Scopes.Line, "scopes names none; name one, or remove the key to carry every call")
		}
		c.checkNoticeAddress(f)
		c.policy.Notices = append(c.policy.Notices, &Notice{
			Name: c.name(f.Name, "notice channel"), Type: NoticeType(f.Type.Value), URL: f.URL.Value, Secret: f.Secret.Value,
			Scopes: c.scopes(f.Scopes, true), Events: c.noticeEvents(f),
		})
	}
}

// checkNoticeAddress never quotes a value, which may be the very secret that it refuses.
func (c *compiler) checkNoticeAddress(f noticeFile) {
	switch NoticeType(f.Type.Value) {
	case ByEmail:
		if line := max(f.URL.Line, f.Secret.Line); line > 0 {
			c.addf(line, "an email channel takes no url or secret: the mail relay is the server's --smtp-url")
		}
	case BySlack:
		if !isReference(f.URL.Value) {
			c.addf(max(f.URL.Line, f.Line),
				`a Slack channel needs url: "${NAME}", with the incoming webhook's address in the server's environment, since that address is a secret`)
		}
		if f.Secret.set() {
			c.addf(f.Secret.Line, "a Slack channel takes no secret: its url is one")
		}
	case ByWebhook:
		if !isReference(f.Secret.Value) {
			c.addf(max(f.Secret.Line, f.Line),
				`a webhook needs secret: "${NAME}", with the signing secret in the server's environment and not in this file`)
		}
		c.checkWebhookURL(f.URL.Value, max(f.URL.Line, f.Line))
	}
}

func (c *compiler) checkWebhookURL(written string, line int) {
	filled := reference.ReplaceAllString(written, "0")
	switch address := webAddress(filled); {
	case strings.Contains(filled, "${"):
		c.addf(line, "url holds a ${ that is not of the form ${NAME}")
	case address == nil && !strings.HasPrefix(written, "${"):
		c.addf(line, "a webhook needs a url that is an http or https address, such as https://example.com/hooks/countersign")
	case address != nil && address.User != nil || secretInURL.MatchString(written):
		c.addf(line, `this url holds a secret; write url: "${NAME}", and put the address in the server's environment`)
	}
}

func isReference(written string) bool {
	return written != "" && reference.FindString(written) == written
}

func (c *compiler) noticeEvents(f noticeFile) (events []string) {
	if !f.Events.set() {
		return []string{"attention"}
	}
	if len(f.Events.Value) == 0 {
		c.addf(f.Events.Line, "events names none; name one, or remove the key to tell of all that needs a person")
	}
	known := slices.Concat([]string{"attention", "outcomes"}, attentionKinds, outcomeKinds)
	for _, item := range f.Events.Value {
		word := strings.ToLower(item.Value)
		if !slices.Contains(known, word) {
			c.addf(item.Line, "%q is not an event%s", item.Value, suggestOrList(word, known))
		} else if isOutcome(word) && NoticeType(f.Type.Value) != ByWebhook {
			c.addf(item.Line, "only a webhook can follow outcomes, so it cannot take %q", item.Value)
		}
		events = appendNew(events, word)
	}
	return events
}
