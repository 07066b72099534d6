// Package checkup has doctor's checks of the customers' data: lost disks, collections
// outside any namespace, stores and schedules.
package checkup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/lostdisk"
	"github.com/droverdb/drover/internal/namelist"
	"github.com/droverdb/drover/internal/schedule"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// nodeLimit is how long a node has to answer its leader, and clusterLimit the leader.
	nodeLimit, clusterLimit = 3 * time.Second, 6 * time.Second
	// maxProblems bounds those of one check.
	maxProblems = 100
)

// Node is what one node says of itself.
type Node struct {
	// Unchecked is why it cannot tell whether it has lost its disk.
	Unchecked string `json:"unchecked,omitempty"`
	// Stores are those of DROVER_STORES, and Keyed says that it encrypts what it puts there.
	Stores []string `json:"stores,omitempty"`
	Keyed  bool     `json:"keyed,omitempty"`
}

// Cluster is what a leader says of its cluster.
type Cluster struct {
	// Nodes has those that answered, and Silent the others.
	Nodes   map[string]Node `json:"nodes,omitempty"`
	Silent  []string        `json:"silent,omitempty"`
	Losses  []lostdisk.Loss `json:"losses,omitempty"`
	Outside []string        `json:"outside,omitempty"`
	// Scheduling says that the leader has begun to follow the schedules.
	Scheduling bool              `json:"scheduling,omitempty"`
	Schedules  []schedule.Status `json:"schedules,omitempty"`
}

// Doctor answers for this node and, on a leader, for its cluster.
type Doctor struct {
	Self     fleet.Place
	Clusters func() []string
	Members  func() []string
	Stores   []string
	Keyed    bool
	Disks    *lostdisk.Watch
	Worker   *schedule.Worker
	// Refresh has the journal show all that this node has applied.
	Refresh func()
	// Outside names the collections that belong to no namespace.
	Outside func() []string
	// AskNode reaches a node's AnswerForNode, and AskCluster a leader's AnswerForCluster.
	AskNode    func(context.Context, fleet.Place) (Node, error)
	AskCluster func(context.Context, fleet.Place) (Cluster, error)
	// Others has the rest of doctor's checks, which come first.
	Others func(context.Context) []survey.Check
}

// AnswerForNode returns once the node's losses are in the journal.
func (d *Doctor) AnswerForNode(ctx context.Context) (Node, error) {
	ctx, cancel := context.WithTimeout(ctx, nodeLimit-time.Second)
	defer cancel()
	node := Node{Stores: d.Stores, Keyed: d.Keyed}
	if err := d.Disks.Check(ctx); err != nil {
		node.Unchecked = err.Error()
	}
	return node, nil
}

// AnswerForCluster asks the nodes before it reads the journal.
func (d *Doctor) AnswerForCluster(ctx context.Context) (Cluster, error) {
	c := Cluster{Nodes: map[string]Node{}, Outside: d.Outside()}
	for _, r := range fanout.Ask(ctx, d.Members(), nodeLimit, func(ctx context.Context, node string) (Node, error) {
		return d.AskNode(ctx, fleet.Place{Cluster: d.Self.Cluster, Node: node})
	}) {
		if r.Err != nil {
			c.Silent = append(c.Silent, r.From)
		} else {
			c.Nodes[r.From] = r.Value
		}
	}
	d.Refresh()
	c.Losses = d.Disks.Losses.List()
	c.Schedules, c.Scheduling = d.Worker.Statuses()
	return c, nil
}

// findings is what the fleet has said.
type findings struct {
	clusters []fanout.Reply[string, Cluster]
	// unheard are the clusters and nodes that are silent or too old to ask, which other checks report.
	unheard []string
	// snapshots are listed only if there is a store or a schedule, and unlisted is what did not answer.
	snapshots []snapshot.Snapshot
	unlisted  []string
}

