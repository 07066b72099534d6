package fault

import (
	"fmt"
	"runtime/debug"
)

// Panic is a recovered panic. The stack is for the log, not for a status.
type Panic struct { //nolint:errname // It is read as fault.Panic.
	Value string
	Stack string
}

func (p *Panic) Error() string { return "panic in Drover: " + p.Value }

// Contain runs work and turns a panic in it into a *Panic. Every goroutine of
// the plugin runs under it, because the plugin shares the database's process.
func Contain(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Panic{Value: fmt.Sprint(value), Stack: string(debug.Stack())}
		}
	}()
	return work()
}
