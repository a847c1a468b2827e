// Command bench measures the real countersign binary, with its default settings, against a bare reverse proxy in the same
// run. Run it from the repository: go run ./internal/dev/bench
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"countersign/internal/dev/testkit/binary"
)

var suites = map[string]func(*bench){
	"calls": plain((*rig).calls), "approvals": plain((*rig).approvals), "sustained": plain((*rig).sustained),
	"requests": plain((*rig).requests), "relays": plain((*rig).relays), "cost": plain((*rig).cost),
	"crowds": plain((*rig).crowds), "neighbours": plain((*rig).neighbours), "sizing": plain((*rig).sizing),
	"doors": (*bench).doors, "features": (*bench).features, "notices": (*bench).notices, "sign-ins": (*bench).signIns,
	"large": (*bench).large, "history": (*bench).history,
}

// plain runs a suite on a rig with nothing added.
func plain(suite func(*rig)) func(*bench) {
	return func(b *bench) { b.withRig(setup{}, suite) }
}

// bench is one run's settings and findings.
type bench struct {
	ctx        context.Context
	dir        string
	program    *binary.Program
	rounds     int
	round      time.Duration
	toolServer string
	serveFlags string
	only       string
	operations int
	report     report
	rigs       []*rig // that are in use
}

func main() {
	if err := catch(run); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](os.Args[2:])
		return
	}
	b := &bench{}
	names := strings.Join(slices.Sorted(maps.Keys(suites)), ",")
	chosen := flag.String("suites", "calls,approvals", "what to measure: all, or some of "+names)
	flag.IntVar(&b.rounds, "rounds", 3, "alternating rounds to take the median of")
	flag.DurationVar(&b.round, "round", 2*time.Second, "length of a round")
	flag.StringVar(&b.toolServer, "tools", "sdk", "the tool server: sdk (the Go SDK's) or minimal (a bare HTTP handler)")
	flag.StringVar(&b.serveFlags, "serve", "", "flags for serve, such as --metrics-listen=127.0.0.1:9090 to take a profile")
	flag.StringVar(&b.only, "only", "", "of the features and requests, only those whose names hold this text")
	flag.IntVar(&b.operations, "operations", 1_000_000, "size of the large history")
	flag.Parse()
	if *chosen == "all" {
		*chosen = names
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	b.ctx = ctx
	b.dir = must(os.MkdirTemp("", "countersign-bench-"))
	defer os.RemoveAll(b.dir)
	b.program = must(binary.Build(b.dir))
	defer b.report.print(os.Stdout)
	for name := range strings.SplitSeq(*chosen, ",") {
		if suites[name] == nil {
			failf("there is no suite %q; choose from %s", name, names)
		}
		if err := catch(func() { suites[name](b) }); err != nil {
			failf("%s: %w", name, err)
		}
	}
}

// No figure means anything after an error, so the first one ends the run, as in a test. It travels as a panic, which lets
// each rig stop its processes. Every goroutine that can fail starts with catch.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func failf(format string, args ...any) { check(fmt.Errorf(format, args...)) }

func catch(do func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	do()
	return nil
}
