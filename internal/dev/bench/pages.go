package main

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"countersign/internal/api"
	"countersign/internal/dev/testkit/seed"
	"countersign/internal/ops/database"
	"countersign/models"
)

const (
	// A page that is this quick, in milliseconds, is quick enough at any size.
	quickPage    = 50
	reviewed     = 50
	searchPrefix = "search "
)

// searches are of every kind: rare and common words, words that never meet, parts of words, filters and comparisons.
var searches = []string{
	"", seed.Landmark, "refund", "invoice deploy", "example.com", "tool:billing.refund state:denied", "approver:finance@example.com",
	"args.amount:>1000", "args.amount:>99999999", "agent:outreach scope:deploy:write", "nothing-has-this-word", "before:2020-01-01",
}

// landmarks are records of a seeded history.
type landmarks struct {
	waiting    []string
	longestRun string
}

func (r *rig) landmarks() (l landmarks) {
	r.withDatabase(func(db *database.DB) {
		check(models.OpenIn(db.Gorm.Table("operations"), api.Blocked).Order("id DESC").Limit(reviewed).Pluck("id", &l.waiting).Error)
		check(db.Gorm.Table("runs").Select("id").Order("(tally->>'operations')::int DESC NULLS LAST").Limit(1).Scan(&l.longestRun).Error)
	})
	return l
}

// pages returns the loads of each page, by name.
func (r *rig) pages() map[string]work {
	reader := r.run("read-token", "create", "--workspace", workspace, "--name", "bench")
	l := r.landmarks()
	waiting := r.grantableCall()
	load := func(base string, header http.Header, status int, holds string, paths ...string) work {
		return inFull(func(n int64) {
			request(http.MethodGet, r.node.URL+base+paths[int(n)%len(paths)], "", header, status, holds)
		})
	}
	get := func(paths ...string) work {
		return load("/w/"+workspace, r.browser, http.StatusOK, "</html>", paths...)
	}
	next := load("/w/"+workspace, r.browser, http.StatusSeeOther, "", "/next", "/next?after="+l.waiting[0])
	loads := map[string]work{
		"The inbox": get(""), "The inbox, mine to decide": get("?mine=1"), "An action": get("/operations/" + l.waiting[0]),
		"The longest run": get("/runs/" + l.longestRun), "The overview": get("/overview"), "The activity log": get("/activity"),
		"Agents, servers, grants, policy and notices": get("/agents", "/servers", "/grants", "/policy", "/notices"),
		"A review of 50 calls":                        get("/review?id=" + strings.Join(l.waiting, "&id=")),
		"An agent":                                    get("/agents/refunder", "/agents/clerk"),
		"The form of a standing grant":                get("/operations/" + waiting + "/grant"),
		"Going to the next call":                      next,
		"Sign-in and the account":                     load("", r.browser, http.StatusOK, "</html>", "/sign-in", "/account"),
		"The auditors' API": load("/api/v1/audit", call{token: reader}.header(), http.StatusOK, `"next`,
			"/operations?q=refund", "/runs", fmt.Sprint("/events?after=", r.seeded.Operations)),
	}
	for _, query := range searches {
		first := "/history?q=" + url.QueryEscape(query)
		loads[searchPrefix+query] = get(first, fmt.Sprintf("%s&cursor=%d", first, r.seeded.Operations))
	}
	return loads
}

// grantableCall proposes a call that waits, of an agent and a tool that the history has many of.
func (r *rig) grantableCall() string {
	refunder := call{token: r.run("token", "create", "--workspace", workspace, "--agent", "refunder")}
	const refund = `{"tool":"billing.refund","arguments":{"amount":2000}}`
	return idOf(request(http.MethodPost, r.node.URL+"/api/v1/operations", refund, refunder.header(), http.StatusAccepted))
}

func comparePages(small, large *rig) {
	before, after := small.pages(), large.pages()
	brief := *large.bench
	brief.rounds, brief.round = 1, brief.round/2
	var worstSearch finding
	for name, load := range after {
		m := brief.alternate(1, before[name], load)
		f := finding{
			what: name + " " + large.size(), figure: fmt.Sprintf("p95 %.0f ms; %.0f ms at 10,000", m[1].p95, m[0].p95),
			target: "3 times, or 50 ms", gap: m[1].p95 / max(3*m[0].p95, quickPage),
		}
		if query, isSearch := strings.CutPrefix(name, searchPrefix); !isSearch {
			large.report.add(f)
		} else if f.gap > worstSearch.gap {
			f.what = fmt.Sprintf("The slowest of %d searches (`%s`) %s", len(searches), query, large.size())
			worstSearch = f
		}
	}
	large.report.add(worstSearch)
}
