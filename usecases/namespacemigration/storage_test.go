package namespacemigration_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/shardmover"
)

// objects is a shard's content: the version of each object, 0 if it is absent.
type objects [6]uint32

// storedHeader is the part of an object's bytes that its sum leaves out.
const storedHeader = 9

func (o objects) stored(key int) []byte {
	if o[key] == 0 {
		return nil
	}
	return binary.BigEndian.AppendUint32(append(make([]byte, storedHeader, 16), byte(key)), o[key])
}

func (o objects) tally() (tally shard.Checksum) {
	for key := range o {
		tally = tally.Plus(shard.ChecksumOf(o.stored(key)))
	}
	return tally
}

// folder is a shard on a disk.
type folder struct {
	objects objects
	// index counts the changes of the settings under which its index was built.
	index uint32
	// delivered is false for a shard that the host has made, empty.
	delivered bool
	// log has each client's write, and what the shard held after it.
	log []logged
	// unsynced says that a replayed write has not been synced.
	unsynced bool
}

type logged struct {
	key   int
	after objects
}

// files is a shard's files: one for each object, and one for the index.
type files [len(objects{}) + 1]uint32

const fileBytes = 4

func (f *folder) files() (all files) {
	copy(all[:], f.objects[:])
	all[len(f.objects)] = f.index
	return all
}

// staged is the files that have arrived.
type staged struct {
	files   files
	arrived [len(files{})]bool
}

type staging struct {
	uid   string
	shard shard.ID
}

// holder returns the node that a catalog gives a shard to, or "".
func holder(c *catalog.Catalog, id shard.ID) string {
	for i := range c.Collections {
		if c.Collections[i].Name == id.Collection {
			return c.Collections[i].Shards[0].Node
		}
	}
	return ""
}

// storage is the Storage port, and the shard mover's Source and Depot.
type storage struct{ *process }

func (s storage) Verifiers(string) []catalog.Verifier       { return nil }
func (s storage) AdoptVerifiers(string, []catalog.Verifier) {}
func (s storage) Size(shard.ID) int64                       { return int64(len(files{}) * fileBytes) }

func (s storage) Version(name string) uint64 {
	collection, _ := s.view.Load().catalog.Collection(name)
	return collection.Version
}

func (s storage) Facts(namespace string) (facts namespacemigration.Facts, err error) {
	err = s.atomically(s.ctx, call{port: "Storage.Facts", kind: reads}, func() error {
		facts.Now, facts.Room.FreeDiskBytes = time.Now(), 1<<30
		facts.HostVersion = s.hostVersion
		facts.Holding = fleet.Holding{Namespace: namespace, Node: s.Node, Shards: len(s.folders)}
		return nil
	})
	return facts, err
}

func (s storage) Warm(ctx context.Context, _ string) error {
	return s.do(ctx, call{port: "Storage.Warm", kind: reads}, func() error { return nil })
}

func (s storage) Sync(ctx context.Context, _ string) error {
	return s.atomically(ctx, call{port: "Storage.Sync", kind: writes}, func() error {
		for _, f := range s.folders {
			f.unsynced = false
		}
		return nil
	})
}

func (s storage) DropStrays(ctx context.Context, _ string, allowed func() bool) error {
	return s.atomically(ctx, call{port: "Storage.DropStrays", kind: writes}, func() error {
		for id := range s.folders {
			if at := holder(&s.view.Load().catalog, id); at != "" && at != s.Node && allowed() {
				s.w.checkDrop(s.node, id)
				delete(s.folders, id)
			}
		}
		return nil
	})
}

func (s storage) Tidy(keep func(uid string) bool) error {
	// One entry wakes both callers. Told apart, they need no order between them.
	port := "Storage.TidyAll"
	if keep("another") {
		port = "Storage.TidyOne"
	}
	return s.atomically(s.ctx, call{port: port, kind: tidies}, func() error {
		maps.DeleteFunc(s.staged, func(at staging, _ *staged) bool { return !keep(at.uid) })
		return nil
	})
}

