package namespacemigration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/namelist"
)

const (
	// maxClockLead is how far an origin node's clock may be ahead. A shard is
	// loaded only when the destination's clock has passed its files' names.
	maxClockLead = 30 * time.Second
	// factsLimit bounds a node's walk over a namespace's files.
	factsLimit = time.Minute

	// The estimate assumes a gigabit link, and adds loading and syncing.
	assumedBytesPerSecond = 100e6
	secondsPerShard       = 0.05
	secondsPerMove        = 0.5

	nodeUnreachable        = "node_unreachable"
	destinationUnreachable = "destination_unreachable"
)

// nodeFacts is a node's facts, with its clock measured against this node's.
type nodeFacts struct {
	Facts
	node  string
	ahead time.Duration
	err   error
}

func (c *Cluster) gatherFacts(ctx context.Context, nodes []fleet.Place, namespace string) (all []nodeFacts) {
	for _, r := range fanout.Ask(ctx, nodes, factsLimit, func(ctx context.Context, node fleet.Place) (nodeFacts, error) {
		facts, err := c.Peers.Facts(ctx, node, namespace)
		return nodeFacts{Facts: facts, ahead: time.Until(facts.Now)}, err
	}) {
		r.Value.node, r.Value.err = r.From.Node, r.Err
		all = append(all, r.Value)
	}
	return all
}

// stage is the point in a move at which preflight runs.
type stage int

const (
	atRequest stage = iota
	// atStart is for a move that had to wait.
	atStart
	beforeCutover
	// beforePromptCutover is one that follows its request within probeLasts.
	beforePromptCutover
)

// copied reports whether the shards have arrived, and need no more room.
func (s stage) copied() bool { return s == beforeCutover || s == beforePromptCutover }

// probes reports whether the origin's nodes try the way to the destination.
func (s stage) probes() bool { return s == atRequest || s == beforeCutover }

// preflight finds every blocker of a move at once. m may be a draft, with no
// UID and no destination node.
func (c *Controller) preflight(ctx context.Context, m *migration.Migration, at stage) (migration.Plan, error) {
	contents, err := c.Catalogs.Read(m.Namespace)
	if err != nil {
		return migration.Plan{}, err
	}
	plan := migration.Plan{Namespace: m.Namespace, Origin: fleet.Place{Cluster: c.Self.Cluster, Node: contents.Home}, Destination: m.Destination}
	record, _ := c.Journal.Records.Get(m.Namespace)
	plan.Blockers = slices.Concat(notAllowed(record, m), unmovable(contents, m), c.Catalogs.Busy(m.Namespace))

	proposal := Proposal{UID: m.UID, Origin: plan.Origin, Destination: m.Destination, Catalog: contents, Sources: map[string]Facts{}, Copied: at.copied()}
	origin := c.gatherFacts(ctx, c.nodesUp(m), m.Namespace)
	for _, f := range origin {
		if f.err != nil {
			plan.Blockers = append(plan.Blockers, c.silentOrigin(m, f))
			continue
		}
		plan.Blockers = append(plan.Blockers, f.Blockers...)
		if f.Holding.Shards > 0 && (fleet.Place{Cluster: c.Self.Cluster, Node: f.node}) != m.Destination {
			proposal.Sources[f.node] = f.Facts
			plan.Shards, plan.Bytes = plan.Shards+int64(f.Holding.Shards), plan.Bytes+f.Holding.Size()
		}
	}
	plan.EstimatedSeconds = estimate(plan, m.MaxBytesPerSecond)

	there := c.assessment(ctx, proposal, at)
	plan.Blockers = append(plan.Blockers, there.Blockers...)
	correctRemedies(plan.Blockers)
	plan.Warnings = versionWarnings(proposal.Sources, there.HostVersion)
	if there.Node != "" {
		plan.Destination.Node, plan.Room = there.Node, there.Room
		if at.probes() {
			plan.Blockers = append(plan.Blockers, c.routeBlockers(ctx, endingOf(m), origin, plan.Destination)...)
		}
	}
	for _, f := range origin {
		if lead := f.ahead - time.Until(there.Now); f.Holding.Shards > 0 && !there.Now.IsZero() && lead > maxClockLead {
			plan.Blockers = append(plan.Blockers, migration.Blocker{
				Code:    "clock_skew",
				Message: fmt.Sprintf("the clock of node %s is %s ahead of %s", f.node, lead.Round(time.Second), plan.Destination),
				Remedy:  fmt.Sprintf("set the clocks to within %s", maxClockLead),
			})
		}
	}
	return plan, context.Cause(ctx)
}

