package release_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/release"
)

func TestHostVersionIsTheOneThatIsLinked(t *testing.T) {
	module, err := os.ReadFile("../../go.mod")
	require.NoError(t, err)
	require.Contains(t, string(module), "\tgithub.com/weaviate/weaviate v"+release.HostVersion+"\n")
}
