package shardfiles

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/shard"
)

const (
	// compressedBucket is a folder for a legacy vector, and a link for a named one.
	compressedBucket = "lsm/vectors_compressed"
	// migrationsFolder has a folder for each index that the host has rebuilt.
	migrationsFolder = "lsm/.migrations/"
)

// List returns the paths of a shard's files, sorted, without scratch files and
// without the host's link. A shard that has no folder has no files.
func List(live string) ([]string, error) {
	found, err := list(live)
	var paths []string
	for _, entry := range found.entries {
		if entry.kind != shard.Link {
			paths = append(paths, entry.path)
		}
	}
	return paths, err
}

// FirstUnknown returns the path of something that would stop Freeze, or "". Unlike
// shard.KindOf it also knows a link or a device that is named like a file of the host's.
func FirstUnknown(live string) (string, error) {
	found, err := list(live)
	for _, entry := range found.entries {
		if entry.kind == shard.Unknown {
			return entry.path, err
		}
	}
	return "", err
}

// entry is anything in a shard's folder but a folder.
type entry struct {
	path, target string
	kind         shard.Kind
}

// listing is what a shard's folder holds, without what is scratch.
type listing struct {
	entries []entry
	// folders are those that a manifest can name. Each ends in a slash.
	folders []string
}

func list(live string) (found listing, err error) {
	err = fs.WalkDir(os.DirFS(live), ".", func(name string, item fs.DirEntry, err error) error {
		if err != nil {
			return unlessGone(err)
		}
		if item.IsDir() {
			if shard.KindOf(name+"/") == shard.Folder {
				found.folders = append(found.folders, name+"/")
			}
			return nil
		}
		e := entry{path: name, kind: shard.KindOf(name)}
		switch {
		case e.kind == shard.Scratch:
			return nil
		case e.kind == shard.Link && item.Type() == fs.ModeSymlink:
			if e.target, err = os.Readlink(filepath.Join(live, name)); errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			e.kind = shard.File{Path: name, Target: e.target}.Kind()
		case e.kind == shard.Link || !item.Type().IsRegular():
			e.kind = shard.Unknown
		}
		found.entries = append(found.entries, e)
		return err
	})
	found.entries = withoutUnfinishedCompactions(found.entries)
	return found, err
}

// withoutUnfinishedCompactions leaves out the result of a compaction whose first
// input is still there. It may be half written, and the host would delete it.
func withoutUnfinishedCompactions(entries []entry) []entry {
	segments := map[string]bool{}
	for _, e := range entries {
		if folder, name := path.Split(e.path); path.Ext(name) == ".db" {
			id, _, _ := strings.Cut(name, ".")
			segments[folder+id] = true
		}
	}
	return slices.DeleteFunc(entries, func(e entry) bool {
		folder, name := path.Split(e.path)
		first, _, _ := strings.Cut(name, "_")
		return path.Ext(name) == ".tmp" && segments[folder+first]
	})
}

// foldersToKeep returns the folders that hold none of the files and mean
// something all the same. The host makes the others again when it loads the
// shard, and a peer that knows only files would refuse them.
//
// The host tells how far the rebuilding of an index got by which buckets exist.
// And it fills a named vector's missing bucket from compressedBucket, which may
// hold another vector's codes.
func (l listing) foldersToKeep(files []shard.File) []shard.File {
	filled, rebuilt, compressed := map[string]bool{}, false, slices.Contains(l.folders, compressedBucket+"/")
	for _, file := range files {
		for folder := path.Dir(file.Path); folder != "."; folder = path.Dir(folder) {
			filled[folder+"/"] = true
		}
		inside, ok := strings.CutPrefix(file.Path, migrationsFolder)
		rebuilt = rebuilt || ok && strings.Contains(inside, "/")
		compressed = compressed || file.Path == compressedBucket
	}
	var kept []shard.File
	for _, folder := range l.folders {
		if !filled[folder] && (rebuilt || compressed && strings.HasPrefix(folder, compressedBucket+"_")) {
			kept = append(kept, shard.File{Path: folder})
		}
	}
	return kept
}