// routeBlockers names the origin's nodes that cannot reach the destination's.
func (c *Controller) routeBlockers(ctx context.Context, kind ending, origin []nodeFacts, to fleet.Place) (blockers migration.Blockers) {
	if c.Peers.Probe == nil {
		return nil
	}
	var asked []string
	for _, f := range origin {
		if f.err == nil && kind.needsRoute(f, to) {
			asked = append(asked, f.node)
		}
	}
	for _, r := range c.Peers.Probe.all(ctx, nodesOf(c.Self.Cluster, asked), probeLimit+askLimit, to) {
		if r.Err != nil && !errors.Is(r.Err, errors.ErrUnsupported) {
			r.Value = r.Err.Error()
		}
		if r.Value != "" {
			blockers = append(blockers, migration.Blocker{
				Code: "no_route", Passing: true,
				Message: fmt.Sprintf("node %s of %s cannot reach %s (%s)", r.From.Node, c.Self.Cluster, to, r.Value),
				Remedy:  "list the destination in that node's DROVER_PEERS, and run drover doctor",
			})
		}
	}
	return blockers
}

func silentNode(code, cluster string, f nodeFacts) migration.Blocker {
	return migration.Blocker{
		Code: code, Passing: true,
		Message: fmt.Sprintf("node %s of %s does not answer on its peer listener (%v)", f.node, cluster, f.err),
		Remedy:  "start it with Drover and list it in DROVER_PEERS, or remove it from the cluster",
	}
}

func (c *Controller) silentOrigin(m *migration.Migration, f nodeFacts) migration.Blocker {
	blocker := silentNode(nodeUnreachable, c.Self.Cluster, f)
	switch {
	case m.Destination == fleet.Place{Cluster: c.Self.Cluster, Node: f.node}:
		blocker.Code = destinationUnreachable
	case m.UID != "":
		blocker.Remedy = fmt.Sprintf("it may still take writes, so bring it back, remove it from the cluster, or make sure that it is stopped and run: drover declare-down %s %s", m.Name, f.node)
	}
	return blocker
}

func (c *Controller) assessment(ctx context.Context, proposal Proposal, at stage) Assessment {
	cluster := proposal.Destination.Cluster
	if !slices.Contains(c.Peers.ClusterNames(), cluster) {
		return Assessment{Blockers: migration.Blockers{{
			Code: "unknown_cluster", Message: fmt.Sprintf("there is no cluster %s; the clusters are %s", cluster, namelist.Join(c.Peers.ClusterNames())),
			Remedy: "name one of them, or add it to DROVER_PEERS on every node",
			// It was listed when the move began, and may be again.
			Passing: at != atRequest,
		}}}
	}
	there, err := c.Peers.Assess(ctx, proposal.Destination, proposal)
	if err != nil {
		return Assessment{Blockers: migration.Blockers{{
			Code: destinationUnreachable, Passing: true, Message: fmt.Sprintf("cluster %s does not answer (%v)", cluster, err),
			Remedy: "check that it has a leader, and run drover doctor",
		}}}
	}
	return there
}

// unmovable names what in a namespace rules a move out, wherever it goes.
func unmovable(c catalog.Catalog, m *migration.Migration) migration.Blockers {
	var offloaded, replicated []string
	for _, collection := range c.Collections {
		for _, s := range collection.Shards {
			if s.Activity == catalog.Offloaded {
				offloaded = append(offloaded, collection.Name+"/"+s.Name)
			}
			if s.Replicated {
				replicated = append(replicated, collection.Name+"/"+s.Name)
			}
		}
	}
	return slices.Concat(
		blockerFor(offloaded, "offloaded_tenant", "these tenants are offloaded to an object store: %s", "make them inactive or active first"),
		blockerFor(replicated, "replicated_shard", "these shards have more than one replica: %s", "remove the extra replicas first"),
		endingOf(m).blockers(c, m),
	)
}

// blockerFor returns a blocker that lists the names, if there are any.
func blockerFor(names []string, code, message, remedy string) migration.Blockers {
	if len(names) == 0 {
		return nil
	}
	return migration.Blockers{{Code: code, Message: fmt.Sprintf(message, namelist.Join(names)), Remedy: remedy}}
}

func estimate(plan migration.Plan, maxBytesPerSecond int64) float64 {
	rate := assumedBytesPerSecond
	if maxBytesPerSecond > 0 {
		rate = min(rate, float64(maxBytesPerSecond))
	}
	return secondsPerMove + secondsPerShard*float64(plan.Shards) + float64(plan.Bytes)/rate
}