func (s storage) MarkUnfinished(namespaces []string) error {
	return s.atomically(s.ctx, call{port: "Storage.MarkUnfinished", kind: tidies, instant: true}, func() error {
		s.unfinished = namespaces
		return nil
	})
}

// watch follows a folder from one position of its log.
type watch struct {
	*process
	id     shard.ID
	folder *folder
	from   int
	closed bool
}

func (s storage) watch(id shard.ID) *watch {
	s.watches++
	return &watch{process: s.process, id: id, folder: s.folders[id], from: len(s.folders[id].log)}
}

func (w *watch) lost() error {
	if w.closed || w.folders[w.id] != w.folder {
		return shardmover.ErrLost
	}
	return nil
}

func (w *watch) Close() {
	if w == nil {
		return
	}
	w.w.locked(func() {
		if !w.closed {
			w.closed = true
			w.watches--
			w.w.stepped.Fire()
		}
	})
}

func (w *watch) Position() (position uint64, err error) {
	w.w.locked(func() { position, err = uint64(len(w.folder.log)-w.from), w.lost() })
	return position, err
}

type image struct {
	*watch
	frozen files
}

func (s storage) Capture(ctx context.Context, _ string, id shard.ID, _ bool) (shardmover.Image, error) {
	var taken image
	if err := s.atomically(ctx, call{port: "Source.Capture", kind: writes}, func() error {
		if holder(&s.view.Load().catalog, id) != s.Node || s.folders[id] == nil {
			return shardmover.ErrLost
		}
		taken = image{watch: s.watch(id), frozen: s.folders[id].files()}
		return nil
	}); err != nil {
		taken.Close()
		return nil, err
	}
	return taken, nil
}

func (i image) Tally() shard.Checksum                             { return objects(i.frozen[:len(objects{})]).tally() }
func (i image) DropFiles()                                        {}
func (i image) HoldWrites() func()                                { return func() {} }
func (i image) FirstIndexed([]shard.Gap) (shard.Gap, bool, error) { return shard.Gap{}, false, nil }

func (i image) Manifest() shard.Manifest {
	m := shard.Manifest{Shard: i.id, Active: true}
	for n := range i.frozen {
		m.Files = append(m.Files, shard.File{Path: "lsm/objects/segment-" + strconv.Itoa(n+1) + ".db", Size: fileBytes})
	}
	return m
}

func (i image) Matching(_ context.Context, prefixes []shard.Prefix) ([]int64, error) {
	offsets := make([]int64, len(prefixes))
	for n, prefix := range prefixes {
		if prefix.Sum == uint64(i.frozen[n]) {
			offsets[n] = prefix.Size
		}
	}
	return offsets, nil
}

func (i image) Stream(ctx context.Context, to io.Writer, offsets []int64) error {
	return i.do(ctx, call{port: "Image.Stream", kind: reads}, func() error {
		var missing []byte
		for n, file := range i.frozen {
			if offsets[n] == 0 {
				missing = binary.BigEndian.AppendUint32(missing, file)
			}
		}
		_, err := to.Write(missing)
		return err
	})
}

func (i image) Changes(ctx context.Context, after, upTo uint64, _ shardmover.Limit) (changes []shard.Change, _ uint64, err error) {
	err = i.atomically(ctx, call{port: "Image.Changes", kind: reads}, func() error {
		stretch := i.folder.log[i.from:][after:upTo]
		var seen [len(objects{})]bool
		for _, write := range stretch {
			if !seen[write.key] {
				object := stretch[len(stretch)-1].after.stored(write.key)
				changes, seen[write.key] = append(changes, shard.Change{ID: uuid.UUID{byte(write.key)}, Object: object, Sum: shard.SumObject(object)}), true
			}
		}
		return i.lost()
	})
	return changes, upTo, err
}

