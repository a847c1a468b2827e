// Package short keeps `go test -short` quick, and in need of nothing but Go and PostgreSQL.
package short

import (
	"flag"
	"runtime"
	"strconv"
	"testing"
)

// The least number of tests that run at once. Those of the short run are lighter.
const leastParallel, leastParallelIfShort = 8, 16

// Overlap lets more tests run at once than there are processors, for a package whose tests mostly wait. Call it from TestMain.
// A -parallel on the command line still decides.
func Overlap() {
	flag.Parse()
	least, given := leastParallel, false
	if testing.Short() {
		least = leastParallelIfShort
	}
	flag.Visit(func(set *flag.Flag) { given = given || set.Name == "test.parallel" })
	if !given {
		_ = flag.Set("test.parallel", strconv.Itoa(max(least, runtime.GOMAXPROCS(0)))) // package testing has defined it
	}
}

// Skip leaves a test out of the short run. why says what it needs or what takes long, as in "needs Chromium".
// Without -short it does nothing, so a test that lacks what it needs fails.
func Skip(t testing.TB, why string) {
	t.Helper()
	if testing.Short() {
		t.Skip("not in the short run: it " + why)
	}
}
