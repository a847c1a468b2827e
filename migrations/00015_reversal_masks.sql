-- The arguments that a reversal has been seen to fill with a masked value, where the workspace file does not tell: a tool may
-- return the value under any name. It holds names from the file and no payload, so it outlasts an erasure.

-- +goose Up
CREATE TABLE reversal_masks (
    workspace text NOT NULL,
    tool      text NOT NULL,
    argument  text NOT NULL,
    PRIMARY KEY (workspace, tool, argument)
);
