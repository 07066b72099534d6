package stores

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// parallelUploads bounds the chunks that one Put has in memory.
	parallelUploads = 4
	// meterBytes is how much is asked of the rate limits at once.
	meterBytes = 64 << 10
	// A Put looks for the end of a sweep after firstLook, and then less and less often.
	firstLook, lastLook = 20 * time.Millisecond, 5 * time.Second
)

// Put leaves its marker when it fails. That keeps its chunks for the next try, and
// leads a sweep to them if there is none.
func (r *remote) Put(ctx context.Context, m snapshot.Manifest, from snapshot.Files, meter snapshot.Meter) (snapshot.Info, error) {
	info, err := r.put(ctx, m, from, meter)
	info.Store = r.name
	return info, named(r.name, err)
}

func (r *remote) put(ctx context.Context, m snapshot.Manifest, from snapshot.Files, meter snapshot.Meter) (info snapshot.Info, _ error) {
	if err := m.Check(); err != nil {
		return info, err
	}
	if _, err := r.identify(ctx, true); err != nil {
		return info, err
	}
	// A listed snapshot's manifest is never written again.
	if e, unusable, err := r.readEntry(ctx, m.Info); unusable != nil {
		return info, fmt.Errorf("it has snapshot %s already: %w", m.Info.Name, unusable)
	} else if fault.KindOf(err) != fault.NotFound {
		return e.Info, err
	}
	u := upload{store: r, key: r.keys.writing(), owner: ownerOf(m.Info), from: from, meter: meter}
	m.Info.Encrypted, m.Info.BytesAdded = u.key.id != "", 0
	u.document = newDocument[block](m, chunkBytes)
	own := marker{kind: putting, owner: u.owner, id: m.Info.UID}
	err := r.leased(ctx, own, func(l *lease) (err error) {
		u.lease = l
		info, err = u.run(ctx)
		return err
	})
	if err == nil {
		_ = r.bucket.remove(ctx, own.key()) // The snapshot is whole, and a sweep finds the marker.
	}
	return info, err
}

// upload is one try of a Put.
type upload struct {
	document[block]
	store *remote
	key   key
	owner owner
	lease *lease
	from  snapshot.Files
	meter snapshot.Meter

	// found has the chunks that were there at the start.
	found holdings

	mu sync.Mutex
	// sent has, for each digest that was met, the one call that gets its chunk into the store.
	sent  map[string]func() (chunk, error)
	added int64
}

// holdings are an owner's chunks.
type holdings struct {
	// whole have their size, and no note that says they are damaged.
	whole map[chunk]bool
	// byDigest has those that may be used again. A reader stops at the first damage,
	// so none may that was written before damage was last found.
	byDigest map[string]chunk
	notes    notes
	// recent were written after every other snapshot: by an earlier try of this one.
	recent map[chunk]bool
}

func (u *upload) run(ctx context.Context) (info snapshot.Info, err error) {
	if err := u.awaitSweeps(ctx); err != nil {
		return info, err
	}
	if u.found, err = u.survey(ctx); err != nil {
		return info, err
	}
	if err := u.sendChunks(ctx); err != nil {
		return info, err
	}
	if err := u.withdrawNotes(ctx); err != nil {
		return info, err
	}
	encoded, err := u.encode()
	if err != nil {
		return info, err
	}
	sealed, err := u.key.seal(encoded, new(scratch))
	if err != nil {
		return info, err
	}
	if err := u.send(ctx, manifestKey(u.Manifest.Info), sealed); err != nil {
		return info, err
	}
	if err := u.confirm(ctx); err != nil {
		return info, err
	}
	e := entry{Info: u.Manifest.Info, Manifest: u.key.digest(encoded), Key: u.key.id}
	e.Info.BytesAdded = u.added + int64(len(sealed))
	listing, err := json.Marshal(e)
	if err != nil {
		return info, err
	}
	return e.Info, u.store.bucket.put(ctx, entryKey(e.Info), listing, replace)
}

func (u *upload) awaitSweeps(ctx context.Context) error {
	for rest := firstLook; ; rest = min(2*rest, lastLook) {
		live, _, err := u.lease.others(ctx)
		if err != nil || !slices.ContainsFunc(live, func(m marker) bool { return m.kind == sweeping }) {
			return err
		}
		if err := event.Wait(ctx, nil, rest); err != nil {
			return fmt.Errorf("wait for a sweep of namespace %s: %w", u.owner.namespace, err)
		}
	}
}

func (u *upload) survey(ctx context.Context) (h holdings, err error) {
	h = holdings{whole: map[chunk]bool{}, byDigest: map[string]chunk{}, recent: map[chunk]bool{}}
	if h.notes, err = u.store.notesBelow(ctx, u.owner.prefix()); err != nil {
		return h, err
	}
	objects, err := u.store.bucket.list(ctx, u.owner.prefix())
	var latest time.Time
	for _, o := range objects {
		if other, ok := u.owner.parseManifestKey(o.key); ok && other.UID != u.Manifest.Info.UID && o.written.After(latest) {
			latest = o.written
		}
	}
	damageFound := h.notes.latest()
	for _, o := range objects {
		if c, ok := u.owner.parseChunkKey(o.key); ok && !h.notes.has(o.key) && o.size == c.size {
			if h.whole[c] = true; len(h.notes) == 0 || o.written.After(damageFound) {
				h.byDigest[c.digest], h.recent[c] = c, o.written.After(latest)
			}
		}
	}
	return h, err
}

