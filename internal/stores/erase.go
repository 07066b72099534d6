package stores

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

func checkedOwner(namespace, incarnation string) (owner, error) {
	return owner{namespace, incarnation}, errors.Join(fleet.CheckNamespace(namespace), fleet.CheckName("incarnation", incarnation))
}

// Holds implements receipt.Vault.
func (r *remote) Holds(ctx context.Context, namespace, incarnation string) (bool, error) {
	o, err := checkedOwner(namespace, incarnation)
	if err != nil {
		return false, err
	}
	objects, err := r.bucket.list(ctx, o.prefix())
	return len(objects) > 0, named(r.name, err)
}

// Erase implements receipt.Vault. It works under a sweep's marker, for which a Put waits.
func (r *remote) Erase(ctx context.Context, namespace, incarnation string) error {
	o, err := checkedOwner(namespace, incarnation)
	if err != nil {
		return err
	}
	// A later format may keep a namespace's objects elsewhere.
	if _, err := r.identify(ctx, false); err != nil {
		return named(r.name, err)
	}
	own := marker{kind: sweeping, owner: o, id: rand.Text()}
	err = r.leased(ctx, own, func(l *lease) error { return l.erase(ctx) })
	unmarking, cancel := context.WithTimeout(context.WithoutCancel(ctx), unmarkWithin)
	defer cancel()
	return named(r.name, errors.Join(err, r.bucket.remove(unmarking, own.key())))
}

// erase removes the entries first, so that the store never lists a snapshot that is not whole.
func (l *lease) erase(ctx context.Context) error {
	r, o := l.store, l.marker.owner
	live, left, err := l.others(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(live, func(m marker) bool { return m.kind == putting }) {
		return fault.Unavailable.Errorf("an upload of namespace %s has yet to stop, or was abandoned less than %s ago", o.namespace, leaseTime)
	}
	unnamed, err := r.unnamed(ctx)
	if err != nil {
		return err
	}
	for _, prefix := range []string{entriesPrefix, o.prefix(), damagedPrefix} {
		keys, err := r.keysBelow(ctx, prefix, o.owns)
		if err == nil && len(keys) > 0 {
			if err = l.removeAll(ctx, keys); err == nil {
				keys, err = r.keysBelow(ctx, prefix, o.owns)
			}
		}
		if err != nil {
			return err
		}
		if len(keys) > 0 {
			return fault.Unavailable.Errorf("%s was removed, and is still listed", keys[0])
		}
	}
	if err := l.removeMarkers(ctx, left); err != nil {
		return err
	}
	return r.checkNamed(ctx, unnamed)
}

// owns accepts an entry, anything below the owner's prefix, and a note that one of those is damaged.
func (o owner) owns(found object) bool {
	key := strings.TrimPrefix(found.key, damagedPrefix)
	parts := strings.Split(key, "/")
	return strings.HasPrefix(key, o.prefix()) || strings.HasPrefix(key, entriesPrefix) && len(parts) > 4 && parts[2] == o.namespace && parts[3] == o.incarnation
}

// unnamed lists the files that a folder is writing, or was when a node died. Nothing says whose they are.
func (r *remote) unnamed(ctx context.Context) ([]string, error) {
	return r.keysBelow(ctx, workPrefix, func(found object) bool { return found.size > 0 && strings.HasPrefix(found.key, temporaryPrefix) })
}

// checkNamed fails until each of these files has got its name, or is old enough to be removed.
func (r *remote) checkNamed(ctx context.Context, before []string) error {
	if len(before) == 0 {
		return nil
	}
	if err := r.removeTemporaries(ctx); err != nil {
		return err
	}
	now, err := r.unnamed(ctx)
	if i := slices.IndexFunc(now, func(key string) bool { return slices.Contains(before, key) }); i >= 0 {
		return fault.Unavailable.Errorf("%s is half written, may be of this namespace, and goes within %s", now[i], leaseTime)
	}
	return err
}

func (r *remote) keysBelow(ctx context.Context, prefix string, wanted func(object) bool) (keys []string, _ error) {
	objects, err := r.bucket.list(ctx, prefix)
	for _, found := range objects {
		if wanted(found) {
			keys = append(keys, found.key)
		}
	}
	return keys, err
}
