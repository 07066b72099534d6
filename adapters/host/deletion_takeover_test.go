package host

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/usecases/config"
	"github.com/weaviate/weaviate/usecases/config/runtime"
)

func TestTheHostsCleanupIntervalBecomesDrovers(t *testing.T) {
	for text, want := range map[string]time.Duration{"": config.DefaultNamespaceCleanupInterval, "7s": 7 * time.Second, "0": 0} {
		t.Setenv(cleanupIntervalSetting, text)
		var s Server
		require.NoError(t, s.cleanup.beforeStart())
		assert.Equal(t, "0s", os.Getenv(cleanupIntervalSetting), "the host would sweep too")

		s.cleanup.override = runtime.NewDynamicValue(time.Duration(0))
		assert.Equal(t, want, s.CleanupInterval())
		s.cleanup.override = runtime.NewDynamicValue(time.Minute)
		assert.Equal(t, time.Minute, s.CleanupInterval())
	}
}
