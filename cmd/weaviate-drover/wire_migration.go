package main

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/droverdb/drover/adapters/metrics"
	"github.com/droverdb/drover/internal/features"
	"github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/shardmover"
)

const (
	housekeepEvery   = 10 * time.Second
	forgetUsersEvery = time.Minute
)

// wireMigration comes after the gate, which it drains.
func (p *plugin) wireMigration() error {
	p.run("key cache", every(forgetUsersEvery, func(context.Context) error {
		p.host.ForgetDeletedUsers()
		return nil
	}))
	if p.peerServer == nil {
		return nil
	}
	p.host.SetOperatorGroups(p.settings.OperatorGroups)
	storage, err := p.host.Storage()
	if err != nil {
		return err
	}
	wire := p.wire()
	authorizer := namespacemigration.Authorizer{Self: p.cluster.Self, Journal: p.cluster.Journal}
	receiver := shardmover.NewReceiver(storage, authorizer)
	sender := shardmover.NewSender(storage, wire.Shards(receiver), authorizer, p.settings.NodeMaxBytesPerSecond, p.logger)

	node := namespacemigration.NewNode(p.cluster, p.registry, storage, p.gate, sender, receiver)
	controller := namespacemigration.NewController(p.cluster, metrics.NewMigration(prometheus.DefaultRegisterer, p.panics))
	metrics.WatchMigrations(prometheus.DefaultRegisterer, controller.Unfinished)
	destination := namespacemigration.NewDestination(p.cluster, p.cordons.Drained, p.deletions.Owing)
	wire.Migration(p.cluster.Peers, controller, destination, node)
	service := namespacemigration.NewService(p.settings.Cluster, p.cluster.Peers)
	service.AllowTimedCutovers(func(ctx context.Context, cluster string) error {
		return p.features.Require(ctx, features.TimedCutover, cluster)
	})
	p.migrations = service

	p.run("migration files", node.Tidy)
	p.run("purged files", storage.FreePurged)
	p.lead("migrations", controller.Run)
	p.lead("migration housekeeping", every(housekeepEvery, func(ctx context.Context) error {
		return errors.Join(controller.Expire(ctx, time.Now()), destination.Reconcile(ctx))
	}))
	return p.wireSnapshots(storage)
}
