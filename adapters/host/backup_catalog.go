package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/entities/vectorindex"
	"github.com/weaviate/weaviate/usecases/schema"
	"github.com/weaviate/weaviate/usecases/schema/namespacing"
	"github.com/weaviate/weaviate/usecases/sharding"

	"github.com/droverdb/drover/adapters/host/internal/backups"
	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
)

// maxBackupBlockers bounds those of one backup, and the shards that a message names.
const maxBackupBlockers = 20

// backupReading makes a snapshot's manifest of one of the host's backups.
type backupReading struct {
	host *Host
	// from is the namespace in the backup. If that is empty, its collections are put into namespace.
	from, namespace string

	catalog catalog.Catalog
	// images and replicas have one entry for each shard of the catalog.
	images   []snapshot.Image
	replicas []*backups.Shard
	blockers blockers
	// taken names the replica of each shard that had several.
	taken []string
	// queued says that some shard has vectors that wait to be indexed.
	queued bool
}

func (r *backupReading) read(found *backups.Backup) (out snapshot.Backup, _ error) {
	if r.from != "" {
		r.namespace = r.from
	}
	r.catalog = catalog.Catalog{Namespace: r.namespace, State: catalog.Active, Aliases: map[string]string{}}
	for _, collection := range found.Collections {
		// The host's parser takes for granted much that a damaged definition may lack.
		if err := fault.Contain(func() error { return r.add(collection) }); err != nil {
			return out, fault.Permanent.Errorf("collection %s, as Weaviate %.40q wrote it: %.1000s", collection.Name, found.HostVersion, err.Error())
		}
	}
	if r.from != "" {
		if err := r.host.readBackupAccess(found, &r.catalog); err != nil {
			return out, fault.Permanent.Errorf("its users or roles cannot be read: %.400s", err.Error())
		}
	}
	info := snapshot.Info{Namespace: r.namespace, Shards: int64(len(r.images))}
	info.Origin.Node = found.Node
	for _, replica := range r.replicas {
		info.Bytes += replica.Bytes
	}
	// A backup does not record ASYNC_INDEXING, which matters only for what is queued.
	wrote := snapshot.Host{Version: fmt.Sprintf("%.40s", found.HostVersion), AsyncIndexing: r.queued || r.host.state.ServerConfig.Config.AsyncIndexingEnabled}
	out.Manifest = snapshot.Manifest{Info: info, Host: wrote, Catalog: r.catalog, Shards: r.images}
	out.Blockers = r.blockers.list[:min(len(r.blockers.list), maxBackupBlockers)]
	if len(r.taken) > 0 {
		out.Conditions = []migration.Condition{{Type: snapshot.OneReplica, Message: fmt.Sprintf(
			"%d shards had several replicas, which may have differed, and one of each was taken, such as %s", len(r.taken), strings.Join(r.taken[:min(len(r.taken), maxBackupBlockers)], ", "))}}
	}
	return out, nil
}

// qualify puts a name of a cluster without namespaces into the new one, by the host's rules.
func (r *backupReading) qualify(name, kind string) string {
	if r.from != "" {
		return name
	}
	qualified, err := namespacing.QualifyForCreate(&models.Principal{Namespace: r.namespace}, true, name, kind)
	if err != nil {
		r.blockers.add("schema_refused", "take a backup without it", "%s %.400q cannot be in a namespace: %.400v", kind, name, err)
		return r.namespace + ":" + name
	}
	return qualified
}

