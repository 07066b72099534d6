package shardfiles_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/fault"
)

func TestADiskThatRefusesHardLinksIsNamedAndNotTriedAgain(t *testing.T) {
	live := sample().write(t, t.TempDir())
	elsewhere, err := os.MkdirTemp("/dev/shm", "drover-") //nolint:usetesting // It must be on another file system.
	if err != nil {
		t.Skip("there is no second file system: ", err)
	}
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(elsewhere)) })
	if os.Link(filepath.Join(live, segment), filepath.Join(elsewhere, "probe")) == nil {
		t.Skip("there is no second file system")
	}
	_, err = shardfiles.Freeze(live, filepath.Join(elsewhere, "frozen"))
	require.ErrorContains(t, err, "cannot make hard links in its data folder")
	require.Equal(t, fault.Permanent, fault.KindOf(err))
}
