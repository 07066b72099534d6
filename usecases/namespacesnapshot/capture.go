package namespacesnapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/shardmover"
)

// smallShardBytes is the size up to which a round waits for a shard's checksum.
// Those of larger ones are made meanwhile, and there cannot be many.
const smallShardBytes = 16 << 20

// capture is this node's images for one snapshot.
type capture struct {
	mu sync.RWMutex
	// run is the latest try. A call of an earlier one is refused.
	run    uint64
	shards []*capturedShard
	closed bool
}

type capturedShard struct {
	id     shard.ID
	active bool
	// version is the collection's in the order, and imageVersion the one that image was taken under.
	version, imageVersion uint64
	image                 shardmover.Image
}

func (s *capturedShard) close() {
	if s.image != nil {
		s.image.Close()
		s.image = nil
	}
}

// capturing returns the record of a snapshot that may have images and pauses here.
func (n *node) capturing(ctx context.Context, from fleet.Place, uid string) (snapshot.Snapshot, error) {
	s, known := n.Snapshots.Get(uid)
	if !known {
		if err := n.Raft.Barrier(ctx); err != nil {
			return s, err
		}
		s, _ = n.Snapshots.Get(uid)
	}
	if s.Phase != snapshot.Capturing || from.Cluster != n.Self.Cluster {
		return s, fault.Conflict.Errorf("the journal of node %s has no snapshot %.64q that is being captured", n.Self, uid)
	}
	return s, nil
}

// captureOf asks the journal under the lock, so that none is made after tidy has looked.
func (n *node) captureOf(uid string) (*capture, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if s, _ := n.Snapshots.Get(uid); s.Phase != snapshot.Capturing {
		return nil, errOvertaken
	}
	if n.captures[uid] == nil {
		n.captures[uid] = &capture{}
	}
	return n.captures[uid], nil
}