func (r *backupReading) add(from *backups.Collection) error {
	var class models.Class
	var state sharding.State
	var aliases []models.Alias
	if err := errors.Join(json.Unmarshal(from.Definition, &class), json.Unmarshal(from.Sharding, &state), unmarshalIfAny(from.Aliases, &aliases)); err != nil {
		return err
	}
	tenants := class.MultiTenancyConfig != nil && class.MultiTenancyConfig.Enabled
	if class.Class != from.Name || tenants != state.PartitioningEnabled {
		return errors.New("its name, its definition and its shards do not belong together")
	}
	if err := checkRing(&state); err != nil {
		return err
	}
	class.Class = r.qualify(class.Class, "class")
	if r.from == "" {
		if err := namespacing.QualifyPropertyDataTypes(&models.Principal{Namespace: r.namespace}, true, class.Properties); err != nil {
			return err
		}
	}
	for _, alias := range aliases {
		r.catalog.Aliases[r.qualify(alias.Alias, "alias")] = class.Class
	}
	// A namespace has one replica of everything.
	if state.IndexID, state.ReplicationFactor = class.Class, 1; class.ReplicationConfig != nil {
		class.ReplicationConfig.Factor = 1
	}
	st := r.host.state
	settings := &st.ServerConfig.Config
	parser := schema.NewParser(st.Cluster, vectorindex.ParseAndValidateConfig, r.host.migrator, st.Modules, settings.DefaultQuantization, settings.DefaultShardingCount)
	if err := parser.ParseClass(&class); err != nil {
		return err
	}
	collection := catalog.Collection{Name: class.Class}
	if err := describe(&collection, &class, &state); err != nil {
		return err
	}
	for i, s := range collection.Shards {
		collection.Shards[i].Replicated = false
		if err := r.addShard(from, shard.ID{Collection: class.Class, Name: s.Name}, s.Activity, state.Physical[s.Name].BelongsToNodes); err != nil {
			return err
		}
	}
	r.catalog.Collections = append(r.catalog.Collections, collection)
	return nil
}

// checkRing accepts shards by which the host can place every object.
func checkRing(state *sharding.State) error {
	for name, physical := range state.Physical {
		if physical.Name != name {
			return fmt.Errorf("shard %.140q has a second name", name)
		}
	}
	if !state.PartitioningEnabled && (len(state.Virtual) == 0 || slices.ContainsFunc(state.Virtual, func(v sharding.Virtual) bool {
		_, exists := state.Physical[v.AssignedToPhysical]
		return !exists
	})) {
		return errors.New("some of its ids belong to no shard")
	}
	return nil
}

func (r *backupReading) addShard(from *backups.Collection, id shard.ID, activity catalog.Activity, nodes []string) (err error) {
	if err := id.Check(r.namespace); err != nil {
		return err
	}
	replica := &backups.Shard{}
	if activity == catalog.Offloaded {
		r.blockers.add("offloaded_tenant", "make it active or inactive, and take another backup", "tenant %s of %s was offloaded, so the backup has none of its data", id.Name, from.Name)
	} else if replica, err = from.Replica(id.Name, nodes); err != nil {
		return err
	}
	if len(nodes) > 1 && replica.Node != "" {
		r.taken = append(r.taken, fmt.Sprintf("%s/%s from %s", from.Name, id.Name, replica.Node))
	}
	m := shard.Manifest{Shard: id, Active: activity == catalog.Open, Files: replica.Files}
	if i := slices.IndexFunc(m.Files, func(f shard.File) bool { return f.Kind() == shard.Unknown }); i >= 0 {
		r.blockers.add("unknown_file", "upgrade Drover", "shard %s of %s holds %.400q, a kind of file that Drover does not know", id.Name, from.Name, m.Files[i].Path)
	} else if err := m.Check(r.namespace); err != nil {
		return err
	}
	r.queued = r.queued || slices.ContainsFunc(m.Files, func(f shard.File) bool {
		folder, _, _ := strings.Cut(f.Path, "/")
		return strings.HasSuffix(folder, ".queue.d")
	})
	r.images, r.replicas = append(r.images, snapshot.Image{Manifest: m}), append(r.replicas, replica)
	return nil
}

func unmarshalIfAny[T any](document []byte, into *T) error {
	if len(document) == 0 {
		return nil
	}
	return json.Unmarshal(document, into)
}
