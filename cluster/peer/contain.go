package peer

import (
	"errors"
	"net/http"

	"github.com/droverdb/drover/entities/fault"
)

// contain runs work under fault.Contain, and reports a panic in it.
func contain(config Config, work func() error) error {
	returned := false
	err := fault.Contain(func() error {
		err := work()
		returned = true
		return err
	})
	// A reverse proxy panics with ErrAbortHandler when its client has gone.
	if p, ok := errors.AsType[*fault.Panic](err); ok && !returned && p.Value != http.ErrAbortHandler.Error() {
		config.Observer.Panicked()
		config.Logger.WithField("stack", p.Stack).Error(p.Error())
	}
	return err
}
