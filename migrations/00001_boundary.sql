-- Every key starts with the workspace, so that the data can be sharded by it.
-- Columns marked "payload" can hold personal data. They are exact bytes, the log holds only salted digests of them,
-- and erasing one sets it and its salt to NULL.
-- Tables on the path of a call have no foreign keys: only the ledger writes them, under the workspace's lock.

-- +goose Up
CREATE TABLE workspaces (
    name           text COLLATE "C" PRIMARY KEY,
    seq            bigint NOT NULL DEFAULT 0, -- the number of events in the log
    epoch          bigint NOT NULL DEFAULT 0, -- rises whenever authority changes
    policy_version integer NOT NULL DEFAULT 0,
    created_at     timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 20);

CREATE TABLE policy_versions (
    workspace  text COLLATE "C" NOT NULL REFERENCES workspaces,
    version    integer NOT NULL,
    file_name  text NOT NULL,
    source     bytea NOT NULL,
    manifests  jsonb,
    author     text NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (workspace, version)
);

-- A copy of the file's members, so that a person's workspaces can be found by email.
CREATE TABLE members (
    workspace text COLLATE "C" NOT NULL REFERENCES workspaces,
    email     text COLLATE "C" NOT NULL,
    PRIMARY KEY (workspace, email)
);
CREATE INDEX members_by_email ON members (email);

CREATE TABLE credentials (
    workspace    text COLLATE "C" NOT NULL REFERENCES workspaces,
    id           text COLLATE "C" NOT NULL,
    hash         bytea NOT NULL,
    agent        text COLLATE "C" NOT NULL,
    member       text COLLATE "C" NOT NULL,
    name         text NOT NULL,
    scopes       jsonb, -- NULL: all of the agent's
    ancestors    jsonb,
    run_id       text COLLATE "C" NOT NULL,
    created_by   text NOT NULL,
    created_at   timestamptz NOT NULL,
    expires_at   timestamptz,
    revoked_at   timestamptz,
    last_used_at timestamptz,
    PRIMARY KEY (workspace, id)
);
CREATE INDEX credentials_by_hash ON credentials (hash);

CREATE TABLE pauses (
    workspace text COLLATE "C" NOT NULL REFERENCES workspaces,
    agent     text COLLATE "C" NOT NULL, -- '': every agent
    paused_by text NOT NULL,
    paused_at timestamptz NOT NULL,
    PRIMARY KEY (workspace, agent)
);

CREATE TABLE servers (
    workspace  text COLLATE "C" NOT NULL REFERENCES workspaces,
    name       text COLLATE "C" NOT NULL,
    pinned_at  timestamptz,
    checked_at timestamptz,
    problem    text NOT NULL DEFAULT '',
    PRIMARY KEY (workspace, name)
);

CREATE TABLE tool_definitions (
    workspace      text COLLATE "C" NOT NULL REFERENCES workspaces,
    server         text COLLATE "C" NOT NULL,
    name           text COLLATE "C" NOT NULL,
    pinned         bytea,
    pinned_digest  text NOT NULL,
    offered        bytea,
    offered_digest text NOT NULL,
    problem        text NOT NULL,
    offered_at     timestamptz NOT NULL,
    PRIMARY KEY (workspace, server, name)
);

CREATE TABLE runs (
    workspace        text COLLATE "C" NOT NULL,
    id               text COLLATE "C" NOT NULL,
    agent            text COLLATE "C" NOT NULL,
    member           text COLLATE "C" NOT NULL,
    credential_id    text COLLATE "C" NOT NULL,
    implicit         boolean NOT NULL,
    state            text COLLATE "C" NOT NULL,
    created_at       timestamptz NOT NULL,
    active_at        timestamptz NOT NULL,
    deadline_at      timestamptz,
    paused_at        timestamptz,
    ended_at         timestamptz,
    open_operations  integer NOT NULL,
    last_seq         bigint NOT NULL,
    terms            json NOT NULL,
    tally            json NOT NULL,
    salt             bytea,
    intent           bytea, -- payload
    success_criteria bytea, -- payload
    PRIMARY KEY (workspace, id)
) WITH (fillfactor = 70);
CREATE INDEX runs_implicit ON runs (workspace, credential_id) WHERE implicit AND ended_at IS NULL;
CREATE INDEX runs_by_deadline ON runs (deadline_at) WHERE deadline_at IS NOT NULL AND paused_at IS NULL AND ended_at IS NULL;

