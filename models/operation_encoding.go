package models

import (
	"cmp"
	"slices"

	"gorm.io/gorm"
)

// UnknownTool stands in the log for a tool's name that only an agent gave.
const UnknownTool = "(unknown tool)"

// StoredTool is the tool's name as it is kept for ever.
func (o *Operation) StoredTool() string {
	if o.Tool == o.MadeUpTool {
		return UnknownTool
	}
	return o.Tool
}

// Encode fills the JSON columns from the fields that they hold.
func (o *Operation) Encode() (err error) {
	chain := o.Via
	o.Via, o.ViaNames = splitNames(chain)
	if o.Erased {
		o.Tool, chain = o.StoredTool(), o.Via
		o.Summary, o.SummaryJSON = Summary{}, nil
	} else {
		o.SummaryJSON, err = encode(&o.Summary)
		if err != nil {
			return err
		}
		o.SummaryDigest = PayloadDigest(o.Salt, o.SummaryJSON)
	}
	o.LifecycleJSON, err = encodeText(&o.Lifecycle)
	o.Via = chain
	return err
}

func splitNames(chain []Delegate) (nameless []Delegate, names []string) {
	nameless = slices.Clone(chain)
	for i, link := range chain {
		nameless[i].Name = ""
		names = append(names, link.Name)
	}
	return nameless, names
}

// Decode is the reverse of Encode.
func (o *Operation) Decode() error {
	if err := cmp.Or(decode([]byte(o.LifecycleJSON), &o.Lifecycle), decode(o.SummaryJSON, &o.Summary)); err != nil {
		return err
	}
	if o.Tool == UnknownTool && o.MadeUpTool != "" {
		o.Tool = o.MadeUpTool
	}
	for i := range min(len(o.Via), len(o.ViaNames)) {
		o.Via[i].Name = o.ViaNames[i]
	}
	return nil
}

// AfterFind is GORM's hook.
func (o *Operation) AfterFind(*gorm.DB) error { return o.Decode() }

// Seal digests the stored record, for its latest event to hold. Payloads enter through their digests in the lifecycle.
// Scheduling fields and fingerprints are left out: the first change without an event, and the second are erasable.
func (o *Operation) Seal() []byte {
	return make(fields, 0, usualFields).
		text(o.Workspace, o.ID, o.RunID, o.Agent, o.Member, o.CredentialID, o.StoredTool(), o.Action, o.Scope).
		text(string(o.Decision), string(o.State), o.LifecycleJSON).
		time(&o.CreatedAt).time(&o.ExpiresAt).time(o.EndedAt).number(o.LastSeq).sum()
}
