package hostversion_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/release"
	"github.com/droverdb/drover/internal/hostversion"
)

func TestTheManualListsTheAllowedPairs(t *testing.T) {
	page, err := os.ReadFile("../../docs/versions.md")
	require.NoError(t, err)
	var listed []hostversion.Pair
	for _, row := range regexp.MustCompile("(?m)^\\| `([\\d.]+)` \\| `([\\d.]+)` \\|$").FindAllStringSubmatch(string(page), -1) {
		listed = append(listed, hostversion.Pair{From: row[1], To: row[2]})
	}
	assert.Equal(t, hostversion.Upgrades(), listed)
}

func TestOnlyEqualVersionsAndListedUpgradesAreAllowed(t *testing.T) {
	for _, c := range []struct {
		from, to       string
		allowed, warns bool
	}{
		{"1.39.0", release.HostVersion, true, true},
		{"1.39.0", "1.39.0", true, false},
		{"1.39.3", "1.39.3", true, false},
		{"1.39.3", "1.39.0", false, false},
		{"1.39.1", "1.39.3", false, false},
		{"1.39.3", "1.40.0", false, false},
		{"", "1.39.3", false, false},
	} {
		assert.Equal(t, c.allowed, hostversion.Allowed(c.from, c.to), "%q to %q", c.from, c.to)
		assert.Equal(t, c.warns, hostversion.Warning(c.from, c.to) != "", "%q to %q", c.from, c.to)
	}
}
