package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/emersion/go-smtp"
)

// receiver is a webhook and a collector of spans.
type receiver struct {
	outcomes, spanBatches atomic.Int64
	blocked               sync.Map // account → chan struct{}
}

func (h *receiver) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	switch {
	case r.URL.Path == "/v1/traces":
		h.spanBatches.Add(1)
	case between(body, `"type":"`) == "operation.confirmed":
		h.outcomes.Add(1)
	default:
		if told, ok := h.blocked.LoadAndDelete(between(body, `"target":"`)); ok {
			close(told.(chan struct{}))
		}
	}
}

// notices measures what Countersign sends besides calls, against a node that sends nothing.
func (b *bench) notices() {
	h := &receiver{}
	server := httptest.NewServer(h)
	defer server.Close()
	hooked := setup{env: []string{"HOOK_SECRET=whsec_" + strings.Repeat("c2VjcmV0", 4)}}
	hooked.notices = fmt.Sprintf("  - {type: webhook, url: %q, secret: '${HOOK_SECRET}', events: [attention, outcomes]}\n", server.URL)
	b.withRig(setup{}, func(plain *rig) {
		b.withRig(hooked, func(r *rig) {
			r.outcomesHeard(plain, h)
			r.blockHeard(h)
		})
		b.firstMessages()
		b.withRig(setup{env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL}}, func(r *rig) { r.traced(plain, h) })
	})
}

// outcomesHeard counts the time until the webhook has heard of every call.
func (r *rig) outcomesHeard(plain *rig, h *receiver) {
	var usual, heard []float64
	for range r.rounds {
		m := r.driveAndRest(clients, r.round, plain.allowed(plain.payment("")))
		started, before := time.Now(), r.confirmed.Load()
		drive(r.ctx, clients, r.round, r.allowed(r.payment("")))
		for h.outcomes.Load() < r.confirmed.Load() {
			time.Sleep(time.Millisecond)
			if time.Since(started) > client.Timeout {
				failf("the webhook heard of %d calls of %d", h.outcomes.Load(), r.confirmed.Load())
			}
		}
		usual, heard = append(usual, m.rate), append(heard, float64(r.confirmed.Load()-before)/time.Since(started).Seconds())
		r.awaitRest()
	}
	r.report.againstPlainWrites("Writes, until a webhook has heard of each", median(heard), median(usual))
}

// blockHeard proposes at moments that are spread over the period in which queues are read.
func (r *rig) blockHeard(h *receiver) {
	m := drive(r.ctx, 4, 3*r.round, func(n int64) time.Duration {
		time.Sleep(time.Duration(n*137%500) * time.Millisecond)
		told, started := make(chan struct{}), time.Now()
		h.blocked.Store(account(n), told)
		r.block(n)
		awaitNotice(told)
		return time.Since(started)
	})
	r.report.note("From a blocked call to its notice", "median %.0f ms, p95 %.0f ms", m.median, m.p95)
}

func (r *rig) traced(plain *rig, h *receiver) {
	m := r.alternate(clients, plain.allowed(plain.payment("")), r.allowed(r.payment("")))
	if h.spanBatches.Load() == 0 {
		failf("no spans arrived")
	}
	r.report.againstPlainWrites("Writes whose spans are exported", m[1].rate, m[0].rate)
}

// reader is a mail relay and a stand-in for Slack, which tells the kind of each message that it gets.
type reader chan string

func (r reader) ServeHTTP(http.ResponseWriter, *http.Request) { r <- "Slack message" }
func (reader) Mail(string, *smtp.MailOptions) error           { return nil }
func (reader) Rcpt(string, *smtp.RcptOptions) error           { return nil }
func (reader) Reset()                                         {}
func (reader) Logout() error                                  { return nil }

func (r reader) Data(message io.Reader) error {
	_, err := io.Copy(io.Discard, message)
	r <- "email"
	return err
}

// firstMessages times one notice on each channel that people read. Later ones wait on purpose, to make a digest.
func (b *bench) firstMessages() {
	arrivals := make(reader, 2)
	slack := httptest.NewServer(arrivals)
	defer slack.Close()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	relay := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return arrivals, nil }))
	go func() { _ = relay.Serve(listener) }() // until it is closed
	defer relay.Close()
	told := setup{env: []string{"SLACK_URL=" + slack.URL, "COUNTERSIGN_SMTP_URL=smtp://" + listener.Addr().String(),
		"COUNTERSIGN_MAIL_FROM=countersign@example.com"}}
	told.notices = "  - {type: email}\n  - {type: slack, url: '${SLACK_URL}'}\n"
	b.withRig(told, func(r *rig) {
		started := time.Now()
		r.block(serial.Add(1))
		for range cap(arrivals) {
			kind := awaitNotice(arrivals)
			b.report.note("From a blocked call to the first "+kind+", once", "%.0f ms", milliseconds(time.Since(started)))
		}
	})
}

func awaitNotice[T any](arrivals <-chan T) (arrival T) {
	select {
	case arrival = <-arrivals:
	case <-time.After(client.Timeout):
		failf("a notice of a blocked call did not arrive")
	}
	return arrival
}
