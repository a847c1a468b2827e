package notify

import (
	"context"
	"sync"
	"time"

	"countersign/internal/jobs"
	"countersign/models"
)

const (
	maxSenders = 64
	// maxSendersPerChannel keeps a slow mail relay with many recipients from taking every sender.
	maxSendersPerChannel = 4
	// leaseLength outlasts a batch by enough to record it.
	leaseLength = batchTimeout + 30*time.Second
)

// dispatcher gives each queue that has notices due a sender.
type dispatcher struct {
	service *Service
	senders sync.WaitGroup
	wake    jobs.Signal // says that a sender is free, or that notices have been queued

	mu        sync.Mutex
	busy      int
	byChannel map[models.DeliveryQueue]int // the keys have no recipient
}

func (d *dispatcher) dispatch(ctx context.Context) error {
	queues, err := models.DueQueues(d.service.store(ctx), maxSendersPerChannel, 2*maxSenders)
	for _, queue := range queues {
		channel := models.DeliveryQueue{Workspace: queue.Workspace, Channel: queue.Channel}
		if !d.hasRoom(channel) {
			continue
		}
		lease, err := models.LeaseQueue(d.service.store(ctx), queue, leaseLength)
		if err != nil {
			return err
		}
		if lease != nil {
			d.count(channel, +1)
			d.senders.Go(func() { d.send(ctx, channel, lease) })
		}
	}
	return err
}

func (d *dispatcher) send(ctx context.Context, channel models.DeliveryQueue, lease *models.Lease) {
	err := (&batch{Service: d.service, lease: lease}).run(ctx)
	jobs.Warn("sending notices on "+channel.Channel+" of "+channel.Workspace, err)
	d.count(channel, -1)
	d.wake.Send()
}

func (d *dispatcher) hasRoom(channel models.DeliveryQueue) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.busy < maxSenders && d.byChannel[channel] < maxSendersPerChannel
}

func (d *dispatcher) count(channel models.DeliveryQueue, step int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.busy += step
	d.byChannel[channel] += step
	if d.byChannel[channel] == 0 {
		delete(d.byChannel, channel)
	}
}
