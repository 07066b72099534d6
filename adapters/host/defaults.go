package host

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/weaviate/weaviate/adapters/handlers/rest/operations"
	"github.com/weaviate/weaviate/usecases/config"
	"gopkg.in/yaml.v3"
)

const reindexSetting = "RUNTIME_REINDEX_ENABLED"

// keepReindexOn turns on the routes that rebuild an index, which earlier hosts
// served by default, unless the operator has set them in the environment or the
// config file. A file that cannot be read is left for the host to report.
func keepReindexOn(api *operations.WeaviateAPI) error {
	var file struct {
		Reindex *bool `json:"runtime_reindex_enabled" yaml:"runtime_reindex_enabled"`
	}
	for _, group := range api.CommandLineOptionsGroups {
		if flags, ok := group.Options.(*config.Flags); ok {
			path := cmp.Or(flags.ConfigFile, config.DefaultConfigFile)
			content, _ := os.ReadFile(path) //nolint:gosec // The operator names it.
			if filepath.Ext(path) == ".json" {
				_ = json.Unmarshal(content, &file)
			} else {
				_ = yaml.Unmarshal(content, &file)
			}
		}
	}
	if file.Reindex != nil || os.Getenv(reindexSetting) != "" {
		return nil
	}
	return os.Setenv(reindexSetting, "true")
}
