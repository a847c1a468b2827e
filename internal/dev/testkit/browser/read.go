package browser

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"countersign/internal/dev/testkit/npm"
)

var visibleText = chromedp.Evaluate[string](`document.body?.innerText ?? ""`)

// URL is the address in the address bar.
func (p *Page) URL() string {
	p.t.Helper()
	return must(p, chromedp.Location())
}

// Text is the page's visible text.
func (p *Page) Text() string {
	p.t.Helper()
	return must(p, visibleText)
}

// WaitText waits until the page shows some text, however it is spaced or broken into lines.
func (p *Page) WaitText(want string) {
	p.t.Helper()
	tidy := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	p.until(fmt.Sprintf("wait for %q", want), func() error {
		text, err := try(p, visibleText)
		if err == nil && !strings.Contains(tidy(text), tidy(want)) {
			return errors.New("it is not there")
		}
		return err
	})
}

// Eval runs JavaScript, whatever the page's Content-Security-Policy, and awaits its value.
// That is decoded into result as JSON, unless result is nil.
func (p *Page) Eval(expression string, result any) {
	p.t.Helper()
	value := must(p, chromedp.Evaluate[[]byte](expression, chromedp.EvalAwaitPromise))
	if result != nil {
		require.NoError(p.t, json.Unmarshal(value, result), "the value of %s", expression)
	}
}

// Screenshot saves the whole page as a PNG file.
func (p *Page) Screenshot(path string) {
	p.t.Helper()
	const lossless = 100
	require.NoError(p.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(p.t, os.WriteFile(path, must(p, chromedp.FullScreenshot(lossless)), 0o644))
}

// Screen gives a picture of what is in the window.
func (p *Page) Screen() image.Image {
	p.t.Helper()
	picture, err := png.Decode(bytes.NewReader(must(p, chromedp.CaptureScreenshot())))
	require.NoError(p.t, err)
	return picture
}

// Preloading would make requests that the page's policy forbids.
const runAxe = `axe.run({preload: false, resultTypes: ["violations"]}).then(report => report.violations
	.filter(rule => ["serious", "critical"].includes(rule.impact))
	.flatMap(rule => rule.nodes.map(node => rule.id + " at " + node.target + ": " + node.failureSummary)))`

// Axe lists the serious and critical accessibility violations that axe-core finds on the page.
func (p *Page) Axe() (violations []string) {
	p.t.Helper()
	require.False(p.t, p.scriptOff, "axe-core needs script: call SetScript(true) first")
	source, err := os.ReadFile(filepath.Join(npm.Dir(p.t), "node_modules", "axe-core", "axe.min.js"))
	require.NoError(p.t, err)
	p.Eval(string(source)+"\n;undefined", nil)
	p.Eval(runAxe, &violations)
	return violations
}
