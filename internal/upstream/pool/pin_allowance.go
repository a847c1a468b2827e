package pool

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	"countersign/models"
)

// What one server's changes may write. A server can offer other definitions each time that it is asked.
const (
	offerBytes      = 2 << 20 // a larger listing takes the whole allowance
	offerBytesEvery = 10 * time.Minute
	offerRowBytes   = 512 // what a row takes besides its definition
	offerEvents     = 100
	offerEventEvery = 6 * time.Minute
	maxNamedChanges = 20 // more in one listing share one event
)

// toolChange is a tool that a server offers otherwise than is stored.
type toolChange struct {
	*models.ToolDefinition
	urgent bool // the tool can be called until this is stored
	logged bool // it is not just another version of a tool that is refused already
}

// offer is what is stored of one listing.
type offer struct {
	changes []toolChange
	named   bool // each logged change has an event of its own
	held    bool // some changes are left for a later listing
}

func (o offer) logged() []toolChange {
	return slices.DeleteFunc(slices.Clone(o.changes), func(change toolChange) bool { return !change.logged })
}

func (o offer) events() int {
	if o.named {
		return len(o.logged())
	}
	return min(len(o.logged()), 1)
}

func (o offer) bytes() (size int) {
	for _, change := range o.changes {
		size += offerRowBytes + len(change.Offered)
	}
	return min(size, offerBytes)
}

// pinAllowance limits how often a server's changes to tools that are refused anyway are stored. A change that stops a tool
// is never held back. Those are bounded too, since a tool can be stopped again only after a change that made it usable.
type pinAllowance struct{ bytes, events *rate.Limiter }

func newPinAllowance() pinAllowance {
	return pinAllowance{
		bytes:  rate.NewLimiter(offerBytes/rate.Limit(offerBytesEvery.Seconds()), offerBytes),
		events: rate.NewLimiter(rate.Every(offerEventEvery), offerEvents),
	}
}

func (a pinAllowance) admit(changes []toolChange) offer {
	o := offer{changes: changes}
	eventsLeft := max(int(a.events.Tokens()), 0)
	if o.bytes() > int(a.bytes.Tokens()) || o.events() > eventsLeft {
		o.changes = slices.DeleteFunc(slices.Clone(changes), func(change toolChange) bool { return !change.urgent })
		o.held = len(o.changes) < len(changes)
	}
	o.named = len(o.logged()) <= min(eventsLeft, maxNamedChanges)
	return o
}

// spend may run into debt, which holds later changes back for longer.
func (a pinAllowance) spend(o offer) {
	a.bytes.ReserveN(time.Now(), o.bytes())
	a.events.ReserveN(time.Now(), o.events())
}
