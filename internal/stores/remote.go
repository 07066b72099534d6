package stores

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

// remote is a store in a bucket.
type remote struct {
	name   string
	bucket bucket
	keys   keyring
	now    func() time.Time

	mu sync.Mutex
	// listed has the entries that need not be read again, by key.
	listed map[string]listedEntry
}

func newRemote(name string, b bucket, keys keyring) *remote {
	return &remote{name: name, bucket: b, keys: keys, now: time.Now, listed: map[string]listedEntry{}}
}

// identity tells one store from another.
type identity struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
}

func (r *remote) Identify(ctx context.Context, create bool) (string, error) {
	id, err := r.identify(ctx, create)
	return id, named(r.name, err)
}

func (r *remote) identify(ctx context.Context, create bool) (string, error) {
	var content bytes.Buffer
	err := r.bucket.get(ctx, identityKey, maxEntryBytes, &content)
	if fault.KindOf(err) == fault.NotFound {
		if !create {
			return "", nil
		}
		fresh, _ := json.Marshal(identity{Format: snapshot.Format, ID: rand.Text()}) // It has only a number and a string.
		if err = r.bucket.put(ctx, identityKey, fresh, keep); err == nil {
			err = r.bucket.get(ctx, identityKey, maxEntryBytes, &content)
		}
	}
	if err != nil {
		return "", err
	}
	var found identity
	err = json.Unmarshal(content.Bytes(), &found)
	if found.Format > snapshot.Format {
		return "", snapshot.CheckFormat(found.Format)
	}
	if errors.Join(err, snapshot.CheckFormat(found.Format), fleet.CheckName("id", found.ID)) != nil {
		return "", fault.Permanent.Errorf("its %s is damaged: remove that file, and the next snapshot writes another", identityKey)
	}
	return found.ID, nil
}

// readEntry returns the entry that has these names.
func (r *remote) readEntry(ctx context.Context, names snapshot.Info) (e entry, unusable, _ error) {
	var content bytes.Buffer
	if err := r.bucket.get(ctx, entryKey(names), maxEntryBytes, &content); err != nil {
		return e, nil, err
	}
	e, err := decodeEntry(content.Bytes(), names.UID)
	if err == nil && entryKey(e.Info) != entryKey(names) {
		err = fault.Permanent.Errorf("its entry %w: it describes snapshot %s of namespace %s", errDamaged, e.Info.Name, e.Info.Namespace)
	}
	if err == nil && e.Info.Encrypted != (e.Key != "") {
		err = fault.Permanent.Errorf("its entry %w: it does not say how it is encrypted", errDamaged)
	}
	if err != nil {
		return entry{Info: names}, err, nil
	}
	_, unusable = r.keys.reading(e.Key)
	return e, unusable, nil
}

func (r *remote) Open(ctx context.Context, info snapshot.Info) (snapshot.Manifest, snapshot.Files, error) {
	files, err := r.open(ctx, info)
	if err = r.noting(ctx, info, manifestKey(info), err); err == nil {
		err = files.recheck(ctx)
	}
	if err != nil {
		return snapshot.Manifest{}, nil, named(r.name, err)
	}
	files.Manifest.Info.Store = r.name
	return files.Manifest, files, nil
}

// open is fault.NotFound only if there is no entry.
func (r *remote) open(ctx context.Context, names snapshot.Info) (*remoteFiles, error) {
	if err := names.CheckNames(); err != nil {
		return nil, err
	}
	e, unusable, err := r.readEntry(ctx, names)
	switch {
	case fault.KindOf(err) == fault.NotFound:
		return nil, fault.NotFound.Errorf("there is no snapshot %s", names.Name)
	case err != nil:
		return nil, err
	case unusable != nil:
		return nil, fmt.Errorf("snapshot %s: %w", names.Name, unusable)
	}
	files := &remoteFiles{store: r}
	if files.key, err = r.keys.reading(e.Key); err != nil {
		return nil, err
	}
	var s scratch
	if err := r.bucket.get(ctx, manifestKey(names), sealedLimit(maxManifestBytes), &s.stored); fault.KindOf(err) == fault.NotFound {
		return nil, damaged(names.Name, "its manifest is missing")
	} else if err != nil {
		return nil, err
	}
	encoded, err := files.key.unseal(&s, e.Manifest, maxManifestBytes)
	if err != nil {
		return nil, damaged(names.Name, "its manifest %w", err)
	}
	files.document, err = decodeChunked(encoded, e.Info)
	return files, err
}

// Remove first leaves word for a sweep, so that a crash leaves nothing behind.
func (r *remote) Remove(ctx context.Context, info snapshot.Info) error {
	if err := info.CheckNames(); err != nil {
		return named(r.name, err)
	}
	// A sweep may take the first marker before the entry has gone, so a second follows.
	mark := func() error {
		return r.bucket.put(ctx, marker{kind: removed, owner: ownerOf(info), id: rand.Text()}.key(), nil, replace)
	}
	err := mark()
	if err == nil {
		err = r.bucket.remove(ctx, entryKey(info))
	}
	if err == nil {
		err = mark()
	}
	if err == nil {
		err = r.bucket.remove(ctx, marker{kind: putting, owner: ownerOf(info), id: info.UID}.key())
	}
	return named(r.name, err)
}
