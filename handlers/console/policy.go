package console

import (
	"cmp"
	"strconv"

	"github.com/labstack/echo/v4"

	"countersign/internal/authority"
	"countersign/internal/rules/policy"
	"countersign/models"
	"countersign/views"
)

const versionsListed = 20

func (h *Console) showPolicy(c echo.Context) (err error) {
	access := accessOf(c)
	var p views.PolicyDetail
	if p.Stored, p.Policy, err = h.policyVersion(c, cmp.Or(c.QueryParam("version"), strconv.Itoa(access.PolicyVersion))); err != nil {
		return err
	}
	if base := cmp.Or(c.QueryParam("base"), strconv.Itoa(p.Stored.Version-1)); base != "0" {
		var before *policy.Policy
		if p.Base, before, err = h.policyVersion(c, base); err != nil {
			return err
		}
		if before != nil && p.Policy != nil {
			p.Changes = policy.Changes(before, p.Policy)
		}
	}
	if !access.Reader.All {
		p.Stored.Source, p.Base, p.Changes = nil, nil, nil
	} else if p.Stored.Version == access.PolicyVersion {
		p.Warnings = access.Warnings()
	}
	if p.Versions, err = models.PolicyVersionsUpTo(h.db(c), access.Workspace, access.PolicyVersion, versionsListed); err != nil {
		return err
	}
	return h.show(c, views.PolicySection, "Policy", views.PolicyPage(p))
}

// policyVersion reads a version with its secrets hidden. The policy is nil if this program cannot compile it.
func (h *Console) policyVersion(c echo.Context, number string) (*models.PolicyVersion, *policy.Policy, error) {
	access := accessOf(c)
	version := wholeNumber(number)
	if version < 1 || version > access.PolicyVersion {
		return nil, nil, models.ErrNotFound
	}
	stored, err := models.FindPolicyVersion(h.db(c), access.Workspace, version)
	if err != nil {
		return nil, nil, err
	}
	compiled, _ := authority.LoadPolicy(stored) // The page says so if it does not compile.
	shown := *stored
	shown.Source = policy.HideSecrets(stored.Source)
	return &shown, compiled, nil
}
