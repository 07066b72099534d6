// Package contained starts goroutines whose panic becomes an error, because the
// plugin shares the database's process.
package contained

import (
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/fault"
)

// Go runs work in a group, under fault.Contain.
func Go(group *errgroup.Group, work func() error) {
	group.Go(func() error { return fault.Contain(work) })
}
