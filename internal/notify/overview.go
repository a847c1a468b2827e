package notify

import (
	"context"
	"time"

	"gorm.io/gorm"

	"countersign/internal/api"
	"countersign/internal/authority"
	"countersign/internal/rules/policy"
	"countersign/models"
)

const (
	maxShown = 50 // failing deliveries, and as many others
	// alarmPeriod is how long a delivery that was given up still counts in Failing.
	alarmPeriod = 24 * time.Hour
)

// Overview is what a person may see of a workspace's notices.
type Overview struct {
	Channels     []Channel
	Failing      []Record
	FailingTotal int64
	Recent       []Record
}

// Channel is a channel of the workspace file, with what keeps this node from using it, if anything.
type Channel struct {
	*policy.Notice
	Problem string
}

// Record is a delivery with the name of the tool that it is about.
type Record struct {
	*models.Delivery
	Tool string
}

// Overview shows owners and auditors every delivery, and other members those addressed to them.
func (s *Service) Overview(ctx context.Context, access *authority.Access) (*Overview, error) {
	var o Overview
	for _, channel := range access.Policy.Notices {
		shown := Channel{Notice: channel}
		if err := s.unusable(channel); err != nil {
			shown.Problem = err.Error()
		}
		o.Channels = append(o.Channels, shown)
	}
	visible := func() *gorm.DB { return access.Reader.Deliveries(s.store(ctx)) }
	err := models.FailingDeliveries(visible()).Count(&o.FailingTotal).Error
	if err != nil {
		return nil, err
	}
	o.Failing, err = s.records(ctx, access.Workspace, models.FailingDeliveries(visible()))
	if err != nil {
		return nil, err
	}
	o.Recent, err = s.records(ctx, access.Workspace, models.OtherDeliveries(visible()))
	return &o, err
}

func (s *Service) unusable(channel *policy.Notice) (err error) {
	switch channel.Type {
	case policy.ByEmail:
		err = s.noRelay
	case policy.BySlack:
		_, err = channel.Resolve(s.options.Getenv)
	case policy.ByWebhook:
		_, _, err = s.hookTarget(channel)
	}
	return err
}

func (s *Service) records(ctx context.Context, workspace string, query *gorm.DB) ([]Record, error) {
	deliveries, err := models.LatestDeliveries(query, maxShown)
	if err != nil {
		return nil, err
	}
	notices, err := s.withOperations(ctx, workspace, deliveries)
	records := make([]Record, len(notices))
	for i, n := range notices {
		records[i].Delivery = n.Delivery
		if n.op != nil {
			records[i].Tool = n.op.Tool
		}
	}
	return records, err
}

// Failing counts the deliveries, among those that a person may see, whose latest try failed within the last day.
func (s *Service) Failing(ctx context.Context, access *authority.Access) (count int64, err error) {
	err = models.FailingDeliveries(access.Reader.Deliveries(s.store(ctx))).
		Where("tried_at > ?", time.Now().Add(-alarmPeriod)).Count(&count).Error
	return count, err
}

// Retry lets an owner queue a failing delivery afresh or, if id is empty, all of them.
func (s *Service) Retry(ctx context.Context, access *authority.Access, id string) error {
	if !access.Owner() {
		return api.Refuse(api.Forbidden, "not_an_owner", "Only an owner can retry a notice.")
	}
	if id != "" && !api.ValidID(id) {
		return models.ErrNotFound
	}
	return models.RetryDeliveries(s.store(ctx), access.Workspace, id)
}
