package product_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sources returns the text of the files that match any of the patterns, less tests.
func sources(t *testing.T, patterns ...string) (text string) {
	t.Helper()
	for _, pattern := range patterns {
		files, err := filepath.Glob(filepath.Join(checkout, pattern))
		require.NoError(t, err)
		for _, file := range files {
			if !strings.HasSuffix(file, "_test.go") {
				text += read(t, strings.TrimPrefix(file, checkout))
			}
		}
	}
	return text
}

// firstColumn returns the names that start the rows of the table under a heading.
func firstColumn(t *testing.T, page, heading string) []string {
	t.Helper()
	return submatches(regexp.MustCompile("(?m)^\\| `(\\w+)` \\|"), section(t, page, heading))
}

func TestTheManualHasEveryBlocker(t *testing.T) {
	code := regexp.MustCompile(`(?:Code: +|\w+(?:Unreachable|Mismatch) += |\b(?:add|addPassing|blockerFor)\((?:[\w.]+, )?)"([a-z_]+)"`)
	codes := slices.Compact(submatches(code, sources(t, "usecases/namespacemigration/*.go", "adapters/host/*.go", "internal/allowed/*.go")))
	require.Contains(t, codes, "name_taken")
	assert.Equal(t, codes, firstColumn(t, "move.md", "Blockers"))
}

func TestTheManualHasEveryCondition(t *testing.T) {
	conditions := submatches(regexp.MustCompile(`ConditionType = "(\w+)"`), sources(t, "entities/migration/*.go"))
	require.Contains(t, conditions, "OriginKept")
	assert.Equal(t, conditions, firstColumn(t, "stuck.md", "Conditions"))
}
