// Package catalog is everything about a namespace that lives in Raft: its
// collections and tenants, aliases, users and roles.
package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// Catalog is one namespace at one moment. Names are qualified, and lists sorted.
// It holds key hashes, so it goes to peers only: never log or journal it.
type Catalog struct {
	Namespace string `json:"namespace"`
	State     State  `json:"state"`
	Home      string `json:"home"`

	Collections []Collection `json:"collections,omitempty"`
	// Aliases maps an alias to its collection, which may have been dropped.
	Aliases map[string]string `json:"aliases,omitempty"`
	Users   []User            `json:"users,omitempty"`
	// Roles are the namespace's own.
	Roles map[string][]Permission `json:"roles,omitempty"`
	// Assignments maps a subject, such as "db:acme:owner", to its roles.
	Assignments map[string][]string `json:"assignments,omitempty"`
	// GlobalRoles are the cluster's roles that Assignments use. They do not
	// move, so the destination must have the same.
	GlobalRoles map[string][]Permission `json:"global_roles,omitempty"`
	// Outsiders are subjects from outside the namespace that hold one of its roles.
	Outsiders []string `json:"outsiders,omitempty"`
	// OIDC is nil if the cluster has it off, or if its Drover does not say.
	OIDC *OIDC `json:"oidc,omitempty"`
}

// OIDC is how a cluster admits a namespace's OIDC users. It does not move, so
// the destination must admit them too.
type OIDC struct {
	Issuer string `json:"issuer"`
	// ClientID is empty if it is not checked.
	ClientID       string `json:"client_id,omitempty"`
	UsernameClaim  string `json:"username_claim"`
	NamespaceClaim string `json:"namespace_claim"`
	GroupsClaim    string `json:"groups_claim,omitempty"`
	// Groups has what the global roles of each group allow.
	Groups map[string][]Permission `json:"groups,omitempty"`
}

// State is a namespace's place in its life.
type State string

// The states. The zero State means that there is no such namespace.
const (
	Absent    State = ""
	Active    State = "active"
	Suspended State = "suspended"
	Deleting  State = "deleting"
)

// Live reports whether the namespace exists and is not being deleted.
func (s State) Live() bool { return s == Active || s == Suspended }

// Collection is one class of the host's schema.
type Collection struct {
	Name string `json:"name"`
	// Definition is the host's JSON for the class, with TTL switched off, and without
	// the defaults that only a newer host writes. So equal bytes mean equal collections.
	Definition json.RawMessage `json:"definition"`
	// Expiring says that TTL is on.
	Expiring bool `json:"expiring,omitempty"`
	// Sharding is the host's JSON for how ids map to shards. It is absent for a
	// collection with tenants.
	Sharding json.RawMessage `json:"sharding,omitempty"`
	Shards   []Shard         `json:"shards,omitempty"`
	// Modules are those that the collection names.
	Modules []string `json:"modules,omitempty"`
	Layout  Layout   `json:"layout"`
	// Version is the Raft index of the last change to the definition, and
	// ShardsVersion of the last change to the shards.
	Version       uint64 `json:"version"`
	ShardsVersion uint64 `json:"shards_version"`
}

// Layout has a fingerprint for each index's settings: what shapes its files.
type Layout map[string]string

// Extends reports whether files written under the earlier layout are right for
// this one: indexes were added, and none was changed or removed.
func (l Layout) Extends(earlier Layout) bool {
	for index, settings := range earlier {
		if l[index] != settings {
			return false
		}
	}
	return true
}

// Shard is a tenant, or the one shard of a collection without tenants.
type Shard struct {
	Name     string   `json:"name"`
	Node     string   `json:"node"`
	Activity Activity `json:"activity"`
	// Replicated says that more than one node holds it, which cannot move.
	Replicated bool `json:"replicated,omitempty"`
}

// Activity says whether a shard is open, closed or away in an object store.
type Activity string

// The activities.
const (
	Open      Activity = "active"
	Closed    Activity = "inactive"
	Offloaded Activity = "offloaded"
)

// User is a DB user, with the hash of its key.
type User struct {
	ID         string    `json:"id"`
	Identifier string    `json:"identifier"`
	Hash       string    `json:"hash"`
	KeyPrefix  string    `json:"key_prefix"`
	CreatedAt  time.Time `json:"created_at"`
	Active     bool      `json:"active"`
	Revoked    bool      `json:"revoked"`
}

// Equal reports whether two users are the same in every respect.
func (u User) Equal(other User) bool {
	sameTime := u.CreatedAt.Equal(other.CreatedAt)
	u.CreatedAt, other.CreatedAt = time.Time{}, time.Time{}
	return sameTime && u == other
}

// Verifier is the host's proof that a key matched a user's hash. With it, a
// node checks the key as it does on every use but the first.
type Verifier struct {
	User  string `json:"user"`
	Hash  string `json:"hash"`
	Proof []byte `json:"proof"`
}

// Permission is one row of a role.
type Permission struct {
	Resource string `json:"resource"`
	Verb     string `json:"verb"`
	Domain   string `json:"domain"`
}

// Digest is equal for two catalogs when the same has been imported into both.
// It leaves out what is a cluster's own, such as nodes and Raft indexes, and
// what the destination takes on only when it opens: suspension and TTL.
func (c Catalog) Digest() string {
	c.State, c.Home, c.Outsiders, c.OIDC = Absent, "", nil, nil
	c.Collections = slices.Clone(c.Collections)
	for i, collection := range c.Collections {
		shards := make([]Shard, len(collection.Shards))
		for j, shard := range collection.Shards {
			shards[j] = Shard{Name: shard.Name, Activity: shard.Activity}
		}
		c.Collections[i] = Collection{Name: collection.Name, Definition: collection.Definition, Shards: shards}
	}
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(c); err != nil {
		return "unreadable: " + err.Error()
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Version is the Raft index that a node must have applied to know every shard.
func (c Catalog) Version() uint64 {
	var version uint64
	for _, collection := range c.Collections {
		version = max(version, collection.Version, collection.ShardsVersion)
	}
	return version
}

// Nodes returns the nodes that hold a shard, sorted.
func (c Catalog) Nodes() []string {
	nodes := map[string]bool{}
	for _, collection := range c.Collections {
		for _, shard := range collection.Shards {
			nodes[shard.Node] = true
		}
	}
	return slices.Sorted(maps.Keys(nodes))
}

// Collection returns the collection of that name.
func (c Catalog) Collection(name string) (Collection, bool) {
	i := slices.IndexFunc(c.Collections, func(collection Collection) bool { return collection.Name == name })
	if i < 0 {
		return Collection{}, false
	}
	return c.Collections[i], true
}
