package stores

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/internal/snapshot"
)

var writeFormat = flag.Bool("write-format", false, "write the present format's stores to testdata, if they are not there")

// fixtureKey protects nothing but testdata.
const fixtureKey = "AGE-SECRET-KEY-1C93FZ2PP4DZSSS6GYMZUGR8UG27CGF4CR7JMTMVM2SCGN42Y0FCSY6G4V7"

// A folder of testdata never changes: it stands for what operators have stored.
func TestEveryFormatIsStillRead(t *testing.T) {
	k, ok := parseKey(fixtureKey)
	require.True(t, ok)
	open := func(folder string) map[string]snapshot.Store {
		shared := newFolder(filepath.Join(folder, "store"))
		return map[string]snapshot.Store{
			"local": NewLocal(filepath.Join(folder, "local")), "clear": newRemote("vault", shared, nil), "encrypted": newRemote("vault", shared, keyring{k}),
		}
	}
	sample := func(uid string) source {
		s := newSource(t, uid, noise(1, 100), noise(2, 200))
		if uid != "local" {
			s = newSource(t, uid, noise(1, 100), noise(2, 200), append(make([]byte, chunkBytes), 1))
		}
		return s
	}
	for format := 1; format <= snapshot.Format; format++ {
		folder := filepath.Join("testdata", fmt.Sprint("format-", format))
		if _, err := os.Stat(folder); *writeFormat && format == snapshot.Format && err != nil {
			require.NoError(t, os.MkdirAll(filepath.Join(folder, "store"), 0o750))
			for uid, store := range open(folder) {
				sample(uid).putInto(t, store)
			}
		}
		copied := t.TempDir()
		require.NoError(t, os.CopyFS(copied, os.DirFS(folder)))
		for uid, store := range open(copied) {
			sample(uid).requireIn(t, store)
		}
	}
}
