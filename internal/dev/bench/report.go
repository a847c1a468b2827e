package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
)

// finding is one figure, and how it stands against its target.
type finding struct {
	what, figure, target string
	gap                  float64 // above 1: the target is missed by this factor; 0: it has none
}

type report []finding

func (r *report) add(f finding) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", f.what, f.figure)
	*r = append(*r, f)
}

func (r *report) note(what, format string, args ...any) {
	r.add(finding{what: what, figure: fmt.Sprintf(format, args...)})
}

func (r *report) againstPlainWrites(what string, rate, plain float64) {
	r.note(what, "%.2f of a plain write's rate (%.0f/s)", rate/plain, rate)
}

func (r *report) againstProxy(what string, ours, proxy measure) {
	r.note(what, "%.3f of the proxy (%.0f/s)", ours.rate/proxy.rate, ours.rate)
}

// atLeast and atMost give the format the value first, and then the other arguments.
func (r *report) atLeast(what string, value, target float64, format string, args ...any) {
	r.add(finding{what, fmt.Sprintf(format, append([]any{value}, args...)...), fmt.Sprintf("at least %g", target), target / value})
}

func (r *report) atMost(what string, value, target float64, format string, args ...any) {
	r.add(finding{what, fmt.Sprintf(format, append([]any{value}, args...)...), fmt.Sprintf("at most %g", target), value / target})
}

// print lists the findings from the worst gap to the best.
func (r *report) print(w io.Writer) {
	slices.SortStableFunc(*r, func(a, b finding) int { return cmp.Compare(b.gap, a.gap) })
	_, _ = fmt.Fprintln(w, "| What | Measured | Target | Met |\n|---|---|---|---|")
	for _, f := range *r {
		met := "yes"
		if f.gap == 0 {
			met, f.target = "", ""
		} else if f.gap > 1 {
			met = "no"
		}
		_, _ = fmt.Fprintf(w, "| %s | %s | %s | %s |\n", f.what, f.figure, f.target, met)
	}
}
