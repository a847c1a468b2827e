package authority_test

import (
	"testing"

	"countersign/internal/dev/testkit/dbtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }
