-- Indexes for a workspace that has delegated a token with every call, and the flag that lets a run finish with no query.

-- +goose Up
CREATE INDEX credentials_by_ancestor ON credentials USING gin (ancestors jsonb_path_ops) WITH (fastupdate = off) WHERE revoked_at IS NULL;
CREATE INDEX credentials_by_agent ON credentials (agent, workspace, id);
CREATE INDEX credentials_by_run ON credentials (run_id, workspace, id);

UPDATE runs SET tally = (tally::jsonb || '{"obliged": true}')::json
WHERE (workspace, id) IN (SELECT workspace, run_id FROM notes WHERE kind = 'obligation');
