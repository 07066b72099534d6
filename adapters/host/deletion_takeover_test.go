package host

import (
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
		var hosts config.Config
		require.NoError(t, config.FromEnv(&hosts))
		assert.Greater(t, hosts.Namespaces.CleanupInterval.Get(), 10*365*24*time.Hour, "the host would sweep too")

		for _, unset := range []time.Duration{hosts.Namespaces.CleanupInterval.Get(), 0} {
			s.cleanup.override = runtime.NewDynamicValue(unset)
			assert.Equal(t, want, s.CleanupInterval())
		}
		s.cleanup.override = runtime.NewDynamicValue(time.Minute)
		assert.Equal(t, time.Minute, s.CleanupInterval())
	}
}
