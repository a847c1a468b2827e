package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"countersign/handlers"
	"countersign/internal/ops/logs"

	"countersign/internal/node"
	"countersign/internal/ops/database"
	"countersign/internal/ops/quotas"
	"countersign/internal/ops/secretkey"
	"countersign/internal/ops/tracing"
)

type serveCommand struct {
	Listen        string    `help:"Address to listen on." default:"127.0.0.1:8080"`
	PublicURL     publicURL `help:"Where people and agents reach it, if not at the address above." placeholder:"URL"`
	MetricsListen string    `help:"Address for /metrics and /debug/pprof/, which ask for no token. Off if left out." placeholder:"ADDRESS"`
	LogFlags
	QuotaFlags
	AuditFlags
	NotifyFlags
	SignInFlags
}

// publicURL is an origin, such as https://countersign.example.com.
type publicURL string

func (p *publicURL) UnmarshalText(text []byte) error {
	origin := strings.TrimRight(string(text), "/")
	u, err := url.Parse(origin)
	if origin != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" ||
		u.Host == "" || !strings.EqualFold(origin, u.Scheme+"://"+u.Host)) {
		return fmt.Errorf("%q is not an address such as https://countersign.example.com, with no path", text)
	}
	*p = publicURL(strings.ToLower(origin))
	return nil
}

func (c *serveCommand) Run(e *env) (err error) {
	options := node.Options{PublicURL: string(c.PublicURL), Audit: c.auditOptions(), Notify: c.notifyOptions()}
	if err := cmp.Or(c.setSignIn(&options), c.setQuotas(&options)); err != nil {
		return err
	}
	if c.MetricsListen != "" {
		options.MetricsListener, err = net.Listen("tcp", c.MetricsListen)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --metrics-listen", err)
		}
		defer options.MetricsListener.Close()
	}
	flush, err := tracing.Start(e.ctx)
	if err != nil {
		return err
	}
	defer flush()
	return e.serve(c.Listen, c.LogFlags, options, migrate, func(n *node.Node, listener net.Listener) error {
		slog.Info("serving", "address", listener.Addr().String(), "url", n.PublicURL, "open_files", quotas.OpenFileLimit())
		return n.Serve(e.ctx, listener)
	})
}

// serve readies a process to serve. The port is taken first, so that a clash is found before a database is started.
func (e *env) serve(
	address string, log LogFlags, options node.Options, prepare schemaStep, run func(*node.Node, net.Listener) error,
) error {
	slog.SetDefault(logs.New(e.err, log.LogLevel, log.LogFormat == "json"))
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer func() { _ = listener.Close() }()
	options.PublicURL = cmp.Or(options.PublicURL, localURL(listener))
	return e.withDatabase(func(db *database.DB) error {
		if err := prepare(db, e.ctx); err != nil {
			return err
		}
		if err := db.CheckDurability(e.ctx); err != nil {
			return err
		}
		key, err := e.settleKey(db, secretkey.Former{LogKeys: options.Audit.FormerKeys})
		if err != nil {
			return err
		} else if key.Changed {
			slog.Warn("the secret key was changed, and each log records it")
		}
		options.SecretKey = key.Secret
		if err := quotas.LimitMemory(); err != nil {
			return fmt.Errorf("setting the limit on memory: %w", err)
		}
		n := node.New(db, options)
		defer n.Close()
		return run(n, listener)
	})
}

func localURL(listener net.Listener) string {
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}

// LogFlags shape a server's log.
type LogFlags struct {
	LogLevel  slog.Level `help:"debug, info, warn or error. debug has a line for each request." default:"info"`
	LogFormat string     `help:"text or json." enum:"text,json" default:"text"`
}

// QuotaFlags bound what one node takes on. One that is left out has its default, which docs/operator/limits.md gives.
type QuotaFlags struct {
	AgentRate     quota          `help:"Calls a second of one agent." placeholder:"N"`
	WorkspaceRate quota          `help:"Calls a second of one workspace." placeholder:"N"`
	FairRate      quota          `help:"Calls a second past which an agent is slowed, to half that, while others use the node." placeholder:"N"`
	StoppedRate   quota          `help:"Denied or repeated calls a second of one token." placeholder:"N"`
	OpenCards     quota          `help:"Calls of one agent that wait for a person." placeholder:"N"`
	WaitingPolls  quota          `help:"Waiting polls of one workspace." placeholder:"N"`
	BodyRoom      quota          `help:"MiB of large request bodies in hand at once." placeholder:"MIB"`
	ClientTimeout *time.Duration `help:"How long a client has to send a request, or may leave an answer unread." placeholder:"DURATION"`
}

const maxQuota = 10_000_000

// quota is zero only if it was left out, since a reader could take zero for "none" or for "no limit".
type quota int

func (q *quota) UnmarshalText(text []byte) error {
	count, err := strconv.Atoi(string(text))
	if err != nil || count < 1 || count > maxQuota {
		return fmt.Errorf("%q is not a whole number from 1 to %d", text, maxQuota)
	}
	*q = quota(count)
	return nil
}

func (f QuotaFlags) setQuotas(options *node.Options) error {
	options.Quotas = quotas.Limits{
		AgentRate: int(f.AgentRate), WorkspaceRate: int(f.WorkspaceRate), FairRate: int(f.FairRate),
		StoppedRate: int(f.StoppedRate), WaitingCalls: int(f.OpenCards), WaitingPolls: int(f.WaitingPolls),
	}
	options.BodyRoom = int64(f.BodyRoom) << 20
	options.ClientTimeout = *cmp.Or(f.ClientTimeout, new(node.DefaultClientTimeout))
	switch {
	case options.BodyRoom != 0 && options.BodyRoom < handlers.MinBodyRoom:
		return fmt.Errorf("--body-room must be at least %d, or the largest request would never fit", handlers.MinBodyRoom>>20+1)
	case options.ClientTimeout < time.Second:
		return errors.New("--client-timeout must be at least 1s")
	}
	return nil
}
