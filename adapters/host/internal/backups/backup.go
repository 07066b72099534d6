package backups

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weaviate/weaviate/entities/backup"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// ClusterFile and NodeFile describe a backup, and a node's part of it.
	ClusterFile = "backup_config.json"
	NodeFile    = "backup.json"
	// maxDescriptionBytes bounds those files together, and maxNodes their number.
	maxDescriptionBytes = 256 << 20
	maxNodes            = 1000
	// maxCollectionBytes bounds what a node says of a collection, far above any disk, so sums cannot overflow.
	maxCollectionBytes = 1 << 45
	// maxNamed bounds the names in one message.
	maxNamed = 10
)

var nodePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._:-]{0,252}$`)

// Backup is what a finished backup has of one namespace, or of a cluster without any.
type Backup struct {
	// HostVersion wrote it.
	HostVersion string
	// Node is whose definitions, users and roles are taken: the leader, if it had a part.
	Node string
	// Users and Roles are the host's JSON, and may be everybody's.
	Users, Roles []byte
	// Collections are sorted by name.
	Collections []*Collection
}

// Collection is one collection, with every node's part of it.
type Collection struct {
	Name string
	// Definition, Sharding and Aliases are the host's JSON.
	Definition, Sharding, Aliases []byte
	// parts has the shards of each node.
	parts map[string]map[string]*Shard
}

type reader struct {
	backend Backend
	id      string
	// left is what further descriptions may take.
	left int64
}

// Open reads the descriptions of a backup, and none of its chunks.
func Open(ctx context.Context, backend Backend, source snapshot.BackupSource) (*Backup, error) {
	r := &reader{backend: backend, id: source.ID, left: maxDescriptionBytes}
	whole, err := describe[backup.DistributedBackupDescriptor](ctx, r, source.ID, ClusterFile)
	switch {
	case fault.KindOf(err) == fault.NotFound:
		return nil, fault.NotFound.Errorf("there is no such backup: %w", err)
	case err != nil:
		return nil, err
	case whole.Status != backup.Success:
		return nil, fault.Permanent.Errorf("its status is %.40q, and only a backup that ended in SUCCESS can be restored", whole.Status)
	case !strings.HasPrefix(whole.Version, "2."):
		return nil, fault.Permanent.Errorf("it has format %.40q, and Drover reads format 2", whole.Version)
	case len(whole.Nodes) > maxNodes:
		return nil, fault.Permanent.Errorf("it has %d nodes, and the limit is %d", len(whole.Nodes), maxNodes)
	}
	wanted, err := choose(whole, source.Namespace)
	if err != nil {
		return nil, err
	}
	nodes := slices.Sorted(maps.Keys(wanted))
	if i := slices.Index(nodes, whole.Leader); i > 0 {
		nodes[0], nodes[i] = nodes[i], nodes[0]
	}
	b, collections := &Backup{HostVersion: whole.ServerVersion, Node: nodes[0]}, map[string]*Collection{}
	for _, node := range nodes {
		part, err := describe[backup.BackupDescriptor](ctx, r, source.ID+"/"+node, NodeFile)
		if err != nil {
			return nil, required(err)
		}
		if part.Status != backup.Success {
			return nil, damaged("the part of node %s has status %.40q", node, part.Status)
		}
		if node == b.Node {
			b.Users, b.Roles = part.UserBackups, part.RbacBackups
		}
		for _, name := range wanted[node] {
			class := part.GetClassDescriptor(name)
			if class == nil {
				return nil, damaged("the part of node %s lacks collection %s", node, name)
			}
			if collections[name] == nil {
				collections[name] = &Collection{Name: name, Definition: class.Schema, Sharding: class.ShardingState, Aliases: class.Aliases, parts: map[string]map[string]*Shard{}}
			}
			if collections[name].parts[node], err = r.shardsOf(class, node, part.GetCompressionType()); err != nil {
				return nil, err
			}
		}
	}
	b.Collections = slices.SortedFunc(maps.Values(collections), func(a, b *Collection) int { return strings.Compare(a.Name, b.Name) })
	return b, nil
}

func describe[T any](ctx context.Context, r *reader, folder, key string) (described T, _ error) {
	err := fetch(ctx, r.backend, folder, key, func(from io.Reader) error {
		content, err := io.ReadAll(io.LimitReader(from, r.left+1))
		if r.left -= int64(len(content)); r.left < 0 {
			return fault.Permanent.Errorf("the backup's descriptions are over the limit of %d MiB", maxDescriptionBytes>>20)
		}
		if err == nil {
			err = json.Unmarshal(content, &described)
		}
		if err != nil {
			return damaged("%.200s", err.Error())
		}
		return nil
	})
	return described, err
}

// choose returns a namespace's collections by node, and at least one.
func choose(whole backup.DistributedBackupDescriptor, namespace string) (map[string][]string, error) {
	wanted, others := map[string][]string{}, map[string]bool{}
	for node, part := range whole.Nodes {
		if part == nil || !nodePattern.MatchString(node) {
			return nil, damaged("it cannot have a node %.140q", node)
		}
		for _, name := range part.Classes {
			of, short, qualified := strings.Cut(name, ":")
			if !qualified {
				of, short = "", name
			}
			if of != namespace {
				others[of] = true
				continue
			}
			if qualified && of == "" || (shard.ID{Collection: "any:" + short, Name: "any"}).Check("any") != nil {
				return nil, damaged("it cannot have a collection %.400q", name)
			}
			wanted[node] = append(wanted[node], name)
		}
	}
	plain := others[""]
	delete(others, "")
	names := slices.Sorted(maps.Keys(others))
	some := names[:min(len(names), maxNamed)]
	switch {
	case namespace == "" && len(names) > 0:
		return nil, fault.Invalid.Errorf("it is of a cluster with namespaces, so name the one to take; it has %d, such as %.40q", len(names), some)
	case len(wanted) > 0:
		return wanted, nil
	case plain && len(names) == 0:
		return nil, fault.Invalid.Errorf("it is of a cluster without namespaces, so name none to take out of it")
	}
	return nil, fault.NotFound.Errorf("it has no collection of namespace %q; it has %d namespaces, such as %.40q", namespace, len(names), some)
}

// Replica returns the shard as the first of its nodes had it that had files of it.
// The host leaves out a shard that it has never made, which gets no files here.
func (c *Collection) Replica(name string, nodes []string) (*Shard, error) {
	whole := len(nodes) > 0
	for _, node := range nodes {
		shards, present := c.parts[node]
		if found := shards[name]; found != nil {
			return found, nil
		}
		whole = whole && present
	}
	if !whole {
		return nil, damaged("it lacks the part of a node that held shard %.140q of %s", name, c.Name)
	}
	return &Shard{}, nil
}
