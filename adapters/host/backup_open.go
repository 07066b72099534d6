package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/weaviate/weaviate/entities/modulecapabilities"

	"github.com/droverdb/drover/adapters/host/internal/backups"
	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/namespacesnapshot"
)

var _ namespacesnapshot.BackupReader = snapshotStorage{}

// OpenBackup implements namespacesnapshot.BackupReader.
func (s snapshotStorage) OpenBackup(ctx context.Context, source snapshot.BackupSource, namespace string) (snapshot.Backup, error) {
	modules := s.host.state.Modules
	backend, err := modules.BackupBackend(source.Backend, modulecapabilities.BackendUseCaseBackup)
	if err != nil {
		var enabled []string
		for _, b := range modules.EnabledBackupBackends() {
			enabled = append(enabled, b.Name())
		}
		return snapshot.Backup{}, fault.Invalid.Errorf("the node has no backend %s, only [%s]: add its module to ENABLE_MODULES on every node", source.Backend, strings.Join(enabled, ", "))
	}
	found, err := backups.Open(ctx, backend, source)
	if err != nil {
		return snapshot.Backup{}, err
	}
	reading := backupReading{host: s.host, from: source.Namespace, namespace: namespace}
	opened, err := reading.read(found)
	opened.Stage = func(ctx context.Context, uid string, index int, as shard.ID, meter snapshot.Meter) (shard.Manifest, error) {
		m := shard.Manifest{Shard: as, Active: reading.images[index].Active}
		return s.unpack(ctx, uid, m, reading.replicas[index], meter)
	}
	return opened, err
}

// unpack stages a replica's files durably, and adds them to its manifest.
func (s snapshotStorage) unpack(ctx context.Context, uid string, m shard.Manifest, replica *backups.Shard, meter snapshot.Meter) (_ shard.Manifest, err error) {
	staging := s.stagingOf(uid, m.Shard)
	defer func() {
		// Not left to the undo, which a full disk would keep from being recorded.
		if err = shardfiles.NameFullDisk(err); err != nil {
			err = errors.Join(err, os.RemoveAll(staging))
		}
	}()
	if err := errors.Join(os.RemoveAll(staging), os.MkdirAll(staging, 0o777)); err != nil { //nolint:gosec // The host's own mode.
		return m, err
	}
	reserve := &diskReserveReader{host: s.host}
	if m.Files, err = replica.Unpack(ctx, staging, func(content io.Reader) io.Reader {
		reserve.from = content
		return meteredReader(func(into []byte) (int, error) {
			size, err := reserve.Read(into)
			if err := meter.Sending(ctx, size); err != nil {
				return 0, err
			}
			meter.Stored(int64(size))
			return size, err
		})
	}); err != nil {
		return m, fmt.Errorf("unpack it: %w", err)
	}
	return m, shardfiles.Sync(ctx, staging, time.Time{})
}

type meteredReader func([]byte) (int, error)

func (r meteredReader) Read(into []byte) (int, error) { return r(into) }
