// Package metrics turns what Drover's parts report to their observer ports
// into Prometheus metrics. Each part has a file, and a constructor that takes
// the registry: on a node, the host's default one.
//
// Every label has a bounded set of values, which come from the code or from
// the settings. A namespace's name is in a label only where that is capped.
package metrics

import (
	"context"
	"errors"

	"github.com/droverdb/drover/entities/fault"
)

// prefix starts the name of every metric.
const prefix = "drover"

// outcome is the label of an error. A kind can come from a peer, so only the
// known ones pass.
func outcome(err error) string {
	if err == nil {
		return "ok"
	}
	if errors.Is(err, context.Canceled) {
		return "cancelled"
	}
	switch kind := fault.KindOf(err); kind {
	case fault.Invalid, fault.NotFound, fault.Conflict, fault.NotLeader, fault.Unavailable, fault.Permanent:
		return string(kind)
	default:
		return "error"
	}
}
