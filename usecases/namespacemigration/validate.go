package namespacemigration

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// Validator is a Storage that can judge a catalog by its node's own settings.
type Validator interface {
	// Validate reports why this node could not hold the catalog's shards, and why
	// it could not be a member of the cluster that holds them. Two nodes with the
	// same settings answer in the same words.
	Validate(ctx context.Context, want catalog.Catalog) (asHolder, asMember migration.Blockers)
}

// Validation is one node's judgement of a catalog.
type Validation struct {
	AsHolder migration.Blockers `json:"as_holder,omitempty"`
	AsMember migration.Blockers `json:"as_member,omitempty"`
}

// Validate judges a catalog by this node's settings.
func (n *Node) Validate(ctx context.Context, _ fleet.Place, want catalog.Catalog) (v Validation, err error) {
	if err := fleet.CheckNamespace(want.Namespace); err != nil {
		return v, err
	}
	if validator, ok := n.storage.(Validator); ok {
		v.AsHolder, v.AsMember = validator.Validate(ctx, want)
	}
	return v, nil
}

// validations are the answers of several nodes about one catalog.
type validations []fanout.Reply[fleet.Place, Validation]

func (c *Cluster) validations(ctx context.Context, want catalog.Catalog, nodes []string) validations {
	if c.Peers.Validate == nil {
		return nil
	}
	// No node needs the key hashes for this.
	want.Users = slices.Clone(want.Users)
	for i := range want.Users {
		want.Users[i].Hash = ""
	}
	return c.Peers.Validate.all(ctx, nodesOf(c.Self.Cluster, slices.Compact(slices.Sorted(slices.Values(nodes)))), factsLimit, want)
}

// blockers says why holder could not take the shards, beyond what is known. The
// other nodes are the rest of its cluster or, between nodes, those that the shards
// come from. A node of an earlier release cannot judge, and objects to nothing.
func (v validations) blockers(holder string, betweenNodes bool, known migration.Blockers) (blockers migration.Blockers, err error) {
	i := slices.IndexFunc(v, func(r fanout.Reply[fleet.Place, Validation]) bool { return r.From.Node == holder })
	if i < 0 {
		return nil, nil
	}
	if err := v[i].Err; err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, fmt.Errorf("node %s did not check the schema: %w", holder, err)
	}
	seen := slices.Clone(known)
	add := func(node string, b migration.Blocker) {
		if !slices.Contains(seen, b) {
			seen = append(seen, b)
			b.Message = fmt.Sprintf("node %s: %s", node, b.Message)
			blockers = append(blockers, b)
		}
	}
	for _, b := range v[i].Value.AsHolder {
		// Within a cluster, a rule that the present nodes have too is no reason to stay on them.
		if !betweenNodes || slices.ContainsFunc(v, func(r fanout.Reply[fleet.Place, Validation]) bool { return !slices.Contains(r.Value.AsHolder, b) }) {
			add(holder, b)
		}
	}
	if !betweenNodes {
		for _, r := range v { // One that is silent has a blocker of its own.
			for _, b := range r.Value.AsMember {
				add(r.From.Node, b)
			}
		}
	}
	return blockers, nil
}

// validate fails a running move whose catalog the node that takes it cannot hold.
func (c *Cluster) validate(ctx context.Context, want catalog.Catalog, holder string, sources []string, betweenNodes bool) error {
	all := c.validations(ctx, want, append(slices.Clone(sources), holder))
	blockers, err := all.blockers(holder, betweenNodes, nil)
	if len(blockers) == 0 {
		return err
	}
	for _, r := range all {
		if r.Err != nil && !errors.Is(r.Err, errors.ErrUnsupported) {
			return fmt.Errorf("node %s did not check the schema: %w", r.From.Node, r.Err)
		}
	}
	return fault.Permanent.Errorf("%w", blockers)
}
