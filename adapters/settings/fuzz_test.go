package settings

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
)

// FuzzValue gives one text to every setting that names no file.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{"", "true", "4", "-0", "1e3", "1.5s", "9223372036854775807h", "256 MiB", "1e30", "NaN", ":7210", "[::1]:1", "\x00", "\uFEFF\uFEFF"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range table(new(draft)) {
			if strings.HasSuffix(s.name, "_FILE") {
				continue
			}
			got, err := Load(node(env{s.name: text}).lookup)
			if err != nil {
				require.ErrorContains(t, err, s.name)
				require.Less(t, len(err.Error()), 2000)
			} else if got.Enabled {
				require.Greater(t, got.HoldTimeout, got.PauseBudget)
				require.Positive(t, min(int64(got.PauseBudget), got.HoldMaxBytes, int64(got.MaxMigrations), int64(got.DeletionWorkers)))
				require.GreaterOrEqual(t, got.NodeMaxBytesPerSecond, int64(0))
			}
		}
	})
}

// FuzzPeers checks that a list means the same when it is written out again.
func FuzzPeers(f *testing.F) {
	for _, seed := range []string{
		examplePeers, " a = http://b/ ,\r\n", "a=https://[::1]", "a=http://[::1", "a=http://u:p@b", "=,=", "a=http://b:1,a=https://b:1", "a=http://%41", "a=http:b",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, second []peer.Address
		if addresses(&first)(text) != nil {
			return
		}
		var written []string
		for _, a := range first {
			require.NoError(t, fleet.CheckName("cluster", a.Cluster))
			require.NotZero(t, a.Port)
			written = append(written, a.Cluster+"="+a.String())
		}
		require.NoError(t, addresses(&second)(strings.Join(written, ",")))
		require.Equal(t, first, second)
	})
}

// FuzzSecretFile checks that a line of a file is the secret that the same text
// would be in a variable.
func FuzzSecretFile(f *testing.F) {
	for _, seed := range []string{goodSecret, "\uFEFF" + goodSecret + "\r\n\r\n", goodSecret + "\r" + goodSecret, "ééééééééééééééé", "\xff", "a b c d e f g h i j"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		secrets, err := parseSecrets(content)
		require.Equal(t, err == nil, len(secrets) > 0)
		for _, secret := range secrets {
			require.GreaterOrEqual(t, utf8.RuneCountInString(secret), minSecretLength)
			got, err := Load(node(env{nameSecret: secret}).lookup)
			require.NoError(t, err)
			same, err := got.Peer.Secrets.Current()
			require.NoError(t, err)
			require.Equal(t, []string{secret}, same)
		}
	})
}
