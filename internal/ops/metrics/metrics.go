// Package metrics describes a node to Prometheus.
//
// Outcomes are counted from the ledger's commits, so the boundary knows nothing of them. Every label comes from a list in
// the code: no agent can add a series, or get a name of its choosing into one.
package metrics

import (
	"context"
	"net"
	"net/http"
	"net/http/pprof"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"countersign/internal/ledger"
	"countersign/internal/ops/database"
	"countersign/models"
)

const (
	pingTimeout = 2 * time.Second
	maxScrapes  = 4
)

var seconds = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60}

type Metrics struct {
	registry                    *prometheus.Registry
	requests, events, decisions *prometheus.CounterVec
	requestTime                 *prometheus.HistogramVec
	commitTime, toolTime        prometheus.Histogram
	commands                    prometheus.Counter
	connections                 prometheus.Gauge
}

// New starts to count a ledger's commits.
func New(db *database.DB, log *ledger.Ledger) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("countersign_", registry))
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	timing := func(name, help string) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: name, Help: help, Buckets: seconds}
	}
	m := &Metrics{
		registry:    registry,
		requests:    counters("requests_total", "Requests answered.", "door", "status"),
		events:      counters("events_total", "Events that this node committed.", "kind"),
		decisions:   counters("decisions_total", "New operations, by decision.", "decision"),
		requestTime: add.NewHistogramVec(timing("request_seconds", "Time to answer a request, waiting included."), []string{"door"}),
		commitTime:  add.NewHistogram(timing("commit_seconds", "Time to store one batch.")),
		toolTime:    add.NewHistogram(timing("tool_seconds", "Time that tools took to answer.")),
		commands:    add.NewCounter(prometheus.CounterOpts{Name: "commands_total", Help: "Commands in committed batches."}),
		connections: add.NewGauge(prometheus.GaugeOpts{Name: "client_connections", Help: "Open connections from clients."}),
	}
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "commands_queued", Help: "Commands that wait for the writer."}, func() float64 {
		return float64(log.Queued())
	})
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "database_up", Help: "1 if the database answers."}, func() float64 { return answers(db) })
	// An alert on an increase misses the first event of a series that did not exist.
	for _, kind := range []models.EventKind{models.EventUnknown, models.EventFailed, models.EventExpired, models.EventToolChanged} {
		m.events.WithLabelValues(string(kind))
	}
	log.Observe(m.committed)
	return m
}

func answers(db *database.DB) float64 {
	ctx, cancel := context.WithTimeout(context.Background(), pingTimeout)
	defer cancel()
	if db.Pool.Ping(ctx) != nil {
		return 0
	}
	return 1
}

func (m *Metrics) committed(commit ledger.Commit) {
	m.commitTime.Observe(commit.Took.Seconds())
	m.commands.Add(float64(commit.Commands))
	for _, event := range commit.Events {
		m.events.WithLabelValues(string(event.Kind)).Inc()
		if event.Kind == models.EventProposed {
			m.decisions.WithLabelValues(string(event.Detail.Decision)).Inc()
		}
		if event.Detail.Micros > 0 {
			m.toolTime.Observe(float64(event.Detail.Micros) / 1e6)
		}
	}
}

// Answered counts one request.
func (m *Metrics) Answered(door string, status int, took time.Duration) {
	m.requests.WithLabelValues(door, strconv.Itoa(status)).Inc()
	m.requestTime.WithLabelValues(door).Observe(took.Seconds())
}

// ConnState is for http.Server.
func (m *Metrics) ConnState(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		m.connections.Inc()
	case http.StateClosed, http.StateHijacked:
		m.connections.Dec()
	}
}

// Handler serves /metrics and /debug/pprof/. It leaves pprof's cmdline out, since flags can hold secrets.
func (m *Metrics) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return mux
}
