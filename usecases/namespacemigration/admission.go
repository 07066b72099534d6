package namespacemigration

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/ownership"
)

// Plan says what a request would do, and changes nothing.
func (c *Controller) Plan(ctx context.Context, _ fleet.Place, request migration.Request) (migration.Plan, error) {
	ctx, err := c.Raft.Lead(ctx)
	if err != nil {
		return migration.Plan{}, err
	}
	if err := cmp.Or(request.Check(), c.checkTime(request)); err != nil {
		return migration.Plan{}, err
	}
	record, _ := c.Journal.Records.Get(request.Namespace)
	if err := c.mayMove(request.Namespace, record); err != nil {
		return migration.Plan{}, err
	}
	if _, err := c.keepFor(ctx, request); err != nil {
		return migration.Plan{}, err
	}
	m := &migration.Migration{
		Namespace: request.Namespace, Origin: fleet.Place{Cluster: c.Self.Cluster}, Destination: request.Destination, MaxBytesPerSecond: request.MaxBytesPerSecond,
	}
	if m.Destination.Cluster == "" {
		m.Destination.Cluster = c.Self.Cluster
	}
	plan, err := c.preflight(ctx, m, atRequest)
	plan.Blockers = append(plan.Blockers, c.graceBlockers(record, m.Destination.Cluster)...)
	if err == nil && len(plan.Blockers) == 0 {
		plan.Blockers = c.policyBlockers(ctx, record, m.Destination.Cluster)
	}
	if err == nil && len(plan.Blockers) == 0 {
		err = c.checkScheduleFollows(ctx, record, m.Destination.Cluster)
	}
	plan.Warnings = append(plan.Warnings, timeWarnings(request, plan)...)
	plan.HeldLimit, plan.HeldFree = c.heldSlots()
	plan.Blockers = append(plan.Blockers, c.heldBlockers(request)...)
	return plan, err
}

// checkScheduleFollows refuses a destination whose leader could drop the namespace's schedule.
func (c *Controller) checkScheduleFollows(ctx context.Context, r custody.Record, cluster string) error {
	if r.Tenure == nil || r.Tenure.Schedule == (fleet.Schedule{}) || cluster == c.Self.Cluster || c.Peers.Keeper == nil {
		return nil
	}
	if err := c.Peers.Keeper.MayKeep(ctx, cluster); err != nil {
		return fmt.Errorf("the schedule of %s must move with it: %w", r.Namespace, err)
	}
	return nil
}

func (c *Controller) mayMove(namespace string, r custody.Record) error {
	for _, m := range []*migration.Migration{r.Migration, r.Arriving()} {
		if m.Active() {
			return alreadyMoving(m)
		}
	}
	if r.Restoring != nil {
		return ownership.CheckNotMoving(namespace, r)
	}
	if r.Deletion.IsFinal() {
		return fault.Conflict.Errorf("namespace %s is being deleted", namespace)
	}
	switch c.Catalogs.State(namespace) {
	case catalog.Absent:
		return fault.NotFound.Errorf("namespace %s does not exist on %s", namespace, c.Self.Cluster)
	case catalog.Deleting:
		return fault.Conflict.Errorf("namespace %s is being deleted", namespace)
	case catalog.Active, catalog.Suspended:
	}
	return nil
}

func alreadyMoving(m *migration.Migration) error {
	return fault.Conflict.Errorf("namespace %s is already moving to %s as migration %s: wait for it to end, or cancel it", m.Namespace, m.Destination, m.Name)
}

// Begin journals a request that nothing blocks.
func (c *Controller) Begin(ctx context.Context, from fleet.Place, request migration.Request) (Admission, error) {
	ctx, err := c.Raft.Lead(ctx)
	if err != nil {
		return Admission{}, err
	}
	planned, _ := c.Journal.Records.Get(request.Namespace)
	plan, planErr := c.Plan(ctx, from, request)
	var keep time.Duration
	if planErr == nil {
		keep, planErr = c.keepFor(ctx, request)
	}

	c.admitting.Lock()
	defer c.admitting.Unlock()
	if request.Name != "" {
		if same := c.known(Query{Name: request.Name}); len(same) > 0 {
			return Admission{Status: migration.Status{Migration: *same[0]}}, sameRequest(same[0], request)
		}
	}
	if planErr == nil && len(plan.Blockers) == 0 {
		// Another request may have taken the last slot since the plan.
		plan.Blockers = c.heldBlockers(request)
	}
	if planErr != nil || len(plan.Blockers) > 0 {
		return Admission{Blockers: plan.Blockers}, planErr
	}
	if err := c.archive(ctx, request.Namespace); err != nil {
		return Admission{}, err
	}
	admitted := newMigration(request, plan)
	admitted.KeepOrigin = keep
	// This one write also gives the migration its first driver and, if one is free, its slot.
	m := admitted
	if m.Run = 1; c.ahead(&m) < c.Limits.Running {
		if err := m.Enter(migration.Preparing, time.Now()); err != nil {
			return Admission{}, err
		}
	}
	c.noteAdmitted(m.UID)
	_, err = c.update(ctx, request.Namespace, func(r *custody.Record) error {
		if r.Migration != nil && r.Migration.UID == m.UID {
			return nil
		}
		if err := cmp.Or(c.mayMove(request.Namespace, *r), checkAsPlanned(&m, planned.Policy(), *r)); err != nil {
			return err
		}
		endingOf(&m).admit(&m, r)
		r.Migration = &m
		return nil
	})
	if err != nil {
		return Admission{}, err
	}
	for _, step := range m.Timeline {
		c.observer.Entered(step.Phase)
	}
	admitted.Incarnation, admitted.Epoch = m.Incarnation, m.Epoch
	return Admission{Status: migration.Status{Migration: admitted}}, nil
}