// capture runs one round. It is level if every image was taken in an earlier
// round, and its shard has not changed since.
func (n *node) capture(ctx context.Context, from fleet.Place, order shardmover.Order) (report shardmover.Report, err error) {
	s, err := n.capturing(ctx, from, order.UID)
	if err == nil {
		err = n.Storage.AwaitApplied(ctx, order.Index)
	}
	if err != nil {
		return report, err
	}
	old := n.oldCopyOf(s.Info)
	if err := n.checkOldCopy(ctx, old); err != nil {
		return report, err
	}
	c, err := n.captureOf(order.UID)
	if err != nil {
		return report, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || order.Run < c.run {
		return report, errOvertaken
	}
	c.run = order.Run
	if err := c.assign(s.Namespace, order); err != nil {
		return report, err
	}
	stale := slices.DeleteFunc(slices.Clone(c.shards), n.current)
	err = eachShard(ctx, len(stale), func(ctx context.Context, i int) error {
		if err := n.recapture(ctx, order, stale[i], old); errors.Is(err, shardmover.ErrLost) {
			stale[i].close() // The catalog has changed under the order; the next round knows how.
		} else if err != nil {
			return fmt.Errorf("capture shard %s: %w", stale[i].id, err)
		}
		return nil
	})
	report.Level, report.Complete = len(stale) == 0, !slices.ContainsFunc(stale, func(s *capturedShard) bool { return s.image == nil })
	return report, err
}

// assign makes the shards those of an order.
func (c *capture) assign(namespace string, order shardmover.Order) error {
	earlier := make(map[shard.ID]*capturedShard, len(c.shards))
	for _, s := range c.shards {
		earlier[s.id] = s
	}
	var next []*capturedShard
	for _, collection := range order.Collections {
		for i, name := range slices.Concat(collection.Active, collection.Inactive) {
			id, active := shard.ID{Collection: collection.Name, Name: name}, i < len(collection.Active)
			s := earlier[id]
			if s != nil && s.active == active {
				delete(earlier, id)
			} else if s = (&capturedShard{id: id, active: active}); id.Check(namespace) != nil {
				return id.Check(namespace)
			}
			s.version, next = collection.Version, append(next, s)
		}
	}
	for _, s := range earlier {
		s.close()
	}
	c.shards = next
	return nil
}

// current reports whether a shard is as its image shows it, under the order's schema.
func (n *node) current(s *capturedShard) bool {
	if s.image == nil || s.imageVersion != s.version {
		return false
	}
	writes, err := s.image.Position()
	return err == nil && writes == 0
}

func (n *node) recapture(ctx context.Context, order shardmover.Order, s *capturedShard, old oldCopy) (err error) {
	s.close()
	capture := n.Storage.Capture
	if old.nodeOf(s.id) == n.Self.Node {
		capture = n.Storage.CaptureStray
	}
	s.imageVersion = n.Storage.Version(s.id.Collection)
	if s.image, err = capture(ctx, order.UID, s.id, s.active); err != nil {
		return err
	}
	if order.Unfenced && s.image.Manifest().Bytes() <= smallShardBytes {
		return awaitChecksum(ctx, s.image)
	}
	return nil
}

// awaitChecksum streams none of the files' bytes, after which Tally is known.
func awaitChecksum(ctx context.Context, image shardmover.Image) error {
	files := image.Manifest().Files
	ends := make([]int64, len(files))
	for i, file := range files {
		ends[i] = file.Size
	}
	return image.Stream(ctx, io.Discard, ends)
}

// withRun gives work the shards as a run has left them.
func (n *node) withRun(uid string, run uint64, work func([]*capturedShard) error) error {
	c, err := n.captureOf(uid)
	if err != nil {
		return err
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.closed || c.run != run || slices.ContainsFunc(c.shards, func(s *capturedShard) bool { return s.image == nil }) {
		return fault.Unavailable.Errorf("node %s no longer has the images", n.Self)
	}
	return work(c.shards)
}

// seal describes the images, with what a copy of each is verified by. Requests are served meanwhile.
func (n *node) seal(ctx context.Context, from fleet.Place, sealing snapshot.Sealing) (images []snapshot.Image, err error) {
	if _, err := n.capturing(ctx, from, sealing.UID); err != nil {
		return nil, err
	}
	err = n.withRun(sealing.UID, sealing.Run, func(shards []*capturedShard) error {
		images = make([]snapshot.Image, len(shards))
		return eachShard(ctx, len(shards), func(ctx context.Context, i int) (err error) {
			if images[i], err = n.describe(ctx, shards[i]); err != nil {
				return fmt.Errorf("read shard %s: %w", shards[i].id, err)
			}
			return nil
		})
	})
	return images, err
}

func (n *node) describe(ctx context.Context, s *capturedShard) (snapshot.Image, error) {
	if err := awaitChecksum(ctx, s.image); err != nil {
		return snapshot.Image{}, err
	}
	image := snapshot.Image{Manifest: s.image.Manifest(), Checksum: s.image.Tally()}
	searchable, ok := s.image.(shardmover.SearchableImage)
	if !ok || !s.active {
		return image, nil
	}
	image.ReadOnly = searchable.ReadOnly()
	answers, err := searchable.Ask(ctx)
	// A shard that has been closed since cannot answer, and one with a new index would answer for that too.
	if errors.Is(err, shardmover.ErrLost) || n.Storage.Version(s.id.Collection) != s.version {
		return image, nil
	}
	image.Answers = answers
	return image, err
}

// pause holds or releases the requests of a snapshot's namespace on this node.
func (n *node) pause(ctx context.Context, from fleet.Place, p snapshot.Pause) (none, error) {
	n.replacePause(p.UID, nil)
	s, err := n.capturing(ctx, from, p.UID)
	if err != nil || p.For <= 0 {
		return none{}, err
	}
	resume := n.Registry.Pause(s.Namespace)
	expiry := time.AfterFunc(min(p.For, n.Limits.PauseBudget), resume)
	n.replacePause(p.UID, func() {
		expiry.Stop()
		resume()
	})
	return none{}, n.Gate.Drain(ctx, s.Namespace)
}

func (n *node) replacePause(uid string, end func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if earlier := n.pauses[uid]; earlier != nil {
		earlier()
	}
	if n.pauses[uid] = end; end == nil {
		delete(n.pauses, uid)
	}
}

// releaseCaptures ends the images and pauses of snapshots that are past Capturing.
func (n *node) releaseCaptures() {
	over := func(uid string) bool {
		s, _ := n.Snapshots.Get(uid)
		return s.Phase != snapshot.Capturing
	}
	var ended []*capture
	n.mu.Lock()
	for uid, end := range n.pauses {
		if over(uid) {
			end()
			delete(n.pauses, uid)
		}
	}
	for uid, c := range n.captures {
		if over(uid) {
			ended = append(ended, c)
			delete(n.captures, uid)
		}
	}
	n.mu.Unlock()
	for _, c := range ended {
		c.mu.Lock()
		c.closed = true
		for _, s := range c.shards {
			s.close()
		}
		c.mu.Unlock()
	}
}
