package host

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheSweepRemovesOneNamespacesFoldersOnly(t *testing.T) {
	acmes := []string{
		"acme:doc/t1/objects",
		"acme:doc.1700000000.0a1b2c3d.deleteme/t1/objects",
		".backup.tmp/acme:Doc/acme:doc/t1/objects",
	}
	backups := []string{
		"__DELETE_ME_AFTER_BACKUP__acme:old/t1/objects",
		".backup-staging-a-very-long-backup-n-0123456789ab/acme:doc/t1/objects",
	}
	others := []string{
		"acme2:doc/t1/objects",
		"acme-eu:doc/t1/objects",
		"my-acme:doc/acme/objects",
		"__DELETE_ME_AFTER_BACKUP__acme2:doc/t1/objects",
		".backup.tmp/acme2:Doc/acme2:doc/t1/objects",
		".backup-staging-b-my-acme:doc-0123456789ab/my-acme:doc/t1/objects",
		".drover/acme:doc/t1/objects",
		"raft/raft.db",
	}
	root := t.TempDir()
	for _, file := range slices.Concat(acmes, backups, others) {
		require.NoError(t, os.MkdirAll(filepath.Join(root, filepath.Dir(file)), 0o750))
		require.NoError(t, os.WriteFile(filepath.Join(root, file), nil, 0o600))
	}
	left := func() (files []string) {
		require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files = append(files, path)
			}
			return err
		}))
		return files
	}

	require.ErrorContains(t, removeLeftovers(root, "acme", true), "running backup")
	assert.ElementsMatch(t, slices.Concat(backups, others), left())

	require.NoError(t, removeLeftovers(root, "acme", false))
	assert.ElementsMatch(t, others, left())
}
