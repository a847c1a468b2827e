-- Format 1 stored a reversal, and a call of a misspelt tool, without the masks that they are due. Those are sealed with the call,
-- so the program adds them through the log, and then takes the workspace off this list.

-- +goose Up
CREATE TABLE masks_to_add (workspace text PRIMARY KEY);
INSERT INTO masks_to_add SELECT name FROM workspaces;
