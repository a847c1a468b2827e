package demo_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/api"
	"countersign/internal/demo"
	"countersign/internal/demo/office"
	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/stack"
	"countersign/internal/rules/decide"
	"countersign/models"
)

func TestMain(m *testing.M) { dbtest.MainOutsideCore(m) }

func play(t *testing.T) (*stack.Stack, *demo.Demo, func(func(string)) error) {
	t.Parallel()
	s := stack.On(t, dbtest.URL(t))
	s.Workspace = demo.Workspace
	d, err := demo.Start(t.Context(), s.Boundary)
	require.NoError(t, err)
	t.Cleanup(d.Close)
	follow, err := d.Play(t.Context())
	require.NoError(t, err)
	return s, d, follow
}

func TestTheScriptPlaysThroughTheBoundary(t *testing.T) {
	s, d, follow := play(t)
	require.Len(t, d.Billing.Refunds(), 2, "the retried refund was paid once")
	require.Equal(t, 1, d.Editorial.Page("page_285").Publications, "its answer was lost, and it was not sent again")
	require.Zero(t, d.Editorial.Page("page_286").Publications, "the researcher can only search")
	require.Zero(t, d.Editorial.Page("page_284").Publications, "it was edited after it was shown")
	require.EqualValues(t, "active", d.Billing.Plan("ws_284").Status)
	var readBack []*models.Operation
	require.NoError(t, s.DB.Gorm.Where("course->>'settlement' = ?", api.ByReadBack).Find(&readBack).Error)
	require.Len(t, readBack, 1)

	waiting, err := models.UnsentOperations(s.DB.Gorm, demo.Workspace, "", 10)
	require.NoError(t, err)
	require.Len(t, waiting, 5)
	require.Equal(t, "billing.cancel_plan", waiting[0].Tool)
	require.True(t, decide.StateMoved.In(waiting[1].ReasonCodes))

	require.Equal(t, office.State{Settings: office.Settings}, d.Office.State())

	for _, op := range waiting {
		s.Approve(demo.Owner, op.ID)
	}
	heard := make(chan string, len(waiting))
	require.NoError(t, follow(func(text string) { heard <- text }))
	for range waiting {
		require.Contains(t, <-heard, "is confirmed")
	}
	require.Contains(t, d.Office.State().Settings, "max_size_mb: 50")
	require.Equal(t, []string{"0042_trial_ends"}, d.Office.State().Migrations)
	require.Len(t, d.Office.State().Outbox, 1)
	require.EqualValues(t, "cancelled", d.Billing.Plan("ws_284").Status)
	require.Equal(t, 1, d.Editorial.Page("page_284").Publications)
}
