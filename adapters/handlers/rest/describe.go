package rest

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-openapi/runtime/middleware"
	"github.com/go-openapi/strfmt"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/schedule"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/internal/usage"
	"github.com/droverdb/drover/usecases/inventory"
	"github.com/droverdb/drover/usecases/namespacemigration"
)

const (
	// describeLimit is how long each part of a description may take.
	describeLimit = 15 * time.Second
	// historyShown bounds a description's history.
	historyShown = 10
)

// finder finds one namespace in the fleet: see inventory.Inventory.
type finder interface {
	Namespace(ctx context.Context, cluster, name string) (found inventory.Found[survey.Namespace], silent []string, err error)
	Within(inventory.Scope) *inventory.Inventory
}

// description is what is found out about one namespace. Each of its find methods sets
// fields of its own, and returns what it could not find out.
type description struct {
	api     *API
	cluster string
	entry   survey.Namespace

	holder    survey.Namespace
	size      usage.Size
	use       usage.Use
	snapshots []snapshot.Snapshot
	policy    *payload.Policy
	moves     []payload.Migration
	restores  []snapshot.Restore
}

// findAll runs the finds at once, and returns all that they could not find out.
func findAll(ctx context.Context, finds ...func(context.Context) []string) (unknown []string) {
	for _, reply := range fanout.Ask(ctx, finds, describeLimit, func(ctx context.Context, find func(context.Context) []string) ([]string, error) {
		return find(ctx), nil
	}) {
		if unknown = append(unknown, reply.Value...); reply.Err != nil {
			unknown = append(unknown, reply.Err.Error())
		}
	}
	return unknown
}

// about says which part of an answer the gaps are in.
func about(part string, gaps ...string) []string {
	if len(gaps) == 0 {
		return nil
	}
	return []string{part + ": " + strings.Join(gaps, "; ")}
}

func noAnswer(names []string) []string {
	return each(names, func(name string) string { return name + " did not answer" })
}

func (a *API) describeNamespace(p routes.DescribeNamespaceParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	if err := c.mayNamed(a.Access, verbRead, p.Name); err != nil {
		return a.refuse(err)
	}
	found, silent, err := a.Finder.Namespace(c.Context(), value(p.Cluster), p.Name)
	if err != nil {
		return a.refuse(err)
	}
	d := &description{api: a, cluster: found.Cluster, entry: found.Value, holder: found.Value}
	unknown := findAll(c.Context(), d.findHoldings, d.findSize, d.findUse, d.findPolicy, d.findSnapshots, d.findMoves, d.findRestores)

	n := namespacePayload(d.cluster, d.holder)
	body := payload.NamespaceDescription{
		Name: n.Name, Cluster: n.Cluster, HomeNode: n.HomeNode, State: n.State, Migration: n.Migration, Shards: n.Shards, Bytes: n.Bytes, Nodes: n.Nodes,
		Objects: ifKnown(d.size.Counted, d.size.Objects), ObjectsExact: d.size.Exact(), Policy: d.policy, DueAt: optionalInstant(d.entry.DueAt),
		Snapshots: snapshotCounts(d.snapshots), History: d.history(), Unknown: list(append(unknown, about("other namespaces of this name", noAnswer(silent)...)...)),
	}
	body.RequestsPerSecond, body.LastUsedAt, body.UseCountedSince = usePayload(d.use)
	if len(d.moves) > 0 {
		body.LatestMigration = &d.moves[0]
	}
	if i := slices.IndexFunc(d.snapshots, func(s snapshot.Snapshot) bool { return s.Phase == snapshot.Completed }); i >= 0 {
		body.LatestSnapshot = new(snapshotPayload(d.snapshots[i]))
	}
	return answer(http.StatusOK, body)
}

// findHoldings surveys as the list does, so that the two agree.
func (d *description) findHoldings(ctx context.Context) []string {
	cluster, err := d.api.Finder.Within(inventory.Scope{Namespaces: []string{d.entry.Name}}).Survey(ctx, d.cluster)
	if err != nil {
		return about("size", err.Error())
	}
	if i := slices.IndexFunc(cluster.Namespaces, func(n survey.Namespace) bool { return n.Name == d.entry.Name }); i >= 0 {
		d.holder.Holdings = cluster.Namespaces[i].Holdings
	}
	var silent []string
	for _, node := range cluster.Nodes {
		if node.Error != "" {
			silent = append(silent, d.cluster+"/"+node.Name)
		}
	}
	return about("size", noAnswer(silent)...)
}

func (d *description) findSize(ctx context.Context) []string {
	d.size = d.api.Usage.Count(ctx, d.cluster, d.entry.Name)
	return about("objects", d.size.Gaps...)
}