CREATE TABLE operations (
    workspace         text COLLATE "C" NOT NULL,
    id                text COLLATE "C" NOT NULL,
    run_id            text COLLATE "C" NOT NULL,
    agent             text COLLATE "C" NOT NULL,
    member            text COLLATE "C" NOT NULL,
    credential_id     text COLLATE "C" NOT NULL,
    tool              text COLLATE "C" NOT NULL,
    action            text COLLATE "C" NOT NULL,
    scope             text COLLATE "C" NOT NULL,
    decision          text COLLATE "C" NOT NULL,
    state             text COLLATE "C" NOT NULL,
    node              text COLLATE "C" NOT NULL,
    holds_back        boolean NOT NULL,
    created_at        timestamptz NOT NULL,
    expires_at        timestamptz NOT NULL,
    due_at            timestamptz,
    ended_at          timestamptz,
    last_seq          bigint NOT NULL,
    fingerprint       bytea,
    exact_fingerprint bytea,
    grantors          text[], -- a copy of those in course, for the inbox's filter
    course            json NOT NULL,
    salt              bytea,
    summary           bytea, -- payload
    arguments         bytea, -- payload
    result            bytea, -- payload
    PRIMARY KEY (workspace, id)
);
-- The predicate is always true. It keeps a plan made on an empty table from finding ids through this index.
CREATE INDEX operations_by_run ON operations (workspace, run_id, id) WHERE run_id <> '';
CREATE INDEX operations_open ON operations (state, workspace, id) WHERE ended_at IS NULL;
CREATE INDEX operations_due ON operations (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX operations_by_fingerprint ON operations (workspace, fingerprint, ended_at DESC) WHERE holds_back;
CREATE INDEX operations_by_exact_fingerprint ON operations (workspace, exact_fingerprint, ended_at DESC)
    WHERE holds_back AND exact_fingerprint IS NOT NULL;
-- For an action's page: the identical calls that came to nothing, and the denied proposal that it follows.
CREATE INDEX operations_without_effect ON operations (workspace, fingerprint, ended_at DESC) WHERE NOT holds_back AND fingerprint IS NOT NULL;
CREATE INDEX operations_denied ON operations (workspace, agent, member, tool, ended_at DESC) WHERE state = 'denied';

-- The default, pglz, is slow, and it runs under the workspace's lock. Not every build of PostgreSQL has lz4.
-- +goose StatementBegin
DO $$ BEGIN
    ALTER TABLE operations ALTER arguments SET COMPRESSION lz4, ALTER result SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
-- +goose StatementEnd

CREATE TABLE request_keys (
    workspace text COLLATE "C" NOT NULL,
    hash      bytea NOT NULL,
    request   bytea NOT NULL,
    subject   text COLLATE "C" NOT NULL,
    PRIMARY KEY (workspace, hash)
);

CREATE TABLE events (
    workspace      text COLLATE "C" NOT NULL,
    seq            bigint NOT NULL,
    previous_seq   bigint NOT NULL, -- the event before this one about the same operation or run, or 0
    at             timestamptz NOT NULL,
    kind           text COLLATE "C" NOT NULL,
    run_id         text COLLATE "C" NOT NULL,
    operation_id   text COLLATE "C" NOT NULL,
    author         text NOT NULL,
    detail         json NOT NULL,
    seal           bytea,
    payload_digest bytea,
    hash           bytea NOT NULL,
    salt           bytea,
    payload        bytea, -- payload
    PRIMARY KEY (workspace, seq)
);
CREATE INDEX events_outside_operations ON events (workspace, run_id, seq) WHERE operation_id = '';
-- For the inbox's warning that a late success has corrected a failure.
CREATE INDEX events_corrections ON events (workspace, seq) WHERE kind = 'confirmed' AND strpos(detail::text, '"settlement":"correction"') > 0;

CREATE TABLE charges (
    workspace    text COLLATE "C" NOT NULL,
    operation_id text COLLATE "C" NOT NULL,
    bucket       bytea NOT NULL,
    amount       numeric NOT NULL,
    sums         boolean NOT NULL,
    unsent       boolean NOT NULL,
    settled_at   timestamptz NOT NULL, -- infinity while the operation is open
    PRIMARY KEY (workspace, operation_id, bucket)
);
CREATE INDEX charges_by_bucket ON charges (workspace, bucket, settled_at) INCLUDE (amount, operation_id, unsent);

CREATE TABLE grants (
    workspace    text COLLATE "C" NOT NULL REFERENCES workspaces,
    id           text COLLATE "C" NOT NULL,
    agent        text COLLATE "C" NOT NULL,
    member       text COLLATE "C" NOT NULL,
    tool         text COLLATE "C" NOT NULL,
    scope        text COLLATE "C" NOT NULL,
    definition   text NOT NULL,
    rules        jsonb,
    grantor      text COLLATE "C" NOT NULL,
    operation_id text COLLATE "C" NOT NULL,
    run_id       text COLLATE "C" NOT NULL,
    until        timestamptz NOT NULL,
    max_uses     integer NOT NULL,
    used_by      jsonb NOT NULL,
    created_at   timestamptz NOT NULL,
    revoked_at   timestamptz,
    salt         bytea,
    bounds       bytea, -- payload
    PRIMARY KEY (workspace, id),
    CONSTRAINT grant_is_not_overused CHECK (jsonb_array_length(used_by) <= max_uses)
);

CREATE TABLE notes (
    workspace     text COLLATE "C" NOT NULL REFERENCES workspaces,
    id            text COLLATE "C" NOT NULL,
    agent         text COLLATE "C" NOT NULL,
    member        text COLLATE "C" NOT NULL,
    credential_id text COLLATE "C" NOT NULL,
    run_id        text COLLATE "C" NOT NULL,
    kind          text COLLATE "C" NOT NULL,
    scope         text COLLATE "C" NOT NULL,
    revision      integer NOT NULL,
    created_at    timestamptz NOT NULL,
    expires_at    timestamptz,
    fulfilled_at  timestamptz,
    text          bytea NOT NULL, -- payload; erasing deletes the row
    source        bytea NOT NULL, -- payload
    PRIMARY KEY (workspace, id)
);
CREATE INDEX notes_by_actor ON notes (workspace, agent, member, run_id);
CREATE INDEX notes_by_expiry ON notes (expires_at) WHERE expires_at IS NOT NULL;

-- A process that serves. It belongs to no workspace.
CREATE TABLE nodes (
    id      text COLLATE "C" PRIMARY KEY,
    seen_at timestamptz NOT NULL
);
