package shardfiles

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestAFileIsFreedOnlyWhenNothingElseLeadsToIt(t *testing.T) {
	const size = 2*freeBytes + 1
	for name, use := range map[string]func(t *testing.T, path string) (end func() error){
		"another name": func(t *testing.T, path string) func() error {
			link := filepath.Join(t.TempDir(), "link")
			require.NoError(t, os.Link(path, link))
			return func() error { return os.Remove(link) }
		},
		"a reader": func(t *testing.T, path string) func() error {
			reader, err := os.Open(path)
			require.NoError(t, err)
			return reader.Close
		},
		"a mapping": func(t *testing.T, path string) func() error {
			reader, err := os.Open(path)
			require.NoError(t, err)
			defer reader.Close()
			mapped, err := unix.Mmap(int(reader.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
			require.NoError(t, err)
			return func() error { return unix.Munmap(mapped) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			if !freesInOneStep(folder) {
				t.Skip("the temporary folder is not on ext4")
			}
			path := filepath.Join(folder, "segment")
			require.NoError(t, os.WriteFile(path, nil, 0o600))
			require.NoError(t, os.Truncate(path, size))
			f := &Freer{running: true}
			f.Expect(t.Context(), folder)
			f.Expect(t.Context(), folder)
			require.Len(t, f.kept, 1)
			// A duplicate is the same open file, and outlives the Freer's descriptor.
			same, err := unix.Dup(int(f.kept[0].Fd()))
			require.NoError(t, err)
			defer func() { _ = unix.Close(same) }()
			sizeAfterALook := func() int64 {
				f.freeDeleted(t.Context())
				var stat unix.Stat_t
				require.NoError(t, unix.Fstat(same, &stat))
				return stat.Size
			}

			assert.EqualValues(t, size, sizeAfterALook(), "it has not been deleted")
			end := use(t, path)
			require.NoError(t, os.Remove(path))
			assert.EqualValues(t, size, sizeAfterALook())
			require.NoError(t, end())
			assert.Zero(t, sizeAfterALook())
			assert.Empty(t, f.kept)
		})
	}
}