// Diagnose returns all of doctor's checks.
func (d *Doctor) Diagnose(ctx context.Context) []survey.Check {
	var found []fanout.Reply[string, findings]
	var asking sync.WaitGroup
	asking.Go(func() {
		found = fanout.Ask(ctx, []string{d.Self.Cluster}, 0, func(ctx context.Context, _ string) (findings, error) { return d.gather(ctx) })
	})
	checks := d.Others(ctx)
	asking.Wait()
	f := found[0].Value
	if err := found[0].Err; err != nil {
		return append(checks, survey.Check{Name: "data", Summary: "disks, collections, stores and schedules", Problems: []survey.Problem{{
			Message: "they could not be checked: " + err.Error(), Remedy: "run the check again",
		}}})
	}
	for _, check := range []survey.Check{f.checkDisks(), f.checkCollections(), f.checkStores(), f.checkSchedules(time.Now())} {
		if more := len(check.Problems) - maxProblems; more > 0 {
			check.Problems = append(check.Problems[:maxProblems], survey.Problem{Message: fmt.Sprintf("and %d more", more), Remedy: "see to these, and run the check again"})
		}
		checks = append(checks, check)
	}
	return checks
}

func (d *Doctor) gather(ctx context.Context) (f findings, err error) {
	list := len(d.Stores) > 0
	for _, r := range fanout.Ask(ctx, d.Clusters(), clusterLimit, func(ctx context.Context, cluster string) (Cluster, error) {
		return d.AskCluster(ctx, fleet.Place{Cluster: cluster})
	}) {
		if r.Err != nil {
			f.unheard = append(f.unheard, r.From)
			continue
		}
		f.clusters, list = append(f.clusters, r), list || len(r.Value.Schedules) > 0
		for _, node := range r.Value.Silent {
			f.unheard = append(f.unheard, r.From+"/"+node)
		}
	}
	if list {
		f.snapshots, f.unlisted, err = d.Worker.Snapshots.List(ctx, snapshot.Filter{})
	}
	return f, errors.Join(err, context.Cause(ctx))
}

func (f findings) butFor() string {
	if len(f.unheard) == 0 {
		return ""
	}
	return "; no word from " + namelist.Join(f.unheard)
}

func (f findings) checkDisks() survey.Check {
	check := survey.Check{Name: "disks", Summary: "whether each node has the data folder that it had" + f.butFor()}
	for _, c := range f.clusters {
		for _, name := range slices.Sorted(maps.Keys(c.Value.Nodes)) {
			if why := c.Value.Nodes[name].Unchecked; why != "" {
				check.Problems = append(check.Problems, survey.Problem{Message: "in " + c.From + ", " + why, Remedy: "see to that cause, and run the check again"})
			}
		}
		for _, l := range c.Value.Losses {
			check.Problems = append(check.Problems, survey.Problem{
				Message: fmt.Sprintf("namespace %s has lost its data on %s of %s, which came back with an empty disk (noticed at %s)",
					l.Namespace, namelist.Join(l.Nodes), c.From, l.NoticedAt.Format(time.RFC3339)),
				Remedy: fmt.Sprintf("delete it and restore a snapshot from a store, or keep it as it is with `drover accept-loss %s`: see docs/lost-disk.md", l.Namespace),
			})
		}
	}
	return check
}

func (f findings) checkCollections() survey.Check {
	check := survey.Check{Name: "collections", Summary: "whether each is in a namespace" + f.butFor()}
	for _, c := range f.clusters {
		if outside := c.Value.Outside; len(outside) > 0 {
			check.Problems = append(check.Problems, survey.Problem{
				Message: fmt.Sprintf("cluster %s has collections outside any namespace, and Weaviate refuses to start with them: %s", c.From, namelist.Join(outside)),
				Remedy:  "before any of its nodes restarts, save what you need of them, and send DELETE /v1/schema/NAME for each as a root user",
			})
		}
	}
	return check
}

