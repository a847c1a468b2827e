// Package collector paces Go's garbage collector for the program that imports it.
//
// It needs only a little of the standard library, so Go initialises it before the large libraries. A short command, such as
// a hook, then ends before the first collection.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between two collections the heap may grow by gcHeadroom, and by gcPercent of what is live. GOGC alone would collect
// too often while calls are small, or too late once they are large.
const (
	gcHeadroom = 20 << 20
	gcPercent  = 25
)

func init() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" { // or else the operator has chosen a pace
		setPace(struct{}{})
	}
}

// setPace runs again after each collection.
func setPace(struct{}) {
	kept := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(kept)
	var size uint64
	for _, sample := range kept {
		size += sample.Value.Uint64()
	}
	const leastHeap = 4 << 20 // that Go counts on
	debug.SetGCPercent(gcPercent + int(100*gcHeadroom/max(size, leastHeap)))
	runtime.AddCleanup(new(*byte), setPace, struct{}{})
}
