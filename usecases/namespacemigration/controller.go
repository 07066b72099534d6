package namespacemigration

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/migration"
)

// Controller runs, on a cluster's leader, the migrations that start there.
type Controller struct {
	*Cluster
	observer Observer
	// admitting makes the check of a name and its use one step.
	admitting sync.Mutex

	mu      sync.Mutex
	drivers map[string]*driver
	// admitted has the time at which this node let a migration in, until it has a driver.
	admitted map[string]time.Time
}

// NewController returns a controller. Run it for each term that this node leads.
func NewController(cluster *Cluster, observer Observer) *Controller {
	return &Controller{Cluster: cluster, observer: observer, drivers: map[string]*driver{}, admitted: map[string]time.Time{}}
}

// Run keeps a driver on every unfinished migration until the term's context
// ends, and then waits for them.
func (c *Controller) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		next := c.Journal.Changed()
		for _, record := range c.unfinished() {
			if d := c.enlist(record.Migration); d != nil {
				running.Go(func() {
					defer c.dismiss(d)
					d.drive(ctx)
				})
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-next:
		}
	}
}

func (c *Controller) enlist(m *migration.Migration) *driver {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !m.Active() || c.drivers[m.UID] != nil {
		return nil
	}
	d := newDriver(c, m)
	// Any other driver would have raised the run before it did anything.
	if at, ours := c.admitted[m.UID]; ours && m.Run == 1 {
		d.beginRun(m)
		d.checked = at
	}
	delete(c.admitted, m.UID)
	c.drivers[m.UID] = d
	return d
}

// noteAdmitted also forgets the admissions whose write was lost.
func (c *Controller) noteAdmitted(uid string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.admitted, func(_ string, at time.Time) bool { return time.Since(at) > preflightLasts })
	c.admitted[uid] = time.Now()
}

func (c *Controller) dismiss(d *driver) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.drivers, d.uid)
}

func (c *Controller) driverOf(uid string) *driver {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.drivers[uid]
}
