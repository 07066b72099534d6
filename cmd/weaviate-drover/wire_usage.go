package main

import (
	"context"
	"time"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/internal/usage"
)

// wireUsage comes before the gate, which counts, and before deletions, which record sizes.
func (p *plugin) wireUsage() error {
	counter, file := usage.NewCounter(p.host, p.registry, time.Now), p.host.UsageFile()
	if err := counter.Load(file); err != nil {
		p.logger.WithError(err).Warn("use is counted from now on")
	}
	node := &usage.Node{
		Self: p.cluster.Self, Counter: counter, Registry: p.registry, Nodes: p.host.Nodes, Barrier: p.raft.Barrier, Share: p.host.Share,
		Clusters: func() []string { return p.inventory.Clusters() },
	}
	p.usage = &usage.Service{Node: node, Calls: p.wire().Usage(node)}
	p.run("request rates", counter.Sample)
	p.run("last uses", func(ctx context.Context) error {
		counter.Save(ctx, file, func(err error) { p.logger.WithError(err).Warn("a restart would forget the latest uses") })
		return nil
	})
	return nil
}

// sizeOf counts a namespace of this cluster for the record of its deletion.
func (p *plugin) sizeOf(ctx context.Context, namespace string) deletion.Size {
	size := p.usage.Count(ctx, "", namespace)
	return deletion.Size{Objects: size.Objects, Bytes: size.Bytes, Known: size.Counted, Exact: size.Exact()}
}
