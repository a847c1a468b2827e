package browser

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
)

// Keys for Press that are not characters.
const (
	Enter  = kb.Enter
	Tab    = kb.Tab
	Escape = kb.Escape
	End    = kb.End
)

//go:embed controls.js
var controlsScript string

// Goto loads a page, whatever its status.
func (p *Page) Goto(url string) {
	p.t.Helper()
	if _, err := try(p, chromedp.Navigate(url)); err != nil {
		p.t.Fatalf("go to %s: %v", url, err)
	}
	p.Settle()
}

// Click clicks the first visible button, link, summary, checkbox or radio button with this name, or failing that
// the first whose name contains it. If a page starts to load, Click waits for it. After a change that a script
// fetches, use WaitText.
func (p *Page) Click(name string) {
	p.t.Helper()
	point := control[[2]float64](p, "locate", name)
	must(p, chromedp.MouseClickXY(point[0], point[1]))
	p.Settle()
}

// Fill replaces the text of the field with this label, or chooses the option with this text in a list.
func (p *Page) Fill(label, text string) {
	p.t.Helper()
	if needsTyping := control[bool](p, "fill", label, text); needsTyping {
		must(p, command(input.InsertText, input.InsertTextParams{Text: text}))
	}
	p.Settle()
}

// Press types keys at whatever has the focus, and waits for any page that they load.
func (p *Page) Press(keys ...string) {
	p.t.Helper()
	for _, key := range keys {
		must(p, chromedp.KeyEvent(key))
		p.Settle()
	}
}

// control calls a function of controls.js until it finds its element.
func control[T any](p *Page, function string, args ...string) (result T) {
	p.t.Helper()
	encoded, err := json.Marshal(args)
	require.NoError(p.t, err)
	call := chromedp.Evaluate[T](fmt.Sprintf("(() => {%s\nreturn %s(...%s)})()", controlsScript, function, encoded))
	p.until(fmt.Sprintf("%s %q", function, args[0]), func() (err error) {
		result, err = try(p, call)
		return err
	})
	return result
}

// Settle waits for the navigation that the last input began, if it began one.
func (p *Page) Settle() {
	p.t.Helper()
	p.until("wait for the page", func() error {
		// The page announces a navigation before it answers a later command.
		if _, err := try(p, command(page.Enable, page.EnableParams{})); err != nil {
			return err
		}
		if p.seen.snapshot().loading {
			return errors.New("it is still loading")
		}
		return nil
	})
}
