package inventory_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/usecases/inventory"
)

// node is a cluster of one node, named as the cluster with a 1 after it. It is
// every port of a LocalNode but Deletions.
type node struct {
	name, version string
	down          bool
	namespaces    []string
	records       map[string]custody.Record
	deletions     deletions
	links         []survey.Link
}

func (n *node) Nodes() []string           { return []string{n.name + "1"} }
func (n *node) StorageNodes() []string    { return n.Nodes() }
func (n *node) Leader() string            { return n.name + "1" }
func (n *node) Version() string           { return "1.39.0" }
func (n *node) Room() (fleet.Room, error) { return fleet.Room{}, nil }
func (n *node) Drained(string) bool       { return false }
func (n *node) ClusterDrained() bool      { return false }

func (n *node) Get(namespace string) custody.Record { return n.records[namespace] }

func (n *node) Records() (records []custody.Record) {
	for namespace, record := range n.records {
		record.Namespace = namespace
		records = append(records, record)
	}
	return records
}

func (n *node) Namespaces() (all []survey.Namespace) {
	for _, name := range n.namespaces {
		all = append(all, survey.Namespace{Name: name, Home: n.name + "1"})
	}
	return all
}

func (n *node) Holdings() (all []fleet.Holding, _ error) {
	for _, name := range n.namespaces {
		all = append(all, fleet.Holding{Namespace: name, Node: n.name + "1", Shards: 1, Bytes: 10})
	}
	return all, nil
}

// deletions has a preview for each name that it has a status for.
type deletions map[string]deletion.Status

func (d deletions) List(context.Context) (all []deletion.Status, _ error) {
	for _, status := range d {
		all = append(all, status)
	}
	return all, nil
}

func (d deletions) Get(_ context.Context, namespace string) (deletion.Status, error) {
	status, ok := d[namespace]
	if !ok {
		return status, fault.NotFound.Errorf("no %s", namespace)
	}
	return status, nil
}

func (d deletions) Preview(ctx context.Context, namespace string) (deletion.Preview, error) {
	_, err := d.Get(ctx, namespace)
	return deletion.Preview{Namespace: namespace}, err
}

type silent struct{ inventory.Node }

func (silent) Census(context.Context) (survey.Cluster, error) {
	return survey.Cluster{}, fault.Unavailable.Errorf("no answer")
}

func (silent) List(context.Context) ([]deletion.Status, error) {
	return nil, fault.Unavailable.Errorf("no answer")
}

func (silent) Preview(context.Context, string) (deletion.Preview, error) {
	return deletion.Preview{}, fault.Unavailable.Errorf("no answer")
}

type nodes map[string]*node

func newFleet() nodes {
	all := nodes{}
	var links []survey.Link
	for _, name := range all.Clusters() {
		links = append(links, survey.Link{Cluster: name, Address: "http://" + name, Node: name + "1"})
	}
	for _, name := range all.Clusters() {
		all[name] = &node{name: name, version: "v1", records: map[string]custody.Record{}, deletions: deletions{}, links: append([]survey.Link{}, links...)}
	}
	return all
}

func (nodes) Clusters() []string { return []string{"east", "west", "north"} }

func (all nodes) At(place fleet.Place) inventory.Node {
	n := all[place.Cluster]
	if n.down {
		return silent{}
	}
	return &inventory.LocalNode{
		Deletions: n.deletions, Host: n, Custody: n, Cordons: n, Version: n.version,
		Barrier: func(context.Context) error { return nil }, Probe: func(context.Context) []survey.Link { return n.links },
	}
}

func TestOnlyTheCopyThatServesIsNoShadow(t *testing.T) {
	all := newFleet()
	west := fleet.Place{Cluster: "west", Node: "west1"}
	move := migration.Migration{Name: "m", Phase: migration.Migrating, Incarnation: "i", Origin: fleet.Place{Cluster: "east"}, Destination: west}
	serving := func() (clusters []string) {
		for _, cluster := range inventory.New(all).SurveyAll(t.Context()) {
			for _, namespace := range cluster.Namespaces {
				if !namespace.Shadow {
					require.Len(t, namespace.Holdings, 1)
					clusters = append(clusters, cluster.Name)
				}
			}
		}
		found, err := inventory.New(all).Preview(t.Context(), "", "acme")
		require.NoError(t, err)
		require.Equal(t, []string{found.Cluster}, clusters, "the preview")
		return clusters
	}
	for _, name := range []string{"east", "west"} {
		all[name].namespaces, all[name].deletions["acme"] = []string{"acme"}, deletion.Status{}
	}

	all["east"].records["acme"] = custody.Record{Migration: &move}
	all["west"].records["acme"] = custody.Record{Incoming: &custody.Incoming{Migration: move, Claimed: true}}
	require.Equal(t, []string{"east"}, serving())

	move.Phase = migration.OriginCleanup
	all["east"].records["acme"] = custody.Record{Migration: &move, Pointers: []custody.Claim{{Incarnation: "i", Epoch: 1, Owner: west}}}
	all["west"].records["acme"] = custody.Record{Tenure: &custody.Tenure{Incarnation: "i", Epoch: 1}}
	require.Equal(t, []string{"west"}, serving())
}

