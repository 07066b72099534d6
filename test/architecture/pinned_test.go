package architecture_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A replace would fork the host, and `go install` refuses a module that has one.
func TestNoModuleIsReplacedOrVendored(t *testing.T) {
	file := filepath.Join(root, "go.mod")
	require.FileExists(t, file) // This also makes Go's test cache watch it.
	edit := exec.CommandContext(t.Context(), "go", "mod", "edit", "-json", file)
	edit.Stderr = os.Stderr
	printed, err := edit.Output()
	require.NoError(t, err)

	type module struct{ Path string }
	var parsed struct {
		Require []module
		Replace []struct{ Old module }
	}
	require.NoError(t, json.Unmarshal(printed, &parsed))
	assert.Contains(t, parsed.Require, module{"github.com/weaviate/weaviate"})
	assert.Empty(t, parsed.Replace)
	assert.NoDirExists(t, filepath.Join(root, "vendor"))
	assert.NoFileExists(t, filepath.Join(root, "go.work"))
}
