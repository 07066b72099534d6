package custody

import (
	"time"

	"github.com/droverdb/drover/entities/fault"
)

// CheckOpen refuses a change to a namespace that is Closed. It is for callers with the
// permission to know of the deletion.
func (r Record) CheckOpen() error {
	switch {
	case !r.Closed():
		return nil
	case r.Deletion.InGrace():
		return fault.Conflict.Errorf("namespace %s is deleted, and keeps its name and its data until %s; nothing was changed: to get it back, run `drover undelete %[1]s`",
			r.Namespace, r.Deletion.DueAt.Format(time.RFC3339))
	case r.Deletion.IsFinal():
		return fault.Conflict.Errorf("namespace %s is being deleted", r.Namespace)
	}
	return fault.Conflict.Errorf("the deletion of namespace %s is being undone, and nothing was changed: try again", r.Namespace)
}