func TestAPreviewNeverGuessesBetweenClusters(t *testing.T) {
	all := newFleet()
	preview := func(cluster string) (string, error) {
		found, err := inventory.New(all).Preview(t.Context(), cluster, "acme")
		return found.Cluster, err
	}
	_, err := preview("")
	require.Equal(t, fault.NotFound, fault.KindOf(err))

	all["west"].deletions["acme"], all["north"].deletions["acme"] = deletion.Status{}, deletion.Status{}
	_, err = preview("")
	require.ErrorContains(t, err, "west and north both have")
	cluster, err := preview("north")
	require.NoError(t, err)
	require.Equal(t, "north", cluster)
	_, err = preview("nrth")
	require.ErrorContains(t, err, "the clusters are east, west, north")

	all["east"].deletions["acme"] = deletion.Status{}
	_, err = preview("")
	require.ErrorContains(t, err, "east and west and north each have", "the cluster that is asked is no better guess")

	all["west"].down, all["north"].down = true, true
	_, err = preview("")
	require.ErrorContains(t, err, "may have one too")
	delete(all["east"].deletions, "acme")
	_, err = preview("")
	require.Equal(t, fault.Unavailable, fault.KindOf(err))
}

func TestACustomersDeletionComesBeforeTheOldCopysPurge(t *testing.T) {
	all := newFleet()
	all["east"].deletions["acme"] = deletion.Status{Reason: deletion.Moved, Step: deletion.Done}
	all["west"].deletions["acme"] = deletion.Status{Reason: deletion.Deleted, Step: deletion.Done}
	found, err := inventory.New(all).Deletion(t.Context(), "", "acme")
	require.NoError(t, err)
	require.Equal(t, "west", found.Cluster)

	all["north"].down = true
	listed, unreachable := inventory.New(all).Deletions(t.Context())
	require.Len(t, listed, 2)
	require.Equal(t, []string{"north"}, unreachable)
}

func TestTheLastDeletionOfARestoredNamespaceIsShown(t *testing.T) {
	all := newFleet()
	for incarnation, want := range map[string]string{"restored": "west", "another": "east"} {
		all["east"].deletions["acme"] = deletion.Status{Reason: deletion.Deleted, Step: deletion.Done, Incarnation: "restored"}
		all["west"].deletions["acme"] = deletion.Status{Reason: deletion.Deleted, Step: deletion.Done, Incarnation: incarnation, Epoch: 1}
		found, err := inventory.New(all).Deletion(t.Context(), "", "acme")
		require.NoError(t, err)
		require.Equal(t, want, found.Cluster)
	}
}

type work []migration.Status

func (w *work) List(context.Context) ([]migration.Status, []string, error) { return *w, nil, nil }
func (*work) Problems(context.Context) []survey.Problem                    { return nil }

func TestTheDoctorFindsEachFaultUnderItsOwnCheck(t *testing.T) {
	for name, c := range map[string]struct {
		harm        func(nodes, *work)
		check, want string
	}{
		"none":         {func(nodes, *work) {}, "", ""},
		"cluster_down": {func(all nodes, _ *work) { all["north"].down = true }, "reachability", "cluster north does not answer"},
		"one_way_link": {func(all nodes, _ *work) { all["west"].links[0].Defect = survey.Unreachable }, "reachability", "west/west1 cannot use east/east1"},
		"not_listed":   {func(all nodes, _ *work) { all["west"].links = all["west"].links[1:] }, "reachability", "east/east1 is not in DROVER_PEERS on west/west1"},
		"other_secret": {func(all nodes, _ *work) { all["west"].links[2].Defect = survey.WrongSecret }, "secrets", "http://north"},
		"other_build":  {func(all nodes, _ *work) { all["west"].version = "v2" }, "versions", "Drover v2 with Weaviate 1.39.0 on west/west1"},
		"two_clusters_of_one_name": {func(all nodes, _ *work) {
			all["east"].links = append(all["east"].links, survey.Link{Cluster: "west", Address: "http://twin", Node: "x1"})
		}, "cluster names", "west/x1 at http://twin is no member"},
		"twins": {func(all nodes, _ *work) {
			all["east"].namespaces, all["north"].namespaces = []string{"acme"}, []string{"acme", "globex"}
		}, "twins", "east and north each have a namespace named acme"},
		"cluster_known_to_one": {func(all nodes, _ *work) {
			all["west"].links = append(all["west"].links, survey.Link{Cluster: "south", Address: "http://south", Node: "south1"})
		}, "reachability", "cluster south is not in DROVER_PEERS on east/east1, north/north1"},
		"failing_deletion": {func(all nodes, _ *work) {
			all["west"].deletions["acme"] = deletion.Status{Namespace: "acme", Setback: &deletion.Failure{Error: "refused"}}
		}, "stuck work", "the deletion of acme"},
		"waiting_move": {func(_ nodes, w *work) {
			*w = work{{Migration: migration.Migration{Phase: migration.Migrating}, Conditions: []migration.Condition{{Type: migration.Waiting, Message: "east2 is silent"}}}}
		}, "stuck work", "east2 is silent"},
	} {
		t.Run(name, func(t *testing.T) {
			all, running := newFleet(), new(work)
			c.harm(all, running)
			checks := (&inventory.Doctor{Inventory: inventory.New(all), Migrations: running, Operations: running}).Diagnose(t.Context())
			require.Len(t, checks, 6)
			for _, check := range checks {
				if check.Name != c.check {
					require.Empty(t, check.Problems)
					continue
				}
				require.Len(t, check.Problems, 1)
				require.Contains(t, check.Problems[0].Message, c.want)
			}
		})
	}
}

