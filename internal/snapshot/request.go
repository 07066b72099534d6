package snapshot

import (
	"context"
	"errors"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// maxLostClusters bounds a request's list of them.
const maxLostClusters = 64

// Service takes operators' requests on any node, for the whole fleet. Its errors
// have a fault.Kind, or are migration.Blockers.
type Service interface {
	// Create returns once the request is durable. The same name and request again
	// return the same snapshot. Plan changes nothing, and returns blockers in the plan.
	Create(ctx context.Context, request Request) (Snapshot, error)
	Plan(ctx context.Context, request Request) (Plan, error)
	Get(ctx context.Context, name string) (Snapshot, error)
	// List returns the newest first, and names the clusters, nodes and stores that did not answer.
	List(ctx context.Context, filter Filter) (found []Snapshot, unreachable []string, err error)
	Cancel(ctx context.Context, name string) (Snapshot, error)
	// Delete removes a snapshot that has ended and that no restore is reading, and returns it as it was.
	Delete(ctx context.Context, name string) (Snapshot, error)
	// Verify reads a snapshot back for a few seconds, from a count of bytes.
	Verify(ctx context.Context, name string, from int64) (Verification, error)

	Restore(ctx context.Context, request RestoreRequest) (Restore, error)
	PlanRestore(ctx context.Context, request RestoreRequest) (Plan, error)
	GetRestore(ctx context.Context, name string) (Restore, error)
	ListRestores(ctx context.Context) (found []Restore, unreachable []string, err error)
	CancelRestore(ctx context.Context, name string) (Restore, error)
}

// Request asks for a snapshot.
type Request struct {
	// Name makes the request repeatable. Empty means a generated name.
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace"`
	// Cluster says whose namespace is meant. Empty means whichever has it.
	Cluster string `json:"cluster,omitempty"`
	// Store is Local if it is empty.
	Store             string        `json:"store,omitempty"`
	KeepFor           time.Duration `json:"keep_for,omitempty"`
	MaxBytesPerSecond int64         `json:"max_bytes_per_second,omitempty"`
	// Scheduled is set by a schedule, never by an operator.
	Scheduled bool `json:"scheduled,omitempty"`
}

// Check reports what in the request can never be right.
func (r Request) Check() error {
	if r.KeepFor < 0 {
		return fault.Invalid.Errorf("keep_for is %s: leave it out for a snapshot that stays", r.KeepFor)
	}
	return errors.Join(fleet.CheckNamespace(r.Namespace), checkOptional("name", r.Name), checkOptional("cluster", r.Cluster),
		checkOptional("store", r.Store), checkRate(r.MaxBytesPerSecond))
}

// RestoreRequest asks for a restore or a clone.
type RestoreRequest struct {
	// Name makes the request repeatable. Empty means a generated name.
	Name string `json:"name,omitempty"`
	From From   `json:"from"`
	// Namespace is the one to make. Empty means the snapshot's own.
	Namespace         string      `json:"namespace,omitempty"`
	Destination       fleet.Place `json:"destination,omitzero"`
	MaxBytesPerSecond int64       `json:"max_bytes_per_second,omitempty"`
	// LostClusters are gone for good, on the operator's word, and so are not asked
	// whether they still have the namespace.
	LostClusters []string `json:"lost_clusters,omitempty"`
	// AllowedClusters, unless empty, replaces the list of a snapshot whose namespace is gone.
	AllowedClusters fleet.ClusterSet `json:"allowed_clusters,omitempty"`
}

// From names a snapshot, a namespace to clone, or one of the host's backups.
type From struct {
	Snapshot  string `json:"snapshot,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Cluster says whose Namespace is meant. Empty means whichever has it.
	Cluster string       `json:"cluster,omitempty"`
	Backup  BackupSource `json:"backup,omitzero"`
}

// Check reports what in the request can never be right.
func (r RestoreRequest) Check() error {
	backup := r.From.Backup != BackupSource{}
	switch clone, stored := r.From.Namespace != "", r.From.Snapshot != ""; {
	case clone && stored || backup == (clone || stored):
		return fault.Invalid.Errorf("from needs either a snapshot or a namespace or a backup")
	case clone && (r.Namespace == "" || r.Namespace == r.From.Namespace):
		return fault.Invalid.Errorf("a clone of %.140q needs another name in namespace", r.From.Namespace)
	case !clone && r.From.Cluster != "":
		return fault.Invalid.Errorf("from takes a cluster only with a namespace")
	case len(r.LostClusters) > maxLostClusters:
		return fault.Invalid.Errorf("lost_clusters has %d names, and the limit is %d", len(r.LostClusters), maxLostClusters)
	}
	errs := []error{
		checkOptional("name", r.Name), checkOptional("snapshot", r.From.Snapshot), checkOptional("cluster", r.From.Cluster),
		checkOptional("destination cluster", r.Destination.Cluster), checkOptional("destination node", r.Destination.Node), checkRate(r.MaxBytesPerSecond),
	}
	if backup {
		errs = append(errs, r.From.Backup.check(r.Namespace))
	}
	for _, namespace := range []string{r.Namespace, r.From.Namespace} {
		if namespace != "" {
			errs = append(errs, fleet.CheckNamespace(namespace))
		}
	}
	for _, cluster := range r.LostClusters {
		errs = append(errs, fleet.CheckName("lost cluster", cluster))
	}
	return errors.Join(errs...)
}

func checkOptional(what, name string) error {
	if name == "" {
		return nil
	}
	return fleet.CheckName(what, name)
}

func checkRate(bytesPerSecond int64) error {
	if bytesPerSecond != 0 && bytesPerSecond < migration.MinBytesPerSecond {
		return fault.Invalid.Errorf("max_bytes_per_second is %d: use 0 for no limit, or %d or more", bytesPerSecond, migration.MinBytesPerSecond)
	}
	return nil
}

// Filter selects snapshots. An empty field selects all.
type Filter struct {
	Namespace, Store string
	// Running selects those that are being taken, for which no store and only one node of each cluster is asked.
	Running bool
}

// Plan says what a request would do.
type Plan struct {
	Namespace string `json:"namespace"`
	Store     string `json:"store"`
	// Node would take the snapshot, or hold the restored namespace.
	Node     fleet.Place        `json:"node"`
	Shards   int64              `json:"shards"`
	Bytes    int64              `json:"bytes"`
	Blockers migration.Blockers `json:"blockers,omitempty"`
}

// Verification says how much of a snapshot has been read back and found whole.
// It is finished when the two counts are equal. Damage is fault.Permanent.
type Verification struct {
	BytesDone  int64 `json:"bytes_done"`
	BytesTotal int64 `json:"bytes_total"`
}
