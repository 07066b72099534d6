package host

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/indexcounter"
	"github.com/weaviate/weaviate/entities/config"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/namespacemigration"
)

// largeVectorBytes is a vector of 1,536 dimensions. With the count of writes it
// caps the estimate of a shard's memory, whose objects may be mostly text.
const largeVectorBytes = 1536 * 4

// Facts reports this node's room, settings and share of a namespace.
func (s *Storage) Facts(namespace string) (namespacemigration.Facts, error) {
	h := s.host
	facts := namespacemigration.Facts{
		HostVersion: h.Version(), AsyncIndexing: h.state.ServerConfig.Config.AsyncIndexingEnabled,
		Holding: fleet.Holding{Namespace: namespace, Node: h.Node()}, NestedFiltering: new(config.NestedFilteringEnabled()),
	}
	if limit := h.state.ServerConfig.Config.UsageLimits.MaxObjectsCount; limit != nil && limit.Get() >= 0 {
		facts.ObjectLimit = new(int64(limit.Get()))
	}
	var b blockers
	if err := s.blockIfLost(&b, namespace); err != nil {
		return facts, err
	}
	for _, class := range h.classesOf(namespace) {
		facts.Objects += h.countObjects(class)
		if nested := nestedProperties(h.state.ClusterService.SchemaReader().ReadOnlyClass(class)); len(nested) > 0 {
			facts.NestedProperty = "property " + nested[0] + " of " + class
		}
		if index := h.index(class); index != nil && indexBackup.in(index).Load() != nil {
			b.addPassing("backup_running", "a backup of %s is under way on node %s", class, h.Node())
		}
	}
	unknown := false
	err := h.eachShard(namespace, func(local localShard) error {
		e := local.entry()
		if !e.mine {
			return nil
		}
		use, err := measure(local.path)
		facts.Holding.Shards++
		facts.Holding.Bytes += use.disk
		facts.Holding.Slack += use.overhead
		if e.active {
			facts.MemoryBytes += use.memory
		}
		if use.unknown != "" && !unknown {
			unknown = true
			b.add("unknown_file", "remove it if it is not the host's, or upgrade Drover", "shard %s holds %q, a kind of file that Drover does not know", local.id, use.unknown)
		}
		return err
	})
	if err != nil {
		return facts, err
	}
	facts.Room, err = h.Room()
	facts.Blockers, facts.Now = b.list, time.Now()
	return facts, err
}

// countObjects counts those in a collection's active shards here, and loads none.
// Like the host's own count for its limit, it passes over a shard that fails.
func (h *Host) countObjects(class string) (total int64) {
	index := h.index(class)
	if index == nil {
		return 0
	}
	ctx := context.Background()
	loaded := map[string]bool{}
	_ = index.ForEachLoadedShard(func(name string, _ db.ShardLike) error {
		loaded[name] = true
		return nil
	})
	_ = index.ForEachShard(func(name string, present db.ShardLike) error {
		local := localShard{host: h, id: shard.ID{Collection: class, Name: name}, index: index}
		if !local.entry().mine {
			return nil
		}
		// Only a loaded shard has objects that are not flushed, and so not counted yet.
		if !loaded[name] || local.use(ctx, func(open db.ShardLike) error {
			count, err := open.ObjectCount(ctx)
			total += int64(count)
			return err
		}) != nil {
			count, _ := present.ObjectCountAsync(ctx)
			total += count
		}
		return nil
	})
	return total
}

type shardUse struct {
	// overhead is the part of disk that is no data.
	disk, overhead, memory int64
	// unknown is a file that the mover does not know, if there is one.
	unknown string
}

// measure estimates memory as the HNSW graph plus the vectors that it caches.
// Other indexes read from disk.
func measure(folder string) (use shardUse, err error) {
	paths, err := shardfiles.List(folder)
	if err == nil {
		use.unknown, err = shardfiles.FirstUnknown(folder)
	}
	var graph, objects, compressed int64
	for _, path := range paths {
		info, err := os.Stat(filepath.Join(folder, path))
		if err != nil {
			continue // Compaction has replaced it.
		}
		use.disk += info.Size()
		use.overhead += overheadOf(filepath.Join(folder, path), info.Size())
		switch {
		case strings.Contains(path, ".hnsw."):
			graph += info.Size()
		case strings.HasPrefix(path, "lsm/objects/"):
			objects += info.Size()
		case strings.HasPrefix(path, "lsm/vectors_compressed"):
			compressed += info.Size()
		}
	}
	if graph == 0 {
		return use, err
	}
	if writes, countErr := indexcounter.Read(folder); compressed == 0 && countErr == nil {
		compressed = min(objects, int64(writes)*largeVectorBytes) //nolint:gosec // A count of writes.
	}
	use.memory = graph + compressed
	return use, err
}
