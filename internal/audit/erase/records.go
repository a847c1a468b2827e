package erase

import (
	"errors"
	"slices"

	"gorm.io/gorm"

	"countersign/models"
)

func (c *command) erasure() models.Event {
	return models.Event{Kind: models.EventErased, Author: c.eraser.Author}
}

func (c *command) rows(ids []string) *gorm.DB {
	return c.DB().Where("workspace = ? AND id IN ?", c.Workspace.Name, ids).Order("id")
}

// isBare reports whether nothing is left to erase. A record of format 1 kept its tokens' names when it was erased.
func isBare(op *models.Operation) bool {
	return op.Erased && !slices.ContainsFunc(op.Via, func(link models.Delegate) bool { return link.Name != "" })
}

func (c *command) operations(ids []string) error {
	var erased, remnants []string
	for _, id := range ids {
		op, err := c.Operation(id)
		kept, checked := c.kept[id]
		switch {
		case errors.Is(err, models.ErrNotFound) || err == nil && isBare(op):
		case err != nil:
			return err
		case !op.State.Ended(), op.HidesValues() && !op.Erased && !checked: // it was open when its run was checked
			c.leave(id, stillOpen)
		case c.take(id):
			erased, c.latest = append(erased, id), append(c.latest, op.LastSeq)
			c.clearFingerprints(op)
			if op.Fingerprint != nil || op.Keyed {
				remnants = append(remnants, id)
			}
			if kept != nil {
				op.ErasedValues = kept
			} else if checked {
				op.Mask, op.HoldsSecret = nil, false
			}
			op.Erased, op.Salt = true, nil
			c.LogOperation(op, c.erasure())
		}
	}
	if erased == nil {
		return nil
	}
	return errors.Join(c.clearEvents(), c.clearGrants(erased), c.noteRemnants(remnants))
}

func (c *command) runs(ids []string) error {
	for _, id := range ids {
		run, err := c.Run(id)
		switch {
		case errors.Is(err, models.ErrNotFound) || err == nil && run.Erased:
		case err != nil:
			return err
		case run.EndedAt == nil:
			c.leave(id, stillOpen)
		case run.OpenOperations > 0:
			c.leave(id, hasOpenCall)
		case c.take(id):
			if err := c.eraseRun(run); err != nil {
				return err
			}
		}
	}
	return c.clearEvents()
}

func (c *command) eraseRun(run *models.Run) error {
	c.latest = append(c.latest, run.LastSeq)
	run.Erased, run.Salt = true, nil
	c.LogRun(run, c.erasure())
	return c.DB().Exec(`WITH gone AS (DELETE FROM notes WHERE workspace = @workspace AND agent = @agent AND member = @member AND run_id = @run RETURNING id)
		INSERT INTO erasure_remnants SELECT @workspace, id, now()
			FROM (SELECT id FROM gone UNION SELECT @run) subjects ON CONFLICT DO NOTHING`,
		map[string]any{"workspace": run.Workspace, "agent": run.Agent, "member": run.Member, "run": run.ID}).Error
}

// notes deletes notes as their agent could, whether or not their run has ended.
func (c *command) notes(ids []string) error {
	var notes []*models.Note
	if err := c.rows(ids).Omit("text", "source").Find(&notes).Error; err != nil {
		return err
	}
	var deleted []string
	for _, note := range notes {
		run, err := c.Run(note.RunID)
		switch {
		case err != nil:
			return err
		case note.Owed() && run.EndedAt == nil: // or the run could succeed without it
			c.leave(note.ID, stillOwed)
		case c.take(note.ID):
			deleted = append(deleted, note.ID)
			c.LogRun(run, models.Event{Kind: models.EventNoteDeleted, Author: c.eraser.Author, Detail: note.Detail()})
		}
	}
	if err := c.DB().Exec("DELETE FROM notes WHERE workspace = ? AND id = ANY(?)", c.Workspace.Name, array(deleted)).Error; err != nil {
		return err
	}
	return c.noteKeysOf(deleted)
}

