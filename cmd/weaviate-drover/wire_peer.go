package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/droverdb/drover/adapters/metrics"
	"github.com/droverdb/drover/adapters/release"
	"github.com/droverdb/drover/adapters/settings"
	"github.com/droverdb/drover/cluster/calls"
	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
)

// wirePeers leaves p.peers and p.peerServer nil on a node with no listener.
func (p *plugin) wirePeers() error {
	for _, warning := range settings.Warnings(os.Environ()) {
		p.logger.Warn(warning)
	}
	if p.settings.Peer.Listen == "" {
		return nil
	}
	if !p.host.HasHardLinks() {
		p.logger.WithField("path", p.host.DataPath()).Warn("no hard link can be made in the data folder, so moves from this node and snapshots will fail: see docs/install.md")
	}
	if err := fleet.CheckName("node name", p.host.Node()); err != nil {
		return fmt.Errorf("CLUSTER_HOSTNAME: %w", err)
	}
	dialGRPC, err := p.host.GRPCDialer()
	if err != nil {
		return err
	}
	config := p.settings.Peer.Config(p.logger)
	config.Self = fleet.Place{Cluster: p.settings.Cluster, Node: p.host.Node()}
	config.Version = release.Version()
	observer := metrics.NewPeer(prometheus.DefaultRegisterer, p.panics)
	config.Observer = observer
	p.peers, p.peerServer = peer.NewClient(config), peer.NewServer(config, p.host)
	p.peerServer.TunnelGRPC(dialGRPC)

	file := p.settings.Peer.File
	metrics.WatchPeersFile(prometheus.DefaultRegisterer, file.Problem)
	p.run("peers file", func(ctx context.Context) error {
		return file.Follow(ctx, p.logger, func(list []peer.Address) { observer.Forget(p.peers.SetAddresses(list)) })
	})
	return nil
}

func (p *plugin) wire() calls.Wire { return calls.Wire{Server: p.peerServer, Client: p.peers} }

// listenForPeers comes last, so that no peer meets a node with handlers missing.
func (p *plugin) listenForPeers() error {
	if p.peerServer == nil {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", p.settings.Peer.Listen)
	if err != nil {
		return fmt.Errorf("DROVER_PEER_LISTEN: %w", err)
	}
	p.run("peer listener", func(ctx context.Context) error {
		serving, stop := context.WithCancel(ctx)
		var watching sync.WaitGroup
		defer watching.Wait()
		defer stop()
		leaving := p.leaving.Next()
		watching.Go(func() {
			select {
			case <-leaving:
				stop()
			case <-serving.Done():
			}
		})
		// A server serves once, so this worker must not ask to be started again.
		if err := p.peerServer.Serve(serving, listener); err != nil {
			p.logger.WithError(err).Error("the peer listener has failed: restart this node")
		}
		<-ctx.Done()
		p.peers.Close()
		return nil
	})
	return nil
}
