package host

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/pbnjay/memory"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/memwatch"
	"github.com/weaviate/weaviate/usecases/schema/namespacing"
	"github.com/weaviate/weaviate/usecases/sharding"
	"golang.org/x/sys/unix"

	"github.com/droverdb/drover/entities/fleet"
)

// Room returns what this node has left. Free disk ends where the host would
// turn its shards read-only, and free memory at the process's limit.
func (h *Host) Room() (fleet.Room, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(h.DataPath(), &disk); err != nil {
		return fleet.Room{}, fmt.Errorf("measure the data disk: %w", err)
	}
	block := float64(disk.Bsize)
	total, free := float64(disk.Blocks)*block, float64(disk.Bavail)*block
	if percent := h.state.ServerConfig.Config.ResourceUsage.DiskUse.ReadOnlyPercentage; percent > 0 {
		free -= total * (1 - float64(percent)/100)
	}
	limit := min(debug.SetMemoryLimit(-1), int64(min(memory.TotalMemory(), math.MaxInt64)))
	return fleet.Room{
		FreeDiskBytes:   int64(max(free, 0)),
		TotalDiskBytes:  int64(total),
		FreeMemoryBytes: max(limit-memwatch.LiveHeapReader(), 0),
	}, nil
}

// Holdings returns what this node stores of each namespace that has a shard
// here, sorted by namespace.
func (h *Host) Holdings() ([]fleet.Holding, error) {
	classes := map[string][]string{}
	for _, class := range h.classNames() {
		namespace := namespacing.NamespaceFromQualified(class)
		classes[namespace] = append(classes[namespace], class)
	}
	var holdings []fleet.Holding
	for _, namespace := range slices.Sorted(maps.Keys(classes)) {
		holding, err := h.holding(namespace, classes[namespace])
		if err != nil {
			return nil, err
		}
		if holding.Shards > 0 {
			holdings = append(holdings, holding)
		}
	}
	return holdings, nil
}

// Holding returns what this node stores of one namespace.
func (h *Host) Holding(namespace string) (fleet.Holding, error) {
	return h.holding(namespace, h.classesOf(namespace))
}

func (h *Host) holding(namespace string, classes []string) (fleet.Holding, error) {
	holding := fleet.Holding{Namespace: namespace, Node: h.Node()}
	for _, class := range classes {
		for _, shard := range h.localShards(class) {
			size, overhead, err := folderSize(h.shardPath(class, shard))
			if err != nil {
				return holding, fmt.Errorf("measure shard %s of %s: %w", shard, class, err)
			}
			holding.Shards++
			holding.Bytes += size
			holding.Slack += overhead
		}
	}
	return holding, nil
}

// classNames returns every collection's qualified name, sorted.
func (h *Host) classNames() []string {
	var names []string
	_ = h.state.ClusterService.SchemaReader().ReadSchema(func(class models.Class, _ uint64) { names = append(names, class.Class) }) // It reads memory.
	slices.Sort(names)
	return names
}

func (h *Host) classesOf(namespace string) []string { return h.catalogs.namesOf(classKind, namespace) }

// localShards is empty for a collection that has just been dropped.
func (h *Host) localShards(class string) []string {
	var shards []string
	_ = h.state.ClusterService.SchemaReader().Read(class, false, func(_ *models.Class, state *sharding.State) error {
		for name, shard := range state.Physical {
			if slices.Contains(shard.BelongsToNodes, h.Node()) {
				shards = append(shards, name)
			}
		}
		return nil
	})
	return shards
}

func (h *Host) shardPath(class, shard string) string {
	return filepath.Join(h.DataPath(), strings.ToLower(class), shard)
}

// folderSize passes over what vanishes during the walk, as compaction's files do.
// overhead is the part of size that is no data.
func folderSize(root string) (size, overhead int64, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				size += info.Size()
				overhead += overheadOf(path, info.Size())
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return size, overhead, err
}