func sameRequest(m *migration.Migration, request migration.Request) error {
	if request.By = m.Request.By; m.Request != request {
		return fault.Conflict.Errorf("the name %s belongs to another migration, of %s to %s: choose another name, or send the same request again", m.Name, m.Namespace, m.Destination)
	}
	return nil
}

func newMigration(request migration.Request, plan migration.Plan) migration.Migration {
	uid := strings.ToLower(rand.Text())
	m := migration.Migration{
		UID: uid, Name: request.Name, Namespace: request.Namespace, Request: request, Origin: plan.Origin, Destination: plan.Destination,
		Phase: migration.Pending, Timeline: []migration.Step{{Phase: migration.Pending, At: time.Now()}},
		Hold: holds(request), MaxBytesPerSecond: request.MaxBytesPerSecond,
		Progress: migration.Progress{BytesTotal: plan.Bytes, ShardsTotal: plan.Shards},
	}
	if m.Name == "" {
		m.Name = request.Namespace + "-" + uid[:8]
	}
	return m
}

// archive keeps the namespace's last migration, which the next will replace.
func (c *Controller) archive(ctx context.Context, namespace string) error {
	r, _ := c.Journal.Records.Get(namespace)
	if r.Migration == nil || r.Migration.Active() {
		return nil
	}
	_, err := c.Journal.Archive.Update(ctx, r.Migration.UID, func(m *migration.Migration) error {
		*m = *r.Migration
		return nil
	})
	return err
}

// Amend applies an operator's action to a migration that started here.
func (c *Controller) Amend(ctx context.Context, _ fleet.Place, a Amendment) (migration.Status, error) {
	ctx, err := c.Raft.Lead(ctx)
	if err != nil {
		return migration.Status{}, err
	}
	if err := a.Check(); err != nil {
		return migration.Status{}, err
	}
	found := c.known(Query{Name: a.Name})
	if a.Name == "" || len(found) == 0 {
		return migration.Status{}, noSuchMigration(a.Name)
	}
	amended := *found[0]
	if a.Action == migration.DeclareDown {
		if err := c.mayDeclareDown(ctx, &amended, a.Node); err != nil {
			return migration.Status{}, err
		}
	}
	_, err = c.update(ctx, amended.Namespace, func(r *custody.Record) error {
		m := r.Migration
		if m == nil || m.UID != amended.UID {
			if amended.Active() {
				return fault.Conflict.Errorf("migration %s has ended", a.Name)
			}
			m = &amended
		}
		if d := c.driverOf(m.UID); d != nil && a.Action == migration.Cancel && m.Copying() {
			m.Progress = d.live.lastProgress()
		}
		err := m.Amend(a.Amendment, time.Now())
		amended = *m
		return err
	})
	if err != nil {
		return migration.Status{}, err
	}
	return c.status(ctx, &amended), nil
}

func noSuchMigration(name string) error {
	return fault.NotFound.Errorf("there is no migration named %.140q: drover list shows those that are kept", name)
}

func (c *Controller) mayDeclareDown(ctx context.Context, m *migration.Migration, node string) error {
	if nodes := c.Raft.Nodes(); !slices.Contains(nodes, node) {
		return fault.Invalid.Errorf("cluster %s has no node %s; its nodes are %s", c.Self.Cluster, node, strings.Join(nodes, ", "))
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	if _, err := c.Peers.Progress(ctx, fleet.Place{Cluster: c.Self.Cluster, Node: node}, ticketOf(m)); err == nil && !slices.Contains(m.DownNodes, node) {
		return fault.Conflict.Errorf("node %s answers, so it is not down", node)
	}
	return nil
}
