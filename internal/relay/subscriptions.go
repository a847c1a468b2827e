package relay

import (
	"cmp"
	"context"
	"time"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/ledger"
	"countersign/internal/rules/arguments"
	"countersign/models"
)

const (
	// MaxSubscriptions bounds the resources that one session or stream watches.
	MaxSubscriptions = 100
	maxURI           = 8 << 10
	// subscriptionLife bounds what a session that is never ended leaves behind.
	subscriptionLife = 7 * 24 * time.Hour
)

// sessionKey names a session's subscriptions, and the topic of their changes. No other actor can reach them.
func sessionKey(who authority.Bearer, server, session string) string {
	return arguments.Sum([]byte(who.Agent), []byte(who.Member), []byte(server), []byte(session)).String()
}

// Subscribe starts or ends a session's watch of the resource that a use names. Listen then follows it on any node.
func (s *Service) Subscribe(ctx context.Context, agent authority.Agent, use Use, session string, on bool) error {
	uri := use.Params.Text("uri")
	if err := checkResources([]string{uri}); err != nil {
		return err
	}
	_, _, err := s.admitUse(ctx, agent, use, func(tx authority.Tx) error {
		who := tx.Bearer
		row := &models.Subscription{
			Workspace: who.Workspace, Session: sessionKey(who, use.Server, session), URIDigest: arguments.Sum([]byte(uri)).String(),
			URI: []byte(uri), ExpiresAt: tx.Now.Add(subscriptionLife),
		}
		tx.Announce(row.Session)
		if !on {
			return tx.DB().Delete(row).Error
		}
		if err := tx.DB().Save(row).Error; err != nil {
			return err
		}
		uris, err := models.SubscribedResources(tx.DB(), row.Workspace, row.Session)
		return cmp.Or(err, checkResources(uris))
	})
	return err
}

func checkResources(uris []string) error {
	if len(uris) > MaxSubscriptions {
		return api.Refuse(api.Invalid, "too_many_subscriptions", "at most %d resources can be watched at once", MaxSubscriptions)
	}
	for _, uri := range uris {
		if uri == "" {
			return api.Refuse(api.Invalid, "invalid_uri", "a resource's URI must be a string that is not empty")
		} else if err := api.CheckText("the URI", uri, maxURI); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) EndSession(ctx context.Context, agent authority.Agent, server, session string) error {
	return s.authority.Commit(ctx, agent, ledger.Needs{}, func(tx authority.Tx) error {
		return models.DeleteSubscriptions(tx.DB(), tx.Bearer.Workspace, sessionKey(tx.Bearer, server, session))
	})
}
