package settings

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/cluster/peer"
)

const goodSecret = "hunter2-hunter2-hunter2"

type env map[string]string

func (e env) lookup(name string) (string, bool) {
	value, ok := e[name]
	return value, ok
}

// node is a good node's environment, with changes.
func node(changes env) env {
	e := env{
		nameEnabled: "true", nameCluster: "east", nameListen: "127.0.0.1:7210",
		namePeers: "east=http://127.0.0.1:7210", nameSecret: goodSecret,
	}
	maps.Copy(e, changes)
	return e
}

func TestEnabledAloneGivesTheDefaults(t *testing.T) {
	got, err := Load(env{nameEnabled: "TRUE", namePauseBudget: ""}.lookup)
	require.NoError(t, err)
	assert.Equal(t, Settings{
		Enabled: true, PauseBudget: 2 * time.Second, MaxMigrations: 4, StallTimeout: 5 * time.Minute, Retention: 168 * time.Hour,
		HoldTimeout: 10 * time.Second, HoldMaxRequests: 10000, HoldMaxBytes: 256 << 20, DeletionWorkers: 8, ReceiptRetention: 8760 * time.Hour,
	}, got)
}

func TestWithThePluginOffNothingElseIsRead(t *testing.T) {
	got, err := Load(env{namePeers: "nonsense"}.lookup)
	require.NoError(t, err)
	assert.False(t, got.Enabled)
}

func TestPeersTypedByHandAreUnderstood(t *testing.T) {
	got, err := Load(node(env{
		namePeers: "\uFEFF\"east = http://10.0.0.1:7210/ ,\r\n\teast=HTTP://[::1]:7210//\nwest=https://West.internal,, east=http://10.0.0.1:7210,\"\n",
	}).lookup)
	require.NoError(t, err)
	assert.Equal(t, []peer.Address{
		{Cluster: "east", Host: "10.0.0.1", Port: 7210},
		{Cluster: "east", Host: "::1", Port: 7210},
		{Cluster: "west", Host: "west.internal", Port: 443, TLS: true},
	}, got.Peer.Addresses)
}

func TestANodeWithNoListKnowsItself(t *testing.T) {
	got, err := Load(node(env{namePeers: "", nameListen: ":7300"}).lookup)
	require.NoError(t, err)
	assert.Equal(t, []peer.Address{{Cluster: "east", Host: "127.0.0.1", Port: 7300}}, got.Peer.Addresses)
}

func TestABadValueIsNamedAndNoSecretIsShown(t *testing.T) {
	for name, values := range map[string][]string{
		nameEnabled: {"maybe"},
		nameCluster: {"", "east/1", "north"},
		nameListen:  {"", "7210", "http://0.0.0.0:7210", ":0", ":65536", "a b:1"},
		namePeers: {
			"http://10.0.0.1:7210", "east=10.0.0.1:7210", "east=", "east=ftp://a:1", "east=http://a:0", "east=http://a:99999",
			"east=http://:1", "east=http://a:1/v1", "east=http://user:hunter2@a:1", "east=http://a:1?key=hunter2", goodSecret + "==",
			"east=http://a:1,west=http://a:1", "east=http://a:1;west=http://b:1", strings.Repeat("east=http://a:1,", maxAddresses+1),
		},
		nameSecret:          {"", "hunter2", "hunter2         ", "hunter2-hunter2-hunter2\nmore"},
		nameAlternateSecret: {"hunter2"},
		nameSecretFile:      {"/run/both-are-set"},
		nameCertFile:        {"/run/no-key"},
		nameKeyFile:         {"hunter2"},
		nameCAFile:          {"/no/such/hunter2", t.TempDir(), write(t, "hunter2")},
		nameMutual:          {"true", "sure"},
		namePauseBudget:     {"2", "0s", "-1s", "11m", "10s"},
		nameHoldTimeout:     {"2s", "soon"},

		"DROVER_MAX_MIGRATIONS":            {"0", "-1", "1.5", "99999999999999999999"},
		"DROVER_MAX_HELD_MIGRATIONS":       {"0", "1001", "all"},
		"DROVER_NODE_MAX_BYTES_PER_SECOND": {"-1", "fast", "1,5MiB", "100Mb", "9EiB"},
		"DROVER_STALL_TIMEOUT":             {"0"},
		"DROVER_RETENTION":                 {"7d"},
		"DROVER_HOLD_MAX_REQUESTS":         {"0"},
		"DROVER_HOLD_MAX_BYTES":            {"0"},
		"DROVER_DELETION_WORKERS":          {"257"},
	} {
		for _, value := range values {
			_, err := Load(node(env{name: value}).lookup)
			require.ErrorContains(t, err, name, "%s=%.80q", name, value)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestEveryBadValueIsReportedAtOnce(t *testing.T) {
	_, err := Load(node(env{namePauseBudget: "x", nameSecret: "x"}).lookup)
	require.ErrorContains(t, err, namePauseBudget)
	require.ErrorContains(t, err, nameSecret)
}

func TestPrintedSettingsShowNoSecret(t *testing.T) {
	got, err := Load(node(nil).lookup)
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%+v %#v %+v", got, got, *got.Peer.Secrets), "hunter2")
}

func TestAProxyNeedsOnlyPeersAndASecret(t *testing.T) {
	got, err := LoadProxy(env{namePeers: "east=http://a:1", nameSecret: goodSecret, nameListen: "not for a proxy", nameHoldTimeout: "nor this"}.lookup)
	require.NoError(t, err)
	assert.Empty(t, got.Peer.Listen)

	_, err = LoadProxy(env{}.lookup)
	require.ErrorContains(t, err, namePeers)
	require.ErrorContains(t, err, nameSecret)
}

func TestAnUnknownVariableIsWarnedAboutWithoutItsValue(t *testing.T) {
	warnings := Warnings([]string{"PATH=/bin", "DROVER_PEERS=x", "DROVER_TEST_DRIVER=docker", "DROVER_PEER_SECERT=hunter2"})
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "DROVER_PEER_SECERT")
	assert.NotContains(t, warnings[0], "hunter2")
}

func TestTheReferenceListsEverySettingWithItsDefault(t *testing.T) {
	page, err := os.ReadFile("../../docs/settings.md")
	require.NoError(t, err)
	var documented, actual []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(DROVER_\\w+)` \\|([^|]*)\\|([^|]*)\\|").FindAllStringSubmatch(string(page), -1) {
		documented = append(documented, fmt.Sprint(row[1], " default=", strings.Trim(row[2], " `"), " proxy=", strings.TrimSpace(row[3]) == "yes"))
	}
	for _, s := range table(new(draft)) {
		actual = append(actual, fmt.Sprint(s.name, " default=", s.fallback, " proxy=", s.proxy))
	}
	assert.ElementsMatch(t, actual, documented)
}

func TestOperatorGroupsAreABoundedListOfNames(t *testing.T) {
	const name = "DROVER_OPERATOR_GROUPS"
	got, err := Load(node(env{name: " on-call, Site Reliability ,,"}).lookup)
	require.NoError(t, err)
	assert.Equal(t, []string{"on-call", "Site Reliability"}, got.OperatorGroups)

	for text, limit := range map[string]string{strings.Repeat("g,", 257): "256 names", strings.Repeat("g", 257): "256 bytes"} {
		_, err := Load(node(env{name: text}).lookup)
		assert.ErrorContains(t, err, name)
		assert.ErrorContains(t, err, limit)
	}
}
