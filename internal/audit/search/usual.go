package search

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"countersign/internal/audit/records"
	"countersign/internal/rules/findings"
)

const (
	// latestCalls is how many of a tool's calls say what is usual for it, and maxTagsRead how much of each is read.
	latestCalls = 60
	maxTagsRead = 4 << 10
	// sampleLife is short, so that what is erased is soon forgotten.
	sampleLife = 3 * time.Second
)

// sample is the arguments of a tool's latest calls.
type sample struct {
	calls [][]findings.Value
	// full says that they had all ended before the second in which the call at hand was proposed. Every call of that second
	// then has the same sample, so a busy tool's is read once a second and not for each page and vote.
	full bool
}

// samples are the full ones that were read a moment ago.
type samples struct {
	recent  sync.Map
	reading singleflight.Group
}

func (e *Earlier) readLatest() [][]findings.Value {
	second, shared := e.op.CreatedAt.Truncate(time.Second), &e.index.samples
	key := fmt.Sprintf("%#v %q %d", e.reader, e.op.Tool, second.Unix())
	if known, ok := shared.recent.Load(key); ok {
		return known.(sample).calls
	}
	own := false
	read, _, _ := shared.reading.Do(key, func() (any, error) {
		own = true
		s := e.readSample(second)
		if s.full {
			shared.recent.Store(key, s)
			time.AfterFunc(sampleLife, func() { shared.recent.Delete(key) })
		}
		return s, nil
	})
	if s := read.(sample); s.full || own {
		return s.calls
	}
	return e.readSample(second).calls
}

func (e *Earlier) readSample(second time.Time) sample {
	var before, within [][]findings.Value
	var tags string
	var ended time.Time
	e.confirmed([]clause{hasTag("tool:" + fold(e.op.Tool))}, func(ids []string) (bool, error) {
		for some := range slices.Chunk(ids, latestCalls) {
			args := []any{e.op.Workspace, some, e.op.CreatedAt, maxTagsRead}
			err := records.Each(e.ctx, e.index.pool, "SELECT left(tags, $4), ended_at"+endedBefore, args, []any{&tags, &ended}, func() error {
				if ended.Before(second) {
					before = append(before, argumentsIn(tags))
				} else if len(within) < latestCalls {
					within = append(within, argumentsIn(tags))
				}
				return nil
			})
			if err != nil || len(before) >= latestCalls {
				return false, err
			}
		}
		return true, nil
	})
	if len(before) >= latestCalls {
		return sample{before[:latestCalls], true}
	}
	all := slices.Concat(within, before)
	return sample{calls: all[:min(len(all), latestCalls)]}
}

// argumentsIn leaves out a last tag that is cut short.
func argumentsIn(tags string) (values []findings.Value) {
	for line := range strings.Lines(tags) {
		tag, isArgument := strings.CutPrefix(line, argumentsField)
		if mark := strings.IndexAny(tag, ":"+numberMark); isArgument && mark >= 0 && strings.HasSuffix(tag, "\n") {
			values = append(values, findings.Value{Path: tag[:mark], Text: tag[mark+1 : len(tag)-1]})
		}
	}
	return values
}