// file returns what is here of a file, staged or in an earlier copy.
func (s storage) file(at staging, n int) (content uint32, here bool) {
	if partial := s.staged[at]; partial != nil && partial.arrived[n] {
		return partial.files[n], true
	}
	if earlier := s.folders[at.shard]; earlier != nil && earlier.delivered {
		return earlier.files()[n], true
	}
	return 0, false
}

func (s storage) Prefixes(ctx context.Context, uid string, m shard.Manifest) ([]shard.Prefix, error) {
	prefixes := make([]shard.Prefix, len(m.Files))
	return prefixes, s.atomically(ctx, call{port: "Depot.Prefixes", kind: reads}, func() error {
		for n := range prefixes {
			if content, here := s.file(staging{uid, m.Shard}, n); here {
				prefixes[n] = shard.Prefix{Size: fileBytes, Sum: uint64(content)}
			}
		}
		return nil
	})
}

func (s storage) Stage(ctx context.Context, uid string, m shard.Manifest, offsets []int64, from io.Reader) error {
	return s.atomically(ctx, call{port: "Depot.Stage", kind: writes}, func() error {
		if s.w.full {
			return fault.Permanent.Errorf("the disk is full")
		}
		at := staging{uid, m.Shard}
		if s.staged[at] == nil {
			s.staged[at] = &staged{}
		}
		for n, offset := range offsets {
			content, here := s.file(at, n)
			if offset == 0 {
				if err := binary.Read(from, binary.BigEndian, &content); err != nil {
					return err
				}
			} else if !here {
				return errors.New("a file that was offered is gone")
			}
			s.staged[at].files[n], s.staged[at].arrived[n] = content, true
		}
		return nil
	})
}

func (s storage) Install(ctx context.Context, uid string, m shard.Manifest, spare bool) (shardmover.Copy, error) {
	var installed shardCopy
	if err := s.atomically(ctx, call{port: "Depot.Install", kind: writes}, func() error {
		if at := holder(&s.cluster.head().catalog, m.Shard); at == "" || (at == s.Node) == spare {
			return shardmover.ErrLost
		}
		arrived, ok := s.staged[staging{uid, m.Shard}]
		if !ok {
			return errors.New("nothing is staged")
		}
		delete(s.staged, staging{uid, m.Shard})
		s.w.checkReplacement(s.cluster, m.Shard)
		s.folders[m.Shard] = &folder{objects: objects(arrived.files[:len(objects{})]), index: arrived.files[len(objects{})], delivered: true}
		installed.watch = s.watch(m.Shard)
		return nil
	}); err != nil {
		installed.Close()
		return nil, err
	}
	return installed, nil
}

type shardCopy struct{ *watch }

func (c shardCopy) Survey(ctx context.Context) (survey shard.Scan, err error) {
	err = c.atomically(ctx, call{port: "Copy.Survey", kind: reads}, func() error {
		survey.Tally = c.folder.objects.tally()
		return c.lost()
	})
	return survey, err
}

func (c shardCopy) Mend(context.Context, []shard.Gap) error {
	return errors.New("no survey has reported a gap")
}

func (c shardCopy) Apply(ctx context.Context, changes []shard.Change) (difference shard.Checksum, err error) {
	err = c.atomically(ctx, call{port: "Copy.Apply", kind: writes, instant: true}, func() error {
		if err := c.lost(); err != nil {
			return err
		}
		before := c.folder.objects.tally()
		for _, change := range changes {
			c.folder.objects[change.ID[0]] = 0
			if len(change.Object) > 0 {
				c.folder.objects[change.ID[0]] = binary.BigEndian.Uint32(change.Object[storedHeader+1:])
			}
		}
		c.folder.unsynced, difference = true, c.folder.objects.tally().Minus(before)
		return nil
	})
	return difference, err
}

func (c shardCopy) Check() error {
	return c.atomically(c.ctx, call{port: "Copy.Check", kind: reads, instant: true}, func() error {
		if err := c.lost(); err != nil || len(c.folder.log) == c.from {
			return err
		}
		return shardmover.ErrMismatch
	})
}
