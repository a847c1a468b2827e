package main

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// clients is how many callers make a full load.
	clients   = 32
	anyStatus = 0
)

var (
	client = &http.Client{
		Timeout:       2 * time.Minute,
		Transport:     &http.Transport{MaxIdleConnsPerHost: 10_000, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	// serial gives every call arguments of its own.
	serial atomic.Int64
)

// work is one checked unit of load. If it returns a length of time, that counts as its latency.
type work func(n int64) time.Duration

// inFull makes work whose latency is the whole time that it takes.
func inFull(do func(n int64)) work {
	return func(n int64) time.Duration {
		do(n)
		return 0
	}
}

func send(method, address, body string, header http.Header) *http.Response {
	r := must(http.NewRequest(method, address, strings.NewReader(body)))
	r.Header, r.GetBody = header, nil
	return must(client.Do(r)) //nolint:bodyclose // the caller closes it
}

// redirected returns the query of the address that a browser is sent on to, and the headers of one that has the new cookies.
func redirected(method, address, body string, header http.Header) (query url.Values, browser http.Header) {
	response := send(method, address, body, header)
	defer response.Body.Close()
	next, err := response.Location()
	if err != nil {
		failf("%s %s: %s: %w", method, address, response.Status, err)
	}
	browser = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	for _, cookie := range response.Cookies() {
		browser.Add("Cookie", cookie.Name+"="+cookie.Value)
	}
	return next.Query(), browser
}

// request sends one request, and checks its status and that its answer holds some text.
func request(method, address, body string, header http.Header, status int, holds ...string) []byte {
	response := send(method, address, body, header)
	defer response.Body.Close()
	answer := bytes.NewBuffer(make([]byte, 0, max(response.ContentLength, 0)+bytes.MinRead))
	must(io.Copy(answer, response.Body))
	if status != anyStatus && response.StatusCode != status {
		failf("%s %s: %s: %.500s", method, address, response.Status, answer)
	}
	expect(address, answer.Bytes(), holds...)
	return answer.Bytes()
}

func expect(from string, answer []byte, holds ...string) {
	for _, text := range holds {
		if !bytes.Contains(answer, []byte(text)) {
			failf("the answer of %s lacks %q: %.500s", from, text, answer)
		}
	}
}

// between returns what follows a marker, up to the next quotation mark.
func between(text []byte, marker string) string {
	_, rest, _ := bytes.Cut(text, []byte(marker))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(value)
}

func idOf(answer []byte) string { return between(answer, `"id":"`) }

// measure is a rate a second, and latencies in milliseconds.
type measure struct{ rate, median, p95, p99 float64 }

// drive keeps some callers busy for a while.
func drive(ctx context.Context, callers int, length time.Duration, do work) measure {
	latencies, started := make([][]float64, callers), time.Now()
	group, ctx := errgroup.WithContext(ctx)
	keepBusy := func(caller int) {
		for began := started; ctx.Err() == nil && began.Sub(started) < length; began = time.Now() {
			took := do(serial.Add(1))
			latencies[caller] = append(latencies[caller], milliseconds(cmp.Or(took, time.Since(began))))
		}
		check(ctx.Err())
	}
	for caller := range callers {
		group.Go(func() error { return catch(func() { keepBusy(caller) }) })
	}
	check(group.Wait())
	all := slices.Concat(latencies...)
	return measure{float64(len(all)) / time.Since(started).Seconds(), median(all), quantile(all, 0.95), quantile(all, 0.99)}
}

// driveAndRest gives the work that a load leaves for the background time to finish, so that it does not slow the next.
func (b *bench) driveAndRest(callers int, length time.Duration, do work) measure {
	m := drive(b.ctx, callers, length, do)
	b.awaitRest()
	return m
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func median(values []float64) float64 { return quantile(values, 0.5) }

func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[int(q*float64(len(values)-1))]
}

// alternate measures some loads in turn, round after round, and returns each one's medians. A first, shorter round warms up.
func (b *bench) alternate(callers int, loads ...work) []measure {
	for _, load := range loads {
		b.driveAndRest(callers, b.round/4, load)
	}
	rounds := make([][4][]float64, len(loads))
	for range b.rounds {
		for i, load := range loads {
			m := b.driveAndRest(callers, b.round, load)
			for j, value := range []float64{m.rate, m.median, m.p95, m.p99} {
				rounds[i][j] = append(rounds[i][j], value)
			}
		}
	}
	medians := make([]measure, len(loads))
	for i, r := range rounds {
		medians[i] = measure{median(r[0]), median(r[1]), median(r[2]), median(r[3])}
	}
	return medians
}

// compare reports each load but the first, which is their yardstick, with many callers and with one.
func (b *bench) compare(yardstick string, loads []work, names ...string) {
	busy := b.alternate(clients, loads...)
	alone := b.alternate(1, loads...)
	for i := 1; i < len(loads); i++ {
		b.report.note(names[i-1], "%.2f of %s rate (%.0f/s); alone, %.1f times its time (%.1f ms)",
			busy[i].rate/busy[0].rate, yardstick, busy[i].rate, alone[i].median/alone[0].median, alone[i].median)
	}
}
