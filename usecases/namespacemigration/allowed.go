package namespacemigration

import (
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/allowed"
)

// notAllowed has a blocker if the namespace's policy does not allow a move's destination.
func notAllowed(r custody.Record, m *migration.Migration) migration.Blockers {
	return allowed.Blockers(m.Namespace, r.Policy(), m.Destination.Cluster)
}

// checkAllowed fails a running move whose policy has changed. The policy lies in the
// record that the commit writes, so of a change and the commit exactly one comes first.
func checkAllowed(r custody.Record, m *migration.Migration) error {
	if blockers := notAllowed(r, m); len(blockers) > 0 {
		return fault.Permanent.Errorf("%s: %w", blockers[0].Code, blockers)
	}
	return nil
}
