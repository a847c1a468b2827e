package notify

import (
	"context"
	_ "embed"
	"fmt"
	"html/template"
	"strings"

	"github.com/dustin/go-humanize"
)

var (
	//go:embed email.html
	emailSource string
	emailLayout = template.Must(template.New("email").Parse(emailSource))
)

func (s *Service) sendEmail(ctx context.Context, to string, m message) error {
	var html strings.Builder
	if err := emailLayout.Execute(&html, m); err != nil {
		return err
	}
	return s.mail(ctx, email{id: m.ID, to: to, subject: "[" + m.Workspace + "] " + m.Subject, text: m.plain(), html: html.String()})
}

func (m message) plain() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s in %s\n%s\n", m.Headline, m.Workspace, m.Lead)
	for _, it := range m.Items {
		fmt.Fprintf(&text, "\n%s\n\n", it.heading())
		for _, f := range it.Facts {
			fmt.Fprintf(&text, "  %-10s %s\n", f.Name+":", f.Value)
		}
		fmt.Fprintf(&text, "\nReview it: %s\n", it.URL)
	}
	if m.InboxURL != "" {
		fmt.Fprintf(&text, "\n%s: %s\n", m.InboxLabel(), m.InboxURL)
	}
	fmt.Fprintf(&text, "\n%s\n", m.Footer())
	return text.String()
}

// heading is an item's first line where there is no layout to set its labels apart.
func (it item) heading() string {
	heading := it.Sentence
	if it.Destructive {
		heading = "[Destructive] " + heading
	}
	if it.Label != "" {
		heading = it.Label + ": " + heading
	}
	return heading
}

// InboxLabel names a digest's link.
func (m message) InboxLabel() string {
	if m.Unlisted > 0 {
		return "See " + humanize.Comma(int64(m.Unlisted)) + " more in the inbox"
	}
	return "Open the inbox"
}

func (m message) Footer() string {
	return "You get this as a member of " + m.Workspace + " in Countersign. Opening a link approves nothing, and neither does replying."
}
