package namespacemigration

import (
	"context"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/shardmover"
)

// Authorizer tells the shard mover what the journal allows this node to do.
type Authorizer struct {
	Self    fleet.Place
	Journal Journal
}

// Sending implements shardmover.Authorizer.
func (a Authorizer) Sending(namespace, uid string) (shardmover.JobConfig, bool) {
	r, _ := a.Journal.Records.Get(namespace)
	return jobConfigOf(r.Migration, uid)
}

// Receiving implements shardmover.Authorizer.
func (a Authorizer) Receiving(namespace, uid string) (shardmover.JobConfig, bool) {
	r, _ := a.Journal.Records.Get(namespace)
	arriving := r.Migration
	if in := r.Incoming; r.Role() == custody.RoleIncoming && !in.Discarding {
		arriving = &in.Migration
	}
	config, ok := jobConfigOf(arriving, uid)
	return config, ok && config.Destination == a.Self
}

// Replacing disarms a copy before one of its shards is replaced. The origin has
// done so already, unless it runs an earlier release.
func (a Authorizer) Replacing(ctx context.Context, namespace, uid string) error {
	if r, _ := a.Journal.Records.Get(namespace); r.Incoming == nil || !r.Incoming.Armed {
		return nil
	}
	_, err := a.Journal.Records.Update(ctx, namespace, func(r *custody.Record) error {
		if r.Incoming == nil || r.Incoming.Migration.UID != uid {
			return fault.Conflict.Errorf("migration %.64q has ended on this cluster", uid)
		}
		r.Incoming.Disarm()
		return nil
	})
	return err
}

func jobConfigOf(m *migration.Migration, uid string) (shardmover.JobConfig, bool) {
	if !m.Copying() || m.UID != uid {
		return shardmover.JobConfig{}, false
	}
	return shardmover.JobConfig{Origin: m.Origin, Destination: m.Destination, Run: m.Run, MaxBytesPerSecond: m.MaxBytesPerSecond}, true
}
