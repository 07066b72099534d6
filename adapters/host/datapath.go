package host

import (
	"cmp"
	"os"

	"github.com/weaviate/weaviate/adapters/handlers/rest/operations"
	"github.com/weaviate/weaviate/usecases/config"
	"gopkg.in/yaml.v3"
)

// configuredDataPath follows the host's order: the environment, the config
// file, the default. A file that cannot be read is left for the host to report.
func configuredDataPath(api *operations.WeaviateAPI, fromEnvironment string) string {
	var file struct {
		Persistence struct {
			DataPath string `yaml:"dataPath"`
		} `yaml:"persistence"`
	}
	for _, group := range api.CommandLineOptionsGroups {
		if flags, ok := group.Options.(*config.Flags); ok {
			if content, err := os.ReadFile(cmp.Or(flags.ConfigFile, config.DefaultConfigFile)); err == nil {
				_ = yaml.Unmarshal(content, &file) // YAML covers the JSON form too.
			}
		}
	}
	return cmp.Or(fromEnvironment, file.Persistence.DataPath, config.DefaultPersistenceDataPath)
}
