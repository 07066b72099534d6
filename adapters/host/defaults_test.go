package host

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReindexingIsTurnedOnUnlessTheOperatorHasSetIt(t *testing.T) {
	for name, c := range map[string]struct{ env, file, content, want string }{
		"nothing set":             {file: "c.yaml", want: "true"},
		"a file that is silent":   {file: "c.yaml", content: "debug: true", want: "true"},
		"off in the environment":  {env: "false", file: "c.yaml", want: "false"},
		"off in a YAML file":      {file: "c.yaml", content: "runtime_reindex_enabled: false"},
		"off in a JSON file":      {file: "c.json", content: "{\n\t\"Runtime_Reindex_Enabled\": false\n}"},
		"on in spite of the file": {env: "on", file: "c.yaml", content: "runtime_reindex_enabled: false", want: "on"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(reindexSetting, c.env)
			path := filepath.Join(t.TempDir(), c.file)
			require.NoError(t, os.WriteFile(path, []byte(c.content), 0o600))
			s, err := NewServer([]string{"--config-file", path})
			require.NoError(t, err)

			require.NoError(t, keepReindexOn(s.api))

			assert.Equal(t, c.want, os.Getenv(reindexSetting))
		})
	}
}
