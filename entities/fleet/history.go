package fleet

import (
	"slices"
	"strings"
)

// maxSources and maxStores bound what a History names. The oldest go first.
const maxSources, maxStores = 64, 64

// History is where a namespace has lived, and what it was copied from. It goes
// with the namespace through moves and snapshots, so that a receipt can name a
// cluster that is no longer there, and find a clone wherever it has moved.
type History struct {
	// Clusters are those that it has left.
	Clusters ClusterSet `json:"clusters,omitempty"`
	// Through is the epoch up to which Clusters is whole. It falls behind for good
	// when an older Drover moves the namespace.
	Through uint64 `json:"through,omitempty"`
	// Sources are the incarnations that it is a copy of, directly or not, joined by commas.
	Sources string `json:"sources,omitempty"`
	// Stores are those that a snapshot of it was sent to, as name=id, joined by commas.
	Stores string `json:"stores,omitempty"`
}

// StoredIn returns the history after a snapshot to the store with that id.
func (h History) StoredIn(name, id string) History {
	if _, known := h.StoreNames()[id]; known || id == "" {
		return h
	}
	stores := append(strings.FieldsFunc(h.Stores, func(r rune) bool { return r == ',' }), name+"="+id)
	h.Stores = strings.Join(stores[max(0, len(stores)-maxStores):], ",")
	return h
}

// StoreNames returns the name that each of Stores first had, by its id.
func (h History) StoreNames() map[string]string {
	names := map[string]string{}
	for store := range strings.SplitSeq(h.Stores, ",") {
		if name, id, ok := strings.Cut(store, "="); ok {
			names[id] = name
		}
	}
	return names
}

// Left returns the history after a change of epoch that took the namespace from these clusters.
func (h History) Left(from, to uint64, clusters ...string) History {
	all, err := NewClusterSet(append(h.Clusters.Names(), clusters...))
	if err != nil {
		return h // With too many to name, it is no longer whole.
	}
	if h.Clusters = all; h.Through == from {
		h.Through = to
	}
	return h
}

// Copy returns the history of a new namespace that is made from this one.
func (h History) Copy(source string) History {
	sources := append(strings.FieldsFunc(h.Sources, func(r rune) bool { return r == ',' }), source)
	return History{Sources: strings.Join(sources[max(0, len(sources)-maxSources):], ",")}
}

// CopiedFrom reports whether the source is one of Sources.
func (h History) CopiedFrom(source string) bool {
	return source != "" && slices.Contains(strings.Split(h.Sources, ","), source)
}

// BackupOf is the source of a namespace that came out of one of the host's
// backups, which know a namespace only by its name.
func BackupOf(namespace string) string { return "backup:" + namespace }
