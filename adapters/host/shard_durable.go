package host

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/vector/hfresh"
	"github.com/weaviate/weaviate/adapters/repos/db/vector/hnsw"

	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/shardmover"
)

// durability watches that what a copy answers from memory is also in its files,
// so that it answers the same after a restart.
type durability struct {
	mu sync.Mutex
	// files lists, by folder, the files that held data at the last look.
	files map[string][]shard.File
	// linked has the node of each graph that has been given a link to itself.
	linked map[*hnsw.HNSW]uint64
	damage error
}

func newDurability(root string, files []shard.File) *durability {
	d := &durability{files: map[string][]shard.File{}, linked: map[*hnsw.HNSW]uint64{}}
	for _, file := range files {
		if file.Size > 0 {
			file.Path = filepath.Join(root, file.Path)
			d.files[filepath.Dir(file.Path)] = append(d.files[filepath.Dir(file.Path)], file)
		}
	}
	return d
}

func (d *durability) damaged() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.damage
}

// checkFiles looks at a loaded copy's files. From then on Check reports any damage.
func (c *shardCopy) checkFiles(open db.ShardLike) {
	c.linkLoneNodes(indexesOf(open, c.id.Collection))
	var folders []string
	for _, bucket := range open.Store().GetBucketsByName() {
		folders = append(folders, filepath.Clean(bucket.GetDir()))
	}
	entries, _ := os.ReadDir(c.path) // Without it, the buckets' folders are gone too.
	for _, entry := range entries {
		if isCommitLog(entry.Name()) {
			folders = append(folders, filepath.Join(c.path, entry.Name()))
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for folder := range c.files {
		if isCommitLog(folder) && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	for _, folder := range folders {
		// A listing can miss a file that is being renamed, but hardly twice.
		if c.stillHasData(folder) {
			continue
		}
		if !c.stillHasData(folder) {
			c.damage = c.vanished(folder)
		}
	}
}

// checkInactiveFiles checks that an inactive copy still has its files, whole.
func (c *shardCopy) checkInactiveFiles() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for folder, files := range c.files {
		for _, file := range files {
			if info, err := os.Stat(file.Path); err != nil || info.Size() != file.Size {
				c.damage = c.vanished(folder)
			}
		}
	}
}

func (c *shardCopy) vanished(folder string) error {
	return fmt.Errorf("%w: files in its folder %q are gone or cut short", shardmover.ErrMismatch, strings.TrimPrefix(folder, c.path+"/"))
}

func isCommitLog(folder string) bool { return strings.HasSuffix(folder, ".hnsw.commitlog.d") }

// stillHasData reports whether a folder has a file of the last look, or one that
// the host can have compacted them into.
func (d *durability) stillHasData(folder string) bool {
	entries, _ := os.ReadDir(folder) // A folder that cannot be read has no data.
	before := d.files[folder]
	filled := len(before) == 0
	var now []shard.File
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || info.Size() == 0 {
			continue
		}
		file := shard.File{Path: filepath.Join(folder, entry.Name()), Size: info.Size()}
		switch filepath.Ext(file.Path) {
		case ".db", ".sorted", ".condensed", ".snapshot":
			now, filled = append(now, file), true
		case ".wal", "":
			now, filled = append(now, file), filled || slices.ContainsFunc(before, func(f shard.File) bool { return f.Path == file.Path })
		}
	}
	if filled {
		d.files[folder] = now
	}
	return filled
}

// linkLoneNodes keeps a graph's only node in its files. When the host compacts a
// commit log it drops a node that has no links, and with the only centroid of a
// small HFresh index go all its vectors. A link to itself changes no search.
func (d *durability) linkLoneNodes(x indexes) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for name, index := range x.vectors {
		graph, _ := index.(*hnsw.HNSW)
		if fresh, ok := index.(*hfresh.HFresh); ok {
			graph = *centroidGraph.in(fresh.Centroids)
		}
		if graph == nil {
			continue
		}
		nodes := 0
		graph.Iterate(func(uint64) bool { nodes++; return nodes < 2 })
		graph.RLock()
		node := *graphEntry.in(graph)
		graph.RUnlock()
		if last, ok := d.linked[graph]; nodes != 1 || ok && last == node {
			continue
		}
		err := (*graphLog.in(graph)).AddLinkAtLevel(node, 0, node)
		if err == nil {
			err = graph.Flush()
		}
		if d.linked[graph] = node; err != nil {
			d.damage = fmt.Errorf("%w: write the log of index %q: %w", shardmover.ErrMismatch, name, err)
		}
	}
}
