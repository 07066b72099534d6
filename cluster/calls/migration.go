// Package calls puts the calls of a migration on the peer protocol. A call's
// name and JSON are the wire format between nodes: add to them, never change them.
package calls

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/namespacemigration"
)

const (
	// smallBytes bounds a call that carries at most one record.
	smallBytes = 4 << 20
	// catalogBytes bounds one that lists a namespace's shards, users or
	// migrations: some hundred thousand of them.
	catalogBytes = 64 << 20
	// unknownMethod ends the answer of a node that lacks a call.
	unknownMethod = "run the same release of Drover on every node"
)

// Wire is one node's two ends of the peer protocol.
type Wire struct {
	Server *peer.Server
	Client *peer.Client
}

// Migration fills in peers, and has the server answer with the three parts.
func (w Wire) Migration(peers *namespacemigration.Peers, c *namespacemigration.Controller, d *namespacemigration.Destination, n *namespacemigration.Node) {
	*peers = namespacemigration.Peers{
		Clusters: w.Client.Clusters(),

		Standing:   link(w, leader, "origin.standing", smallBytes, c.Standing),
		Migrations: link(w, leader, "origin.migrations", catalogBytes, c.Migrations),
		Plan:       link(w, leader, "origin.plan", smallBytes, c.Plan),
		Begin:      link(w, leader, "origin.begin", smallBytes, c.Begin),
		Amend:      link(w, leader, "origin.amend", smallBytes, c.Amend),

		Assess:  link(w, leader, "destination.assess", catalogBytes, d.Assess),
		Prepare: link(w, leader, "destination.prepare", smallBytes, d.Prepare),
		Level:   link(w, leader, "destination.level", catalogBytes, d.Level),
		Inspect: link(w, leader, "destination.inspect", smallBytes, d.Inspect),
		Arm:     link(w, leader, "destination.arm", catalogBytes, d.Arm),
		Accept:  link(w, leader, "destination.accept", smallBytes, d.Accept),
		Confirm: link(w, leader, "destination.confirm", smallBytes, d.Confirm),
		Discard: link(w, leader, "destination.discard", smallBytes, d.Discard),
		Settle:  link(w, leader, "destination.settle", smallBytes, d.Settle),

		Facts:     link(w, peer.Node, "node.facts", smallBytes, n.Facts),
		Cue:       link(w, peer.Node, "node.cue", smallBytes, n.Cue),
		Reach:     link(w, peer.Node, "node.reach", smallBytes, n.Reach),
		Ship:      link(w, peer.Node, "node.ship", catalogBytes, n.Ship),
		Progress:  link(w, peer.Node, "node.progress", smallBytes, n.Progress),
		Verifiers: link(w, peer.Node, "node.verifiers", catalogBytes, n.Verifiers),
		Warm:      link(w, peer.Node, "node.warm", catalogBytes, n.Warm),
		Sync:      link(w, peer.Node, "node.sync", smallBytes, n.Sync),
		Open:      link(w, peer.Node, "node.open", catalogBytes, n.Open),
		Strayed:   link(w, peer.Node, "node.strayed", catalogBytes, n.Strayed),
		Release:   link(w, peer.Node, "node.release", smallBytes, n.Release),
		Probe:     link(w, peer.Node, "node.probe", smallBytes, n.Probe),
		Validate:  link(w, peer.Node, "node.validate", catalogBytes, n.Validate),
	}
}

func leader(place fleet.Place) peer.Target { return peer.Leader(place.Cluster) }

// link registers a handler, and returns the call that reaches it on any node.
func link[Request, Answer any](
	w Wire, target func(fleet.Place) peer.Target, name string, maxBytes int64, handle func(context.Context, fleet.Place, Request) (Answer, error),
) namespacemigration.Call[Request, Answer] {
	method := peer.Method[Request, Answer]{Name: name, MaxBytes: maxBytes}
	method.Handle(w.Server, func(ctx context.Context, request Request) (Answer, error) {
		return handle(ctx, peer.Caller(ctx), request)
	})
	return func(ctx context.Context, to fleet.Place, request Request) (Answer, error) {
		answer, err := method.Call(ctx, w.Client, target(to), request)
		if err != nil && strings.Contains(err.Error(), unknownMethod) {
			err = fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
		}
		return answer, err
	}
}
