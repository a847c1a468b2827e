package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// Between two collections the heap may grow by gcHeadroom, and by gcPercent of what is live. GOGC alone would collect
// too often while calls are small, or too late once they are large.
const (
	gcHeadroom = 24 << 20
	gcPercent  = 25
)

// paceCollector leaves the pace to an operator who has chosen one.
var paceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		setPace(struct{}{})
	}
})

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
