// Package logs makes a server's log safe to ship and bounded in size.
//
// Code logs through log/slog as usual. This handler is the one place that adds the request's id, takes values out of
// errors and holds back a line that keeps repeating, so no caller has to remember to.
package logs

import (
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// New returns a logger that writes text, or JSON.
func New(to io.Writer, level slog.Level, asJSON bool) *slog.Logger {
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: scrubError}
	var format slog.Handler = slog.NewTextHandler(to, options)
	if asJSON {
		format = slog.NewJSONHandler(to, options)
	}
	return slog.New(handler{format, &throttle{messages: map[string]*repeats{}}})
}

type handler struct {
	slog.Handler
	throttle *throttle
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	admitted, skipped := h.throttle.admit(record)
	if !admitted {
		return nil
	}
	record = record.Clone()
	if id := requestID(ctx); id != "" {
		record.AddAttrs(slog.String("request_id", id))
	}
	if skipped > 0 {
		record.AddAttrs(slog.Int("skipped", skipped))
	}
	return h.Handler.Handle(ctx, record)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.throttle}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.throttle}
}

type connectionKey struct{}

// ConnContext is for http.Server. An HTTP/1 connection carries one request at a time, so it can hold that request's id,
// and no request has to be copied to get a context of its own.
func ConnContext(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, new(atomic.Uint64))
}

// BeginRequest returns a new id, which the lines that are logged under ctx then carry.
func BeginRequest(ctx context.Context) string {
	id := rand.Uint64() | 1<<63 // so that all are as long
	if current, ok := ctx.Value(connectionKey{}).(*atomic.Uint64); ok {
		current.Store(id)
	}
	return strconv.FormatUint(id, 16)
}

func requestID(ctx context.Context) string {
	if current, ok := ctx.Value(connectionKey{}).(*atomic.Uint64); ok {
		return strconv.FormatUint(current.Load(), 16)
	}
	return ""
}

const (
	// Each message is written at most this often in a window. An outage causes warnings, and errors are faults of ours.
	window           = time.Minute
	warningsInWindow = 5
	// infosInWindow is far more than people cause. It bounds the lines that a stranger can cause, such as refused sign-ins.
	infosInWindow  = 1000
	errorsInWindow = 100
	// maxMessages bounds the messages that are counted apart, in case a library puts values in its own.
	maxMessages = 1000
)

type throttle struct {
	mu       sync.Mutex
	messages map[string]*repeats
}

type repeats struct {
	since            time.Time
	written, skipped int
}

// admit reports whether to write a record, and how many like it were held back since the last.
func (t *throttle) admit(record slog.Record) (admitted bool, skipped int) {
	limit := errorsInWindow
	switch {
	case record.Level < slog.LevelInfo:
		return true, 0
	case record.Level < slog.LevelWarn:
		limit = infosInWindow
	case record.Level < slog.LevelError:
		limit = warningsInWindow
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.messages[record.Message]
	if r == nil {
		if len(t.messages) == maxMessages {
			clear(t.messages)
		}
		r = &repeats{}
		t.messages[record.Message] = r
	}
	if record.Time.Sub(r.since) >= window {
		r.since, r.written = record.Time, 0
	}
	if r.written == limit {
		r.skipped++
		return false, 0
	}
	r.written++
	skipped, r.skipped = r.skipped, 0
	return true, skipped
}