func (d *description) findUse(ctx context.Context) []string {
	d.use = d.api.Usage.Use(ctx, d.cluster, d.entry)
	return about("use", d.use.Gaps...)
}

func (d *description) findPolicy(ctx context.Context) []string {
	if d.entry.Deleting() {
		d.policy = new(policyPayload(schedule.Policy{Policy: d.entry.Policy}))
		return nil
	}
	policy, err := d.api.Policies.Apply(ctx, schedule.Change{Namespace: d.entry.Name, Cluster: d.cluster})
	if err != nil {
		return about("policy", err.Error())
	}
	d.policy = new(policyPayload(policy))
	return nil
}

// findSnapshots goes by the incarnation, which a namespace has from its first
// snapshot on: another customer may have had the name.
func (d *description) findSnapshots(ctx context.Context) []string {
	if d.api.Snapshots == nil || d.entry.Incarnation == "" {
		return nil
	}
	found, silent, err := d.api.Snapshots.List(ctx, snapshot.Filter{Namespace: d.entry.Name})
	if err != nil {
		return about("snapshots", err.Error())
	}
	d.snapshots = slices.DeleteFunc(found, func(s snapshot.Snapshot) bool {
		// A damaged one has failed too, but has no end: it still holds data.
		undone := s.Phase != snapshot.Completed && !s.EndedAt.IsZero()
		return s.Incarnation != d.entry.Incarnation || undone
	})
	return about("snapshots", noAnswer(silent)...)
}

func (d *description) findMoves(ctx context.Context) []string {
	if d.api.canMove() != nil {
		return nil
	}
	statuses, silent, err := d.api.selectMigrations(ctx, namespacemigration.Query{Namespace: d.entry.Name, Ended: historyShown})
	if err != nil {
		return about("moves", err.Error())
	}
	statuses = slices.DeleteFunc(slices.Clone(statuses), func(s migration.Status) bool { return s.Namespace != d.entry.Name })
	slices.SortFunc(statuses, func(a, b migration.Status) int { return cmp.Compare(migrationOrder(a), migrationOrder(b)) })
	d.moves = slices.DeleteFunc(d.api.migrationsNow(ctx, statuses...), func(m payload.Migration) bool {
		if l := m.Location; l != nil {
			return l.State != "present" || l.Cluster != d.cluster
		}
		return m.Origin.Cluster != d.cluster && m.Destination.Cluster != d.cluster
	})
	return about("moves", noAnswer(silent)...)
}

func (d *description) findRestores(ctx context.Context) []string {
	if d.api.Snapshots == nil || d.entry.Incarnation == "" {
		return nil
	}
	found, silent, err := d.api.Snapshots.ListRestores(ctx)
	if err != nil {
		return about("restores", err.Error())
	}
	d.restores = slices.DeleteFunc(found, func(r snapshot.Restore) bool { return r.Incarnation != d.entry.Incarnation })
	return about("restores", noAnswer(silent)...)
}

func (d *description) history() []payload.Event {
	events := each(d.moves, func(m payload.Migration) payload.Event {
		return payload.Event{Kind: "move", Name: m.Name, Phase: m.Phase, Destination: m.Destination, CreatedAt: m.CreatedAt}
	})
	for _, r := range d.restores {
		events = append(events, payload.Event{Kind: "restore", Name: r.Name, Phase: string(r.Phase), Destination: payload.Place(r.Destination), CreatedAt: instant(r.CreatedAt)})
	}
	slices.SortStableFunc(events, func(a, b payload.Event) int { return time.Time(b.CreatedAt).Compare(time.Time(a.CreatedAt)) })
	return events[:min(len(events), historyShown)]
}

// snapshotCounts takes snapshots newest first, and counts them by store.
func snapshotCounts(snapshots []snapshot.Snapshot) []payload.SnapshotCount {
	byStore := map[string]payload.SnapshotCount{}
	for _, s := range slices.Backward(snapshots) {
		byStore[s.Store] = payload.SnapshotCount{Store: s.Store, Snapshots: byStore[s.Store].Snapshots + 1, NewestAt: instant(s.CreatedAt)}
	}
	return each(slices.Sorted(maps.Keys(byStore)), func(store string) payload.SnapshotCount { return byStore[store] })
}

func usePayload(use usage.Use) (rate *float64, last, since *strfmt.DateTime) {
	return ifKnown(use.Told, use.Rate), optionalInstant(use.Last), optionalInstant(use.Since)
}

// ifKnown keeps what is not known from passing for 0.
func ifKnown[T any](known bool, v T) *T {
	if !known {
		return nil
	}
	return &v
}