// checkStores only warns of a missing key, since a store may be protected in another way.
func (f findings) checkStores() survey.Check {
	var stores, unkeyed []string
	for _, c := range f.clusters {
		for name, node := range c.Value.Nodes {
			if stores = append(stores, node.Stores...); len(node.Stores) > 0 && !node.Keyed {
				unkeyed = append(unkeyed, c.From+"/"+name)
			}
		}
	}
	slices.Sort(stores)
	slices.Sort(unkeyed)
	check := survey.Check{Name: "stores", Summary: namelist.Join(append([]string{snapshot.Local}, slices.Compact(stores)...)) + f.butFor()}
	if len(unkeyed) > 0 {
		check.Summary += fmt.Sprintf(". Warning: DROVER_STORE_KEY_FILE is not set on %s, so snapshots are stored unencrypted, with the hashes of API keys", namelist.Join(unkeyed))
	}
	for _, place := range f.unlisted {
		if strings.HasPrefix(place, "store ") {
			check.Problems = append(check.Problems, survey.Problem{Message: place + " cannot be listed", Remedy: "check the store, and its entry in DROVER_STORES"})
		}
	}
	for _, s := range f.snapshots {
		if s.IsDamaged() {
			check.Problems = append(check.Problems, survey.Problem{
				Message: fmt.Sprintf("snapshot %s in %s cannot be restored: %.500s", s.Name, s.Store, s.Error),
				Remedy:  fmt.Sprintf("take a new one, and if this one stays damaged, run `drover snapshot delete %s`: see docs/stores.md", s.Name),
			})
		}
	}
	return check
}

// checkSchedules goes by this listing, since a leader's may be a minute old.
func (f findings) checkSchedules(now time.Time) survey.Check {
	check := survey.Check{Name: "schedules"}
	latest := schedule.LatestOf(f.snapshots)
	var count, without int
	var oldest schedule.Status
	var starting []string
	for _, c := range f.clusters {
		if !c.Value.Scheduling {
			starting = append(starting, c.From)
		}
		slices.SortFunc(c.Value.Schedules, func(a, b schedule.Status) int { return cmp.Compare(a.Namespace, b.Namespace) })
		for _, s := range c.Value.Schedules {
			if len(f.unlisted) > 0 {
				latest.Remember(s)
			}
			s.Good = latest.Good(s)
			state := "no good snapshot is listed in " + s.Schedule.Store
			if count++; s.Good.IsZero() {
				without++
			} else {
				state = fmt.Sprintf("its latest good one in %s is %s old", s.Schedule.Store, age(s, now))
				if oldest.Good.IsZero() || s.Good.Before(oldest.Good) {
					oldest = s
				}
			}
			failing := s.Failure != "" && !s.Good.After(s.FailedAt)
			if failing {
				state += "; the last try failed: " + s.Failure
			}
			if failing || s.Overdue(now) {
				check.Problems = append(check.Problems, survey.Problem{
					Message: fmt.Sprintf("namespace %s on %s is to have a snapshot every %s, and %s", s.Namespace, c.From, schedule.FormatDuration(s.Schedule.Every), state),
					Remedy:  "remove the cause, and the schedule tries again by itself: see docs/schedules.md",
				})
			}
		}
	}
	check.Summary = fmt.Sprintf("namespaces with a schedule: %d", count)
	if !oldest.Good.IsZero() {
		check.Summary += fmt.Sprintf("; the oldest latest good snapshot is that of %s, %s old", oldest.Namespace, age(oldest, now))
	}
	if without > 0 {
		check.Summary += fmt.Sprintf("; with no good snapshot: %d", without)
	}
	if len(starting) > 0 {
		check.Summary += "; schedules have yet to start on " + namelist.Join(starting)
	}
	check.Summary += f.butFor()
	return check
}

func age(s schedule.Status, now time.Time) string {
	return schedule.FormatDuration(max(s.Age(now), 0).Round(time.Second))
}
