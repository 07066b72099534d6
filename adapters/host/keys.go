package host

import (
	"crypto/sha256"
	"sync"

	"github.com/weaviate/weaviate/usecases/auth/authentication/apikey"

	"github.com/droverdb/drover/entities/catalog"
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

// all yields each DB user's namespace and id.
func (t *keyTable) all(yield func(namespace, id string) bool) {
	t.lock.RLock()
	defer t.lock.RUnlock()
	for id, user := range *t.users {
		if user != nil && !yield(user.Namespace, id) {
			return
		}
	}
}

func (t *keyTable) has(namespace, id string) bool {
	t.lock.RLock()
	defer t.lock.RUnlock()
	user := (*t.users)[id]
	return user != nil && user.Namespace == namespace
}

// usersOf returns those of the DB users that are in a namespace.
func (t *keyTable) usersOf(namespace string, ids []string) []catalog.User {
	t.lock.RLock()
	defer t.lock.RUnlock()
	var users []catalog.User
	for _, id := range ids {
		user := (*t.users)[id]
		if user == nil || user.Namespace != namespace {
			continue
		}
		_, revoked := (*t.revoked)[id]
		users = append(users, catalog.User{
			ID: id, Identifier: user.InternalIdentifier, Hash: (*t.hashes)[id], KeyPrefix: user.ApiKeyFirstLetters,
			CreatedAt: user.CreatedAt.UTC(), Active: user.Active, Revoked: revoked,
		})
	}
	return users
}

// holderOf returns the user whose key has this identifier, or "".
func (t *keyTable) holderOf(identifier string) string {
	t.lock.RLock()
	defer t.lock.RUnlock()
	return (*t.byIdentifier)[identifier]
}

func (t *keyTable) verifiersOf(namespace string, ids []string) []catalog.Verifier {
	t.lock.RLock()
	defer t.lock.RUnlock()
	var verifiers []catalog.Verifier
	for _, id := range ids {
		user := (*t.users)[id]
		if user == nil || user.Namespace != namespace {
			continue
		}
		cached, _ := t.verified.Load(id)
		if proof, ok := cached.([sha256.Size]byte); ok && t.cacheIsFor(id, (*t.hashes)[id]) {
			verifiers = append(verifiers, catalog.Verifier{User: id, Hash: (*t.hashes)[id], Proof: proof[:]})
		}
	}
	return verifiers
}

// adopt fills the cache as argon2id would have, for the same key and the same
// hash. The lock keeps a rotation from coming between the check and the store.
func (t *keyTable) adopt(namespace string, verifiers []catalog.Verifier) {
	t.lock.RLock()
	defer t.lock.RUnlock()
	for _, v := range verifiers {
		if user := (*t.users)[v.User]; user != nil && user.Namespace == namespace && (*t.hashes)[v.User] == v.Hash && len(v.Proof) == sha256.Size {
			t.verified.Store(v.User, [sha256.Size]byte(v.Proof))
			t.verifiedFor.Store(v.User, v.Hash)
		}
	}
}