// withdrawNotes comes after all chunks, so that a try which stops early leaves the others in doubt.
func (u *upload) withdrawNotes(ctx context.Context) error {
	for b := range u.allBlocks {
		if key := u.owner.chunks() + b.Chunk; u.found.notes.has(key) {
			if err := u.store.bucket.remove(ctx, damagedPrefix+key); err != nil {
				return err
			}
			delete(u.found.notes, key)
		}
	}
	return nil
}

// confirm makes sure that no sweep has taken a chunk, or can do so before the entry is written.
func (u *upload) confirm(ctx context.Context) error {
	if err := u.awaitSweeps(ctx); err != nil {
		return err
	}
	now, err := u.survey(ctx)
	if err != nil {
		return err
	}
	for b := range u.allBlocks {
		if c, _ := parseChunk(b.Chunk); !now.whole[c] {
			return fault.Unavailable.Errorf("chunk %s was lost during the upload", c)
		}
	}
	return u.lease.check()
}

// piece is a part of a file that goes into a chunk.
type piece struct {
	file  snapshot.FileRef
	block int
	size  int64
}

// chunks yields the pieces of each chunk.
func (u *upload) chunks(yield func([]piece) bool) {
	for s, image := range u.Manifest.Shards {
		var packs [][]piece
		var room int64
		for f, file := range image.Files {
			ref := snapshot.FileRef{Shard: s, File: f}
			if 0 < file.Size && file.Size <= smallBytes {
				if file.Size > room {
					packs, room = append(packs, nil), packBytes
				}
				packs[len(packs)-1], room = append(packs[len(packs)-1], piece{file: ref, size: file.Size}), room-file.Size
				continue
			}
			for b := range u.Blocks[s][f] {
				if !yield([]piece{{file: ref, block: b, size: min(chunkBytes, file.Size-int64(b)*chunkBytes)}}) {
					return
				}
			}
		}
		for _, pack := range packs {
			if !yield(pack) {
				return
			}
		}
	}
}

func (u *upload) sendChunks(ctx context.Context) error {
	u.sent = map[string]func() (chunk, error){}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallelUploads)
	for pieces := range u.chunks {
		if running.Err() != nil {
			break
		}
		group.Go(func() error {
			s := scratches.Get().(*scratch)
			err := fault.Contain(func() error { return u.keepChunk(running, pieces, s) })
			if err == nil {
				scratches.Put(s)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

func (u *upload) keepChunk(ctx context.Context, pieces []piece, s *scratch) error {
	s.plain = s.plain[:0]
	for _, p := range pieces {
		start := len(s.plain)
		s.plain = slices.Grow(s.plain, int(p.size))[:start+int(p.size)]
		u.Blocks[p.file.Shard][p.file.File][p.block].Offset = int64(start)
		if err := u.read(ctx, p, s.plain[start:]); err != nil {
			image := u.Manifest.Shards[p.file.Shard]
			return fmt.Errorf("read %s of shard %s: %w", image.Files[p.file.File].Path, image.Shard, err)
		}
	}
	digest := u.key.digest(s.plain)
	u.mu.Lock()
	send := u.sent[digest]
	if send == nil {
		send = sync.OnceValues(func() (chunk, error) { return u.sendChunk(ctx, digest, s) })
		u.sent[digest] = send
	}
	u.mu.Unlock()
	c, err := send()
	if err != nil {
		return err
	}
	for _, p := range pieces {
		u.Blocks[p.file.Shard][p.file.File][p.block].Chunk = c.String()
		u.meter.Stored(p.size)
	}
	return nil
}

func (u *upload) read(ctx context.Context, p piece, into []byte) error {
	content, err := u.from.Open(ctx, p.file, int64(p.block)*chunkBytes)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.ReadFull(content, into)
	return err
}

// sendChunk sends s.plain, unless the store has it.
func (u *upload) sendChunk(ctx context.Context, digest string, s *scratch) (chunk, error) {
	c, there := u.found.byDigest[digest]
	if !there {
		sealed, err := u.key.seal(s.plain, s)
		if err != nil {
			return c, err
		}
		c = chunk{digest: digest, size: int64(len(sealed))}
		if err := u.send(ctx, u.owner.chunks()+c.String(), sealed); err != nil {
			return c, err
		}
	}
	if !there || u.found.recent[c] {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.added += c.size
	}
	return c, nil
}

func (u *upload) send(ctx context.Context, key string, content []byte) error {
	for part := range slices.Chunk(content, meterBytes) {
		if err := u.meter.Sending(ctx, len(part)); err != nil {
			return err
		}
	}
	if err := u.lease.check(); err != nil {
		return err
	}
	return u.store.bucket.put(ctx, key, content, replace)
}
