package settings

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/droverdb/drover/cluster/peer"
)

const (
	eastEntry   = "east=http://10.0.0.1:7210"
	westEntry   = "west=https://west.internal:7210"
	bothEntries = eastEntry + "," + westEntry
)

func written(list []peer.Address) string { return lacking(list, nil) }

func TestAPeersFileIsReadAsPeopleSaveIt(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(eastEntry + "\r\n" + westEntry + "\r\n")
	require.NoError(t, err)
	for name, content := range map[string]string{
		"one line":           bothEntries,
		"a line each":        eastEntry + "\n" + westEntry + "\n",
		"Notepad":            "\uFEFF" + eastEntry + "\r\n\r\n" + westEntry + "\r\n\x1a",
		"old Mac":            eastEntry + "\r" + westEntry,
		"PowerShell":         wide,
		"comments":           "# für später\n  " + eastEntry + " # rack 4, row 2\n#north=http://10.0.2.1:7210\n" + westEntry + ",# new",
		"a Latin-1 comment":  "# f\xfcr\n" + bothEntries,
		"quotes and commas":  `"` + eastEntry + `",` + "\n'" + westEntry + "'\n",
		"spaces":             "east = http://10.0.0.1:7210/\u00a0\n\t" + westEntry + "\u200B",
		"an env file's line": `export DROVER_PEERS="` + bothEntries + `"`,
		"quoted URLs":        `east="http://10.0.0.1:7210"` + "\nwest = 'https://west.internal:7210'",
		"a repeated line":    bothEntries + "\n" + eastEntry,
	} {
		list, err := parsePeersFile([]byte(content))
		require.NoError(t, err, name)
		assert.Equal(t, bothEntries, written(list), name)
	}
}

func TestABadPeersFileStopsTheStart(t *testing.T) {
	for path, says := range map[string]string{
		write(t, "# nothing yet\n"):                               "lists no peer",
		write(t, eastEntry+"\n\nwest http://w:1"):                 "line 3, entry 1",
		write(t, eastEntry+"\nwest=http://10.0.0.1:7210"):         "listed earlier with another cluster",
		write(t, eastEntry+"\nwest=http://me:hunter2@w:1"):        "no user, password",
		write(t, goodSecret):                                      "line 1",
		write(t, "e\x00a\x00"):                                    "not text",
		write(t, westEntry):                                       "no entry for this cluster",
		write(t, strings.Repeat(eastEntry+"\n", maxFileBytes/20)): "larger than",
		t.TempDir(): "not a regular file",
		bothEntries: "no such file",
	} {
		_, err := Load(node(env{namePeers: "", namePeersFile: path}).lookup)
		require.ErrorContains(t, err, namePeersFile)
		assert.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	good := write(t, bothEntries)
	_, err := Load(node(env{namePeersFile: good}).lookup)
	assert.ErrorContains(t, err, "both set")
	_, err = LoadProxy(node(env{namePeersFile: good}).lookup)
	assert.ErrorContains(t, err, "both set")
	_, err = Load(env{nameEnabled: "true", namePeersFile: good}.lookup)
	assert.ErrorContains(t, err, nameListen)
}

// followed is a node's file while it is followed, in a bubble's time.
type followed struct {
	*PeersFile
	log *test.Hook

	mu   sync.Mutex
	used []string
}

func follow(t *testing.T, path string) *followed {
	loaded, err := Load(node(env{namePeers: "", namePeersFile: path}).lookup)
	require.NoError(t, err)
	logger, hook := test.NewNullLogger()
	f := &followed{PeersFile: loaded.Peer.File, log: hook}
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	go func() {
		_ = f.Follow(ctx, logger, func(list []peer.Address) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.used = append(f.used, written(list))
		})
	}()
	time.Sleep(peersFileEvery / 2)
	return f
}

// after returns the lists that have been used once there have been so many more reads.
func (f *followed) after(reads int) []string {
	time.Sleep(time.Duration(reads) * peersFileEvery)
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.used
}

func TestAFileThatIsBeingWrittenIsNotBelieved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const whole = bothEntries + ",north=http://10.0.2.1:7210"
		path := write(t, bothEntries)
		f := follow(t, path)
		for _, sofar := range []string{"", eastEntry, whole[:len(whole)-2], whole} {
			require.NoError(t, os.WriteFile(path, []byte(sofar), 0o600))
			require.Empty(t, f.after(1))
			require.Empty(t, f.Problem())
		}
		assert.Equal(t, []string{whole}, f.after(1))
		assert.Equal(t, []string{whole}, f.after(10))
	})
}

func TestABadFileIsReportedAndTheLastGoodListStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := write(t, eastEntry)
		f := follow(t, path)
		require.NoError(t, os.WriteFile(path, []byte(westEntry), 0o600))
		assert.Empty(t, f.after(10))
		assert.Contains(t, f.Problem(), "no entry for this cluster")
		require.Len(t, f.log.AllEntries(), 1)
		assert.Equal(t, logrus.ErrorLevel, f.log.LastEntry().Level)

		require.NoError(t, os.Remove(path))
		assert.Empty(t, f.after(2))
		assert.Contains(t, f.Problem(), "no such file")

		require.NoError(t, os.WriteFile(path, []byte(bothEntries), 0o600))
		assert.Equal(t, []string{bothEntries}, f.after(2))
		assert.Empty(t, f.Problem())
	})
}

// The kubelet links each file to ..data/NAME, and renames a new link over ..data.
func TestAConfigMapIsFollowedThroughItsLinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mount := t.TempDir()
		publish := func(content string) {
			require.NoError(t, os.Symlink(filepath.Dir(write(t, content)), filepath.Join(mount, "..data_tmp")))
			require.NoError(t, os.Rename(filepath.Join(mount, "..data_tmp"), filepath.Join(mount, "..data")))
		}
		publish(eastEntry)
		require.NoError(t, os.Symlink("..data/file", filepath.Join(mount, "peers")))
		f := follow(t, filepath.Join(mount, "peers"))
		publish(bothEntries)
		assert.Equal(t, []string{bothEntries}, f.after(2))
	})
}
