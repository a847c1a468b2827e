package operations_test

import (
	"testing"

	"countersign/internal/dev/testkit/dbtest"
	"countersign/internal/dev/testkit/stack"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func startBilling(t *testing.T) *stack.Billing {
	t.Helper()
	t.Parallel()
	return stack.ShareBilling(t)
}
