// Package notify tells people of calls that need them, by email, Slack and signed webhooks.
//
// The event that the boundary commits with each change is the queue, so a notice costs the path of a call nothing and
// cannot be lost to a crash. A follower turns each workspace's gapless log into delivery rows, in the commit that moves
// its cursor. Senders lease one address at a time, ask again whether each notice is needed, write it from the operation
// as it then stands, and hold no connection while they send. A node that dies after sending repeats the notice.
package notify

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"time"

	"gorm.io/gorm"

	"countersign/internal/authority"
	"countersign/internal/jobs"
	"countersign/internal/ops/database"
	"countersign/internal/rules/policy"
	"countersign/models"
)

const (
	keepDeliveries = 30 * 24 * time.Hour
	pruneEvery     = time.Hour
	pruneBatch     = 5000
	// troublePause keeps a database that is down from filling the log.
	troublePause = 5 * time.Second
)

type Options struct {
	PublicURL string
	Getenv    func(string) (string, bool) // the process's environment if nil
	SMTPURL   string                      // empty: no mail
	SMTPOAuth RelayClient
	MailFrom  string
	Timing    Timing
}

// Timing sets the pace of notices. A field left at zero has its default.
type Timing struct {
	Poll         time.Duration // how often logs and queues are read
	Rest         time.Duration // between two messages to one reader; what comes meanwhile makes a digest
	FirstRetry   time.Duration
	UnknownGrace time.Duration // lets a read-back or a resend settle an outcome before anyone is troubled
}

// Service is one node's sender of notices.
type Service struct {
	db        *database.DB
	authority *authority.Service
	options   Options
	client    *http.Client
	relay     *relay
	noRelay   error // why relay is nil

	policies map[string]versionedPolicy // at each workspace's cursor; only the follower uses it
}

type versionedPolicy struct {
	*policy.Policy
	version int
}

// New makes a service that does nothing by itself until Run.
func New(db *database.DB, auth *authority.Service, options Options) *Service {
	if options.Getenv == nil {
		options.Getenv = os.LookupEnv
	}
	options.Timing = Timing{
		Poll:         cmp.Or(options.Timing.Poll, 500*time.Millisecond),
		Rest:         cmp.Or(options.Timing.Rest, 15*time.Second),
		FirstRetry:   cmp.Or(options.Timing.FirstRetry, 5*time.Second),
		UnknownGrace: cmp.Or(options.Timing.UnknownGrace, 30*time.Second),
	}
	s := &Service{db: db, authority: auth, options: options, client: newClient(), policies: map[string]versionedPolicy{}}
	s.relay, s.noRelay = options.relay()
	return s
}

// Run sends notices until ctx ends.
func (s *Service) Run(ctx context.Context) {
	d := &dispatcher{service: s, wake: jobs.NewSignal(), byChannel: map[models.DeliveryQueue]int{}}
	every := func(period time.Duration, name string, do func(context.Context) error) jobs.Job {
		return jobs.Job{Name: name, Do: do, Every: period, AfterFailure: troublePause, LogsRepeats: true}
	}
	sending := every(s.options.Timing.Poll, "sending notices", d.dispatch)
	sending.Wake = d.wake
	follow := func(ctx context.Context) (bool, error) { return s.follow(ctx, d.wake) }
	jobs.Run(ctx, sending,
		every(s.options.Timing.Poll, "queueing notices", jobs.UntilDone(follow)),
		every(pruneEvery, "pruning notices", jobs.UntilDone(s.prune)),
	)
	d.senders.Wait()
	s.client.CloseIdleConnections()
}

func (s *Service) prune(ctx context.Context) (more bool, err error) {
	pruned, err := models.PruneDeliveries(s.store(ctx), keepDeliveries, pruneBatch)
	return pruned == pruneBatch, err
}

func (s *Service) store(ctx context.Context) *gorm.DB { return s.db.Gorm.WithContext(ctx) }
