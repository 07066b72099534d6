package host

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/google/uuid"
	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/cluster/replication/changelog"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/shardmover"
)

// image implements shardmover.Image.
type image struct {
	*watch
	*shardfiles.Frozen
	tally shard.Tally
}

func (i *image) Manifest() shard.Manifest {
	return shard.Manifest{Shard: i.id, Active: i.log != nil, Files: i.Files()}
}

func (i *image) Tally() shard.Tally           { return i.tally }
func (i *image) DropFiles()                   { i.Remove() }
func (i *image) HoldWrites() (release func()) { return i.holdWrites() }

func (i *image) Close() {
	i.watch.Close()
	i.Remove()
}

func (i *image) Changes(ctx context.Context, after, upTo uint64, limit shardmover.Limit) (changes []shard.Change, reached uint64, err error) {
	defer func() {
		if errors.Is(err, changelog.ErrLogDeactivated) || errors.Is(err, fs.ErrNotExist) {
			err = shardmover.ErrLost
		}
	}()
	tailer, err := i.log.NewTailerWithCap(after, upTo)
	if err != nil {
		return nil, after, err
	}
	defer tailer.Close()
	places, bytes := map[uuid.UUID]int{}, 0
	for reached = after; reached < upTo && len(changes) < limit.Changes && bytes < limit.Bytes; {
		entry, err := tailer.Next(ctx)
		if err != nil {
			return nil, after, err
		}
		reached = entry.LSN
		change := shard.Change{ID: entry.UUID, Object: entry.Payload, Sum: shard.SumObject(entry.Payload)}
		if entry.IsDelete {
			change = shard.Change{ID: entry.UUID, AtMillis: entry.UpdateTimeMillis}
		}
		if place, ok := places[change.ID]; ok {
			bytes -= len(changes[place].Object)
			changes[place] = change
		} else {
			places[change.ID], changes = len(changes), append(changes, change)
		}
		bytes += len(change.Object)
	}
	return changes, reached, nil
}

func (i *image) FirstIndexed(gaps []shard.Gap) (first shard.Gap, found bool, err error) {
	err = i.useWatched(context.Background(), func(open db.ShardLike) error {
		x := indexesOf(open, i.id.Collection)
		for _, gap := range gaps {
			stored, err := x.objects.Get(gap.ID[:])
			if err != nil {
				return err
			}
			if len(stored) == 0 {
				continue // It has been deleted since, and the replay will delete it.
			}
			lacking, err := x.lacking(gap.ID, stored, false)
			if err != nil {
				return err
			}
			if !slices.Contains(lacking, gap.Index) {
				first, found = gap, true
				return nil
			}
		}
		return nil
	})
	return first, found, err
}
