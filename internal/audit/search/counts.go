package search

import (
	"context"
	"slices"
	"strings"
	"time"

	"countersign/internal/api"
	"countersign/internal/audit/records"
	"countersign/models"
)

// Measure is something that operations are counted by.
type Measure string

// What is counted. Each count has a search that lists the same operations.
const (
	ByState        Measure = "state"
	ByWait         Measure = "wait"     // for a person's first answer
	ByApprover     Measure = "approver" // each who approved it, or did it by hand
	ByDenier       Measure = "denier"
	ByStoppedTool  Measure = "stopped-tool"
	ByStoppingRule Measure = "stopping-rule"
	ByApprovedRule Measure = "approved-rule" // a rule held it, and it was approved
	ByRefusedRule  Measure = "refused-rule"  // a rule held it, and it was denied or left to expire
)

// Wait is a band of times from a proposal to a person's first answer.
type Wait struct {
	Name, Label string
	under       time.Duration
}

// Waits lists the bands, shortest first.
var Waits = []Wait{
	{"0-1m", "Under a minute", time.Minute}, {"1-5m", "1 to 5 minutes", 5 * time.Minute}, {"5-30m", "5 to 30 minutes", 30 * time.Minute},
	{"30m-4h", "30 minutes to 4 hours", 4 * time.Hour}, {"4h+", "Over 4 hours", 1<<63 - 1},
}

func waitNames() (names []string) {
	for _, wait := range Waits {
		names = append(names, wait.Name)
	}
	return names
}

// count reports whether the entry was not counted under this name already.
func (e *entry) count(measure Measure, name string) bool {
	key := string(measure) + " " + name
	if slices.Contains(e.counted, key) {
		return false
	}
	e.counted = append(e.counted, key)
	return true
}

// addReviews tags and counts an operation by what stopped it, and by what people then did.
func (e *entry) addReviews(op *models.Operation, reviews []*models.Event) {
	e.counted = []string{op.Member + " " + op.Scope}
	e.count(ByState, string(op.State))
	timed, approved := false, false
	for _, review := range reviews {
		measure := ByApprover
		if review.Kind == models.EventDenied {
			measure = ByDenier
		} else if review.Kind != models.EventApproved && review.Detail.Settlement != api.ByHand {
			e.say(review.Author)
			continue
		}
		if e.count(measure, review.Author) {
			e.person(string(measure), review.Author)
		}
		approved = approved || measure == ByApprover
		if byGrant := review.Detail.Subject != ""; !timed && !byGrant {
			wait := Waits[slices.IndexFunc(Waits, func(w Wait) bool { return review.At.Sub(op.CreatedAt) <= w.under })]
			timed = e.count(ByWait, wait.Name)
			e.tag("wait", wait.Name)
		}
	}
	if op.Decision != models.Allow {
		e.countStop(op, approved)
	}
}

func (e *entry) countStop(op *models.Operation, approved bool) {
	if op.Action != "" { // otherwise the name is only the agent's invention
		e.count(ByStoppedTool, op.Tool)
	}
	for _, rule := range op.Rules {
		e.count(ByStoppingRule, rule)
		switch {
		case op.State == api.Denied || op.State == api.Expired:
			e.count(ByRefusedRule, rule)
		case approved && op.State != api.Blocked:
			e.count(ByApprovedRule, rule)
		}
	}
}

// tallies gathers a batch's changes to the counts, by hour.
type tallies map[tally]int64

type tally struct {
	hour          int64
	audience, key string
}

// add moves the count of each of an entry's keys by step. counted is the entry's audience, followed by those keys.
func (t tallies) add(at time.Time, counted []string, step int64) {
	for i := 1; i < len(counted); i++ {
		t[tally{at.Truncate(time.Hour).Unix(), counted[0], counted[i]}] += step
	}
}

func (t tallies) store(ctx context.Context, db records.DB, workspace string) error {
	var hours, steps []int64
	var audiences, keys []string
	for at, step := range t {
		if step != 0 {
			hours = append(hours, at.hour)
			audiences = append(audiences, at.audience)
			keys = append(keys, at.key)
			steps = append(steps, step)
		}
	}
	_, err := db.Exec(ctx, `INSERT INTO search_counts
		SELECT $1, everyone, hours, to_timestamp(hour - hour % (hours * 3600)), CASE WHEN everyone THEN '' ELSE audience END, key, sum(step)
		FROM unnest($2::bigint[], $3::text[], $4::text[], $5::bigint[]) t(hour, audience, key, step),
			(VALUES (1), (24)) spans(hours), (VALUES (true), (false)) readers(everyone) GROUP BY 2, 3, 4, 5, 6
		ON CONFLICT (workspace, everyone, hours, start, audience, key) DO UPDATE SET count = search_counts.count + excluded.count`,
		workspace, hours, audiences, keys, steps)
	return err
}

// Count is how many operations that were proposed in one hour or day go by one name.
type Count struct {
	Start   time.Time
	Measure Measure
	Name    string
	Count   int64
}

// Counts streams the counts of what a reader may read from a moment on, in steps of an hour or a day. It reports whether
// they lack the latest calls.
func (ix *Index) Counts(
	ctx context.Context, reader models.Reader, step time.Duration, since time.Time, visit func(Count),
) (behind bool, err error) {
	behind, err = ix.freshen(ctx, reader.Workspace)
	if err != nil {
		return false, err
	}
	var c Count
	var key string
	args := []any{reader.Workspace, reader.All, int(step.Hours()), since, reader.Email, reader.Scopes}
	return behind, records.Each(ctx, ix.pool, `SELECT start, key, sum(count)::bigint FROM search_counts
		WHERE workspace = $1 AND everyone = $2 AND hours = $3 AND start >= $4 AND count > 0
		AND (everyone OR $5 <> '' AND split_part(audience, ' ', 1) = $5 OR split_part(audience, ' ', 2) = ANY($6)) GROUP BY 1, 2`,
		args, []any{&c.Start, &key, &c.Count}, func() error {
			measure, name, _ := strings.Cut(key, " ")
			c.Measure, c.Name = Measure(measure), name
			visit(c)
			return nil
		})
}
