package namespacemigration

import (
	"context"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
)

const (
	// maxDaysAhead bounds the time of a cutover. Until then the origin logs every write.
	maxDaysAhead = 30
	// lateAfter allows for the rounds that any cutover begins with.
	lateAfter = 5 * time.Second
)

// AllowTimedCutovers lets the service take requests that have a time. require
// refuses an origin with a node that would ignore the time, and cut over at once.
func (s *Service) AllowTimedCutovers(require func(ctx context.Context, cluster string) error) {
	s.requireTimed = &require
}

func (s *Service) mayTime(ctx context.Context, origin string, request migration.Request) error {
	switch {
	case request.CutoverAt.IsZero():
		return nil
	case s.requireTimed == nil:
		return fault.Invalid.Errorf("this node cannot take a move with cutover_at")
	}
	return (*s.requireTimed)(ctx, origin)
}

// checkTime is for a new request. One that is sent again finds its migration at any time.
func (c *Controller) checkTime(request migration.Request) error {
	switch at, now := request.CutoverAt, time.Now(); {
	case at.IsZero():
	case at.Before(now):
		return fault.Invalid.Errorf("the cutover's time, %s, is in the past: it is %s on %s; name a later one, or none to move now", spell(at), spell(now), c.Self.Cluster)
	case at.After(now.AddDate(0, 0, maxDaysAhead)):
		return fault.Invalid.Errorf("the cutover's time, %s, is more than %d days ahead: ask again nearer the time", spell(at), maxDaysAhead)
	}
	return nil
}

func timeWarnings(request migration.Request, plan migration.Plan) []string {
	takes := time.Duration(plan.EstimatedSeconds * float64(time.Second))
	if request.CutoverAt.IsZero() || takes <= time.Until(request.CutoverAt) {
		return nil
	}
	return []string{fmt.Sprintf("the copy takes about %s, so it may not be ready at %s, and would then cut over as soon as it is", takes.Round(time.Second), spell(request.CutoverAt))}
}

// holds reports whether a request's migration begins as a held one.
func holds(request migration.Request) bool { return request.Hold || !request.CutoverAt.IsZero() }

func due(m *migration.Migration) bool {
	return !m.Request.CutoverAt.IsZero() && !time.Now().Before(m.Request.CutoverAt)
}

// endHold does what an operator's cutover does. It is journalled, so a later leader with a slower clock goes on too.
func (d *driver) endHold(ctx context.Context) error {
	_, err := d.record(ctx, func(_ *custody.Record, m *migration.Migration) error {
		m.Hold = false
		return nil
	})
	return err
}

// holdConditions says what a migration that is not being undone waits for, or has missed.
func holdConditions(m *migration.Migration) []migration.Condition {
	one := func(kind migration.ConditionType, format string, args ...any) []migration.Condition {
		return []migration.Condition{{Type: kind, Message: fmt.Sprintf(format, args...)}}
	}
	switch at := m.Request.CutoverAt; {
	case at.IsZero() && m.Hold && m.Phase == migration.Ready:
		return one(migration.Held, "caught up; to switch, run: drover cutover %s", m.Name)
	case at.IsZero() || m.Phase.Committed():
	case time.Since(at) > lateAfter:
		return one(migration.Late, "it was to cut over at %s, and does so as soon as it can; to stop that, run: drover cancel %s", spell(at), m.Name)
	case m.Hold && m.Phase == migration.Ready:
		return one(migration.Scheduled, "caught up; it cuts over at %s", spell(at))
	case m.Hold:
		return one(migration.Scheduled, "it cuts over at %s, or as soon after that as it has caught up", spell(at))
	}
	return nil
}

func spell(at time.Time) string { return at.UTC().Format(time.RFC3339) }
