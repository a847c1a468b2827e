-- Running totals, so that checking a limit does not add up every call of its period under the workspace's lock.

-- +goose Up
-- The amount is always the sum of the bucket's charges whose settled_at is after since.
CREATE TABLE charge_totals (
    workspace text COLLATE "C" NOT NULL,
    bucket    bytea NOT NULL,
    since     timestamptz NOT NULL,
    amount    numeric NOT NULL,
    PRIMARY KEY (workspace, bucket)
) WITH (fillfactor = 70);

-- +goose StatementBegin
CREATE FUNCTION total_charges() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO charge_totals VALUES (NEW.workspace, NEW.bucket, '-infinity', 0) ON CONFLICT DO NOTHING;
    END IF;
    -- A charge never changes its bucket. Whichever of OLD and NEW does not exist reads as NULL.
    UPDATE charge_totals
    SET amount = amount + CASE WHEN NEW.settled_at > since THEN NEW.amount ELSE 0 END - CASE WHEN OLD.settled_at > since THEN OLD.amount ELSE 0 END
    WHERE workspace = coalesce(NEW.workspace, OLD.workspace) AND bucket = coalesce(NEW.bucket, OLD.bucket)
        AND (coalesce(NEW.settled_at > since, false), NEW.amount) IS DISTINCT FROM (coalesce(OLD.settled_at > since, false), OLD.amount);
    RETURN NULL;
END $$;
-- +goose StatementEnd

-- The trigger comes first: its lock keeps charges still while they are added up.
CREATE TRIGGER totalled AFTER INSERT OR DELETE OR UPDATE OF amount, settled_at ON charges FOR EACH ROW EXECUTE FUNCTION total_charges();

INSERT INTO charge_totals
SELECT workspace, bucket, '-infinity', coalesce(sum(amount) FILTER (WHERE settled_at > '-infinity'), 0) FROM charges GROUP BY 1, 2;