func (c *command) clearEvents() error {
	if c.latest == nil {
		return nil
	}
	return c.DB().Exec(`WITH RECURSIVE chain AS (
			SELECT e.* FROM unnest(?::bigint[]) k(seq), LATERAL (
				SELECT ctid, workspace, seq, previous_seq, salt FROM events WHERE workspace = ? AND seq = k.seq LIMIT 1) e
			UNION ALL
			SELECT e.* FROM chain, LATERAL (
				SELECT ctid, workspace, seq, previous_seq, salt
					FROM events WHERE workspace = chain.workspace AND seq = chain.previous_seq AND seq < chain.seq LIMIT 1) e)
		UPDATE events SET payload = NULL, salt = NULL
			WHERE ctid = ANY(ARRAY(SELECT ctid FROM chain WHERE salt IS NOT NULL))`, array(c.latest), c.Workspace.Name).Error
}

// clearGrants ends the standing grants that were made from the operations, since their bounds quote the arguments.
func (c *command) clearGrants(ids []string) error {
	update := c.DB().Exec("UPDATE grants SET bounds = NULL, salt = NULL WHERE workspace = ? AND operation_id IN ? AND bounds IS NOT NULL",
		c.Workspace.Name, ids)
	if update.RowsAffected > 0 {
		c.AuthorityChanged()
	}
	return update.Error
}

// questions deletes the requests for input that a node left behind when it died.
func (c *command) questions(ids []string) error {
	var rows []models.Question
	if err := c.rows(ids).Select("id", "expires_at").Find(&rows).Error; err != nil {
		return err
	}
	var lapsed []string
	for _, row := range rows {
		if row.ExpiresAt.After(c.Now) {
			c.leave(row.ID, stillAsked)
		} else if c.take(row.ID) {
			lapsed = append(lapsed, row.ID)
		}
	}
	return c.DB().Exec("DELETE FROM questions WHERE workspace = ? AND id = ANY(?)", c.Workspace.Name, array(lapsed)).Error
}

// subscriptionID names a subscription. The URI's own digest is unsalted, and not fit to be printed.
const subscriptionID = "'sub_' || left(encode(sha256(convert_to(session || uri_digest, 'UTF8')), 'hex'), 26)"

// subscriptions ends watches of resources.
func (c *command) subscriptions(ids []string) error {
	var taken, sessions []string
	for _, id := range ids {
		if c.take(id) {
			taken = append(taken, id)
		}
	}
	const sql = "DELETE FROM subscriptions WHERE workspace = ? AND " + subscriptionID + " = ANY(?) RETURNING session"
	err := c.DB().Raw(sql, c.Workspace.Name, array(taken)).Scan(&sessions).Error
	for _, session := range sessions {
		c.Announce(session)
	}
	return err
}

// namedDelegate repeats the predicate of the index credentials_named.
const namedDelegate = "jsonb_typeof(ancestors) = 'array' AND (name <> '' OR jsonb_path_exists(ancestors, '$[*].name'))"

// tokens clears each delegated token's name and its copies of its ancestors'. A name gives no authority, so a live
// token goes on working.
func (c *command) tokens(ids []string) error {
	var tokens []*models.Credential
	if err := c.rows(ids).Where(namedDelegate).Find(&tokens).Error; err != nil {
		return err
	}
	var cleared []string
	live := false
	for _, token := range tokens {
		if !c.take(token.ID) {
			continue
		}
		token.Name = ""
		for i := range token.Ancestors {
			token.Ancestors[i].Name = ""
		}
		if err := c.DB().Model(token).Select("name", "ancestors").Updates(token).Error; err != nil {
			return err
		}
		cleared, live = append(cleared, token.ID), live || token.Live(c.Now)
	}
	if live { // nodes remember it, and would copy its name into its next call
		c.AuthorityChanged()
	}
	return c.noteKeysOf(cleared)
}
