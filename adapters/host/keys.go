package host

import (
	"sync"

	"github.com/weaviate/weaviate/usecases/auth/authentication/apikey"
)

// keyTable is the host's table of DB users. The maps are read under lock, and
// through pointers because a Raft snapshot replaces them.
type keyTable struct {
	lock         *sync.RWMutex
	users        *map[string]*apikey.User
	byIdentifier *map[string]string
	hashes       *map[string]string
	revoked      *map[string]struct{}
	// verified is the host's cache: by user, the SHA-256 of the key and its
	// argon2id hash, once the two have been seen to match.
	verified *sync.Map

	// verifiedFor is, by user, the argon2id hash that the cache entry belongs to.
	verifiedFor sync.Map
}

func newKeyTable(users *apikey.DBUser) *keyTable {
	return &keyTable{
		lock: *usersLock.in(users), users: usersByID.in(users), byIdentifier: usersByIdentifier.in(users),
		hashes: usersHashes.in(users), revoked: usersRevoked.in(users), verified: *usersVerified.in(users),
	}
}

// NamespaceOfKey returns the namespace of the DB user whose key has this public
// identifier, "" for a global user. It proves nothing about the key's secret.
//
// The host keeps a user's cache entry when a Raft snapshot replaces the user,
// and then refuses the new key until it restarts. So this also drops an entry
// that was made for another key, and must be called before the host sees one.
func (h *Host) NamespaceOfKey(identifier string) (namespace string, known bool) {
	t := h.keys
	t.lock.RLock()
	defer t.lock.RUnlock()
	id := (*t.byIdentifier)[identifier]
	user := (*t.users)[id]
	if user == nil {
		return "", false
	}
	if hash := (*t.hashes)[id]; !t.cacheIsFor(id, hash) {
		t.verified.Delete(id)
		t.verifiedFor.Store(id, hash)
	}
	return user.Namespace, true
}

func (t *keyTable) cacheIsFor(id, hash string) bool {
	known, ok := t.verifiedFor.Load(id)
	return ok && known == hash
}

// ForgetDeletedUsers drops what the caches hold of users that no longer exist.
func (h *Host) ForgetDeletedUsers() {
	t := h.keys
	t.lock.RLock()
	defer t.lock.RUnlock()
	for key := range t.verifiedFor.Range {
		if id, _ := key.(string); (*t.users)[id] == nil {
			t.verified.Delete(id)
			t.verifiedFor.Delete(id)
		}
	}
}
