package clusters

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/test/harness"
)

const backupsPath = "/v1/backups/filesystem"

// backupAndRestore copies the collection through an uncompressed backup on the
// local disk. The host restores it only into a node with namespaces off.
func (s *stage) backupAndRestore(ctx context.Context) (m sample, err error) {
	plain, err := harness.Start(ctx, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "plain", Nodes: 1, NodeNames: []string{s.owner.Name}, PluginOff: true}},
		Env:      s.backupSettings().With(harness.Env{"NAMESPACES_ENABLED": "false"}),
		Driver:   harness.Processes,
		Output:   io.Discard,
	})
	if err != nil {
		return m, err
	}
	id, target := s.newName("backup-"), plain.Clusters[0].Nodes[0]
	defer func() { err = errors.Join(err, plain.Close(), os.RemoveAll(filepath.Join(s.backupDir(), id))) }()

	err = s.measureLive(ctx, &m, target, plain.RootKey, func() error {
		began := time.Now()
		backup := models.BackupCreateRequest{
			ID: id, Include: []string{s.namespace + ":" + collection},
			Config: &models.BackupConfig{CompressionLevel: models.BackupConfigCompressionLevelNoCompression, CPUPercentage: 80},
		}
		if err := s.owner.Root().Do(ctx, http.MethodPost, backupsPath, backup, nil); err != nil {
			return err
		}
		if err := awaitSuccess(ctx, s.owner.Root(), backupsPath+"/"+id); err != nil {
			return err
		}
		m.StoredSeconds = time.Since(began).Seconds()
		restore := backupsPath + "/" + id + "/restore"
		if err := target.Root().Do(ctx, http.MethodPost, restore, models.BackupRestoreRequest{Config: &models.RestoreConfig{CPUPercentage: 80}}, nil); err != nil {
			return err
		}
		if err := awaitSuccess(ctx, target.Root(), restore); err != nil {
			return err
		}
		return s.set.checkLoaded(ctx, target.Root(), collection)
	})
	return m, err
}

func awaitSuccess(ctx context.Context, client *harness.Client, path string) error {
	for began := time.Now(); ; {
		var job struct{ Status, Error string }
		if err := client.Do(ctx, http.MethodGet, path, nil, &job); err != nil {
			return err
		}
		switch job.Status {
		case "SUCCESS":
			return nil
		case "FAILED", "CANCELED":
			return fmt.Errorf("%s is %s: %s", path, job.Status, job.Error)
		}
		if err := event.Wait(ctx, nil, pollGap(began)); err != nil {
			return err
		}
	}
}
