package erase

import (
	"time"

	"countersign/internal/audit/records"
	"countersign/internal/audit/search"
	"countersign/models"
)

// Kind is a kind of record that holds payload.
type Kind string

const (
	Operation    Kind = "operation"
	Run          Kind = "run"
	Note         Kind = "note"
	Token        Kind = "token"
	Question     Kind = "question"
	Subscription Kind = "subscription"
	Event        Kind = "event"
)

// A source is where one kind of record is stored.
type source struct {
	kind Kind
	// rows selects the records of workspace $1, with at least id, run_id, agent, member and created_at.
	rows string
	// parts selects the place, form and bytes of each payload of the row r. One with no place is only its context.
	parts string
	erase step
	// byWord says that filters alone choose none of them.
	byWord bool
}

const intentOfRun = "('', 'text', (SELECT intent FROM runs WHERE workspace = $1 AND id = r.run_id))"

// What belongs to a run comes before the run, whose intent is its context.
var sources = []source{{
	kind: Token, erase: (*command).tokens,
	rows: "SELECT * FROM credentials WHERE workspace = $1 AND " + namedDelegate,
	parts: `VALUES ('name', 'text', convert_to(r.name, 'UTF8')),
		('ancestors', 'json', convert_to(jsonb_path_query_array(r.ancestors, '$[*].name')::text, 'UTF8'))`,
}, {
	kind: Operation, erase: (*command).operations, // an erased one may still have a sealed name
	rows: "SELECT id, run_id FROM operations WHERE workspace = $1 AND run_id <> ''",
}, {
	kind: Note, erase: (*command).notes, byWord: true,
	rows:  "SELECT * FROM notes WHERE workspace = $1",
	parts: "VALUES ('text', 'text', r.text), ('source', 'text', r.source), " + intentOfRun,
}, {
	kind: Run, erase: (*command).runs,
	rows: "SELECT *, id AS run_id FROM runs WHERE workspace = $1 AND salt IS NOT NULL",
	parts: `VALUES ('intent', 'text', r.intent), ('success criteria', 'text', r.success_criteria)
		UNION ALL SELECT format('event %s %s', seq, kind), 'fields', payload FROM events
			WHERE workspace = $1 AND run_id = r.id AND operation_id = '' AND payload IS NOT NULL
		UNION ALL SELECT '', 'text', unnest(ARRAY[text, source]) FROM notes
			WHERE workspace = $1 AND agent = r.agent AND member = r.member AND run_id = r.id`,
}, {
	kind: Question, erase: (*command).questions, byWord: true,
	rows: `SELECT *, now() AS created_at, coalesce((SELECT run_id FROM operations WHERE workspace = $1 AND id = q.operation_id), '') AS run_id
		FROM questions q WHERE workspace = $1`,
	parts: "VALUES ('requests', 'json', r.requests), ('responses', 'json', r.responses)",
}, {
	kind: Subscription, erase: (*command).subscriptions, byWord: true,
	rows: "SELECT uri, " + subscriptionID + ` AS id, '' AS run_id, '' AS agent, '' AS member, now() AS created_at
		FROM subscriptions WHERE workspace = $1`,
	parts: "VALUES ('URI', 'text', r.uri)",
}, {
	// The reasons for erasures, and what changed in the workspace file.
	kind: Event, erase: (*command).sealedEvents, byWord: true,
	rows: `SELECT kind, payload, seq::text AS id, run_id, '' AS agent, '' AS member, at AS created_at
		FROM events WHERE workspace = $1 AND run_id = '' AND operation_id = '' AND payload IS NOT NULL`,
	parts: "VALUES (r.kind, 'fields', r.payload)",
}}

func (c *command) sealedEvents(ids []string) error {
	for _, id := range ids {
		c.leave(id, sealedInLog)
	}
	return nil
}

func (q *request) search(s source, ids []string) (searched []*record, _ error) {
	if s.kind == Operation {
		return q.searchOperations(ids)
	}
	sql := "SELECT r.id, r.run_id, r.agent, r.member, r.created_at, p.*" +
		" FROM (" + s.rows + ") r, LATERAL (" + s.parts + ") p WHERE r.id = ANY($2)"
	var id, runID, place string
	var actor models.Actor
	var at time.Time
	var as form
	var payload []byte
	byID := map[string]*record{}
	fields := []any{&id, &runID, &actor.Agent, &actor.Member, &at, &place, &as, &payload}
	err := records.Each(q.ctx, q.Pool, sql, []any{planAnew, q.Policy.Workspace, ids}, fields, func() error {
		if byID[id] == nil {
			byID[id] = q.criteria.newRecord(s.kind, id, runID)
			byID[id].labels = search.ActorLabels(actor, at, runID)
			searched = append(searched, byID[id])
		}
		byID[id].search(place, as, payload)
		return nil
	})
	return searched, err
}
