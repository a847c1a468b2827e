package demo_test

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/demo"
	"countersign/internal/dev/testkit/browser"
	"countersign/models"
)

// TestTheDemoInABrowser also takes the manual's pictures, if SCREENSHOTS names a folder for them.
func TestTheDemoInABrowser(t *testing.T) {
	s, d, _ := play(t)
	page := browser.New(t)
	look := func(url, text string) image.Image {
		page.Goto(url)
		page.WaitText(text)
		require.Empty(t, page.Axe(), url)
		return page.Screen()
	}
	waiting, err := models.UnsentOperations(s.DB.Gorm, demo.Workspace, "", 10)
	require.NoError(t, err)
	page.Goto(s.SignInLink(demo.Owner))
	page.Click("Sign in")

	page.SetViewport(390, 720)
	save(t, "calls", look(waiting[2].URL(s.URL), "+2 −2 lines"), look(waiting[3].URL(s.URL), "no WHERE"), look(waiting[4].URL(s.URL), "Cyrillic"))
	page.SetViewport(1200, 760)
	save(t, "inbox", look(s.URL+"/w/demo", "billing.cancel_plan"))
	save(t, "action", look(waiting[1].URL(s.URL), "Every plan is free from next month."))
	look(waiting[0].URL(s.URL), "capability present; authority missing")
	page.Click("Approve and run")
	page.WaitText("Your approval is recorded")
	require.EqualValues(t, "cancelled", d.Billing.Plan("ws_284").Status)

	look(s.URL+"/w/demo/history?q=ws_284", "billing.export_invoices")
	look(s.URL+"/w/demo/runs/"+waiting[0].RunID,
		"billing.cancel_plan blocked before tool call because it was available but caller authorization lacked billing:write")
	require.Empty(t, page.ConsoleErrors())
}

func TestTheDemosTwoApproversCompleteALargeRefund(t *testing.T) {
	s, d, _ := play(t)
	token, err := d.VisitorsToken(t.Context())
	require.NoError(t, err)
	agent := s.Agent(token)
	id := agent.Propose("billing.refund", `{"invoice_id":"inv_284_4","amount":1100}`).ID
	for _, approver := range []string{demo.Owner, demo.Finance} {
		require.Equal(t, api.Blocked, s.Operation(id).State)
		s.SignIn(approver).Get("/w/demo/operations/" + id).Submit("Approve and run")
	}
	agent.Await(id, api.Confirmed)
	require.Len(t, d.Billing.Refunds(), 3)
}

// save puts some screens of one size side by side.
func save(t *testing.T, name string, screens ...image.Image) {
	folder := os.Getenv("SCREENSHOTS")
	if folder == "" {
		return
	}
	const gap = 16
	size := screens[0].Bounds().Size()
	sheet := image.NewRGBA(image.Rect(0, 0, len(screens)*(size.X+gap)-gap, size.Y))
	draw.Draw(sheet, sheet.Bounds(), image.NewUniform(color.Gray{0xd0}), image.Point{}, draw.Src)
	for i, screen := range screens {
		draw.Draw(sheet, screen.Bounds().Add(image.Pt(i*(size.X+gap), 0)), screen, image.Point{}, draw.Src)
	}
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, sheet))
	require.NoError(t, os.WriteFile(filepath.Join(folder, name+".png"), file.Bytes(), 0o600))
}
