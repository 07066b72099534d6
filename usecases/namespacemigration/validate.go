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

type (
	validation = fanout.Reply[fleet.Place, Validation]
	// validations are the answers of several nodes about one catalog.
	validations []validation

	objection struct {
		node    string
		blocker migration.Blocker
	}
	// objectionRule picks the objections that count against a node that is to hold the shards.
	objectionRule func(all validations, holder validation) []objection
)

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

// blockers says why holder could not take the shards, beyond what is known. A node
// of an earlier release cannot judge, and objects to nothing.
func (v validations) blockers(holder string, rule objectionRule, known migration.Blockers) (blockers migration.Blockers, err error) {
	i := slices.IndexFunc(v, func(r validation) bool { return r.From.Node == holder })
	if i < 0 {
		return nil, nil
	}
	if err := v[i].Err; err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, fmt.Errorf("node %s did not check the schema: %w", holder, err)
	}
	seen := slices.Clone(known)
	for _, o := range rule(v, v[i]) {
		if b := o.blocker; !slices.Contains(seen, b) {
			seen = append(seen, b)
			b.Message = fmt.Sprintf("node %s: %s", o.node, b.Message)
			blockers = append(blockers, b)
		}
	}
	return blockers, nil
}

// validate fails a running move whose catalog the node that takes it cannot hold.
func (c *Cluster) validate(ctx context.Context, want catalog.Catalog, holder string, sources []string, rule objectionRule) error {
	all := c.validations(ctx, want, append(slices.Clone(sources), holder))
	blockers, err := all.blockers(holder, rule, nil)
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
