package stores

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	identityKey   = "drover-store.json"
	entriesPrefix = "snapshots/"
	workPrefix    = "work/"
	// temporaryPrefix is where a folder writes an object before it gives it its name.
	temporaryPrefix = workPrefix + "temporary="
	// damagedPrefix, before an object's key, is that of a note that a reader found it damaged.
	damagedPrefix = "damaged/"
	ownersPrefix  = "namespaces/"
)

// owner is one incarnation of a namespace. Only its snapshots share chunks.
type owner struct{ namespace, incarnation string }

func ownerOf(info snapshot.Info) owner { return owner{info.Namespace, info.Incarnation} }

func (o owner) prefix() string    { return ownersPrefix + o.namespace + "/" + o.incarnation + "/" }
func (o owner) manifests() string { return o.prefix() + "manifests/" }
func (o owner) chunks() string    { return o.prefix() + "chunks/" }

func entryKey(info snapshot.Info) string {
	return entriesPrefix + strings.Join([]string{info.Name, info.Namespace, info.Incarnation, info.UID}, "/")
}

// parseEntryKey returns the names in an entry's key.
func parseEntryKey(key string) (snapshot.Info, bool) {
	parts := strings.Split(key, "/")
	if len(parts) != 5 {
		return snapshot.Info{}, false
	}
	info := snapshot.Info{Name: parts[1], Namespace: parts[2], Incarnation: parts[3], UID: parts[4]}
	return info, info.CheckNames() == nil
}

func manifestKey(info snapshot.Info) string {
	return ownerOf(info).manifests() + info.UID + "=" + info.Name
}

// parseManifestKey returns the names of the snapshot that a manifest is for.
func (o owner) parseManifestKey(key string) (snapshot.Info, bool) {
	rest, ok := strings.CutPrefix(key, o.manifests())
	info := snapshot.Info{Namespace: o.namespace, Incarnation: o.incarnation}
	info.UID, info.Name, _ = strings.Cut(rest, "=")
	return info, ok && info.CheckNames() == nil
}

// chunk is the digest of a chunk's content, and the size of its object. So a
// listing shows whether it was cut short.
type chunk struct {
	digest string
	size   int64
}

var chunkPattern = regexp.MustCompile(`^([0-9a-f]{64})-([1-9][0-9]{0,6})$`)

func (c chunk) String() string { return c.digest + "-" + strconv.FormatInt(c.size, 10) }

func parseChunk(name string) (chunk, bool) {
	match := chunkPattern.FindStringSubmatch(name)
	if match == nil {
		return chunk{}, false
	}
	size, err := strconv.ParseInt(match[2], 10, 64)
	return chunk{digest: match[1], size: size}, err == nil
}

func (o owner) parseChunkKey(key string) (chunk, bool) {
	return parseChunk(strings.TrimPrefix(key, o.chunks()))
}

// marker says that somebody is at work on an owner's objects, or has left work to do.
type marker struct {
	kind  markerKind
	owner owner
	id    string
}

type markerKind string

const (
	putting  markerKind = "put"
	sweeping markerKind = "sweep"
	removed  markerKind = "removed"
)

func (m marker) key() string {
	return workPrefix + strings.Join([]string{string(m.kind), m.owner.namespace, m.owner.incarnation, m.id}, "=")
}

func parseMarker(key string) (marker, bool) {
	parts := strings.Split(strings.TrimPrefix(key, workPrefix), "=")
	if len(parts) != 4 {
		return marker{}, false
	}
	m := marker{kind: markerKind(parts[0]), owner: owner{parts[1], parts[2]}, id: parts[3]}
	return m, (m.kind == putting || m.kind == sweeping || m.kind == removed) &&
		fleet.CheckNamespace(parts[1]) == nil && fleet.CheckName("incarnation", parts[2]) == nil && fleet.CheckName("id", m.id) == nil
}