// A removed node that is started again would rejoin its cluster.
func TestTheDoctorDoesNotOnlyAdviseStartingANodeThatMayHaveBeenRemoved(t *testing.T) {
	all, running := newFleet(), new(work)
	all["west"].links = append(all["west"].links, survey.Link{Cluster: "east", Address: "http://removed", Defect: survey.Unreachable})
	problems := (&inventory.Doctor{Inventory: inventory.New(all), Migrations: running, Operations: running}).Diagnose(t.Context())[0].Problems
	require.Len(t, problems, 1)
	require.Contains(t, problems[0].Remedy, "take it out of the list of peers")
}

func TestANamespaceIsLocatedWhereItIsAndNotWhereItWasLeft(t *testing.T) {
	all := newFleet()
	locate := func() inventory.Location {
		return inventory.New(all).Locate(t.Context(), []inventory.LastSeen{{Namespace: "acme", Cluster: "west", Incarnation: "i"}})[0]
	}
	require.Equal(t, inventory.Location{Deleted: true}, locate())
	all["north"].down = true
	require.Zero(t, locate(), "north may have it")

	all["north"].down, all["north"].namespaces = false, []string{"acme"}
	all["north"].records["acme"] = custody.Record{Tenure: &custody.Tenure{Incarnation: "i"}}
	all["west"].namespaces = []string{"acme"}
	require.Equal(t, fleet.Place{Cluster: "north", Node: "north1"}, locate().Home, "west's is another of the same name")
}

// olderNodes do not tell incarnations.
type olderNodes struct{ nodes }

type olderNode struct{ inventory.Node }

func (o olderNodes) At(place fleet.Place) inventory.Node { return olderNode{o.nodes.At(place)} }

func (o olderNode) Census(ctx context.Context) (survey.Cluster, error) {
	census, err := o.Node.Census(ctx)
	census.TellsIncarnations = false
	return census, err
}

func TestAnotherNamespaceOfTheNameDoesNotStandForADeletedOne(t *testing.T) {
	all, began := newFleet(), time.Now()
	all["west"].namespaces = []string{"acme"}
	locate := func(f inventory.Fleet, cluster, incarnation string) inventory.Location {
		return inventory.New(f).Locate(t.Context(), []inventory.LastSeen{{Namespace: "acme", Cluster: cluster, Incarnation: incarnation, Since: began}})[0]
	}
	deletedAt := func(at time.Time) deletion.Status {
		return deletion.Status{Namespace: "acme", Reason: deletion.Deleted, Receipt: &deletion.Receipt{StartedAt: at}}
	}
	reused, present := inventory.Location{Deleted: true, ReusedOn: "west"}, inventory.Location{Home: fleet.Place{Cluster: "west", Node: "west1"}}
	require.Equal(t, reused, locate(all, "west", "i"))
	require.Equal(t, reused, locate(all, "east", "i"))
	require.Equal(t, reused, locate(all, "east", ""), "west's has never changed cluster")
	require.Equal(t, present, locate(olderNodes{all}, "west", "i"))

	all["west"].deletions["acme"] = deletedAt(began.Add(-time.Minute))
	require.Equal(t, present, locate(all, "west", ""))
	all["west"].deletions["acme"] = deletion.Status{Namespace: "acme", Reason: deletion.Deleted, Step: deletion.Grace}
	require.Equal(t, present, locate(all, "west", ""), "a grace period has removed nothing")
	all["west"].deletions["acme"] = deletedAt(began.Add(time.Minute))
	require.Equal(t, reused, locate(all, "west", ""))

	all["north"].down = true
	require.Zero(t, locate(all, "west", "i"), "north may have it")
}
