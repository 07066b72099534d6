package host

import (
	"errors"
	"os"
	"time"

	"github.com/weaviate/weaviate/adapters/handlers/rest/state"
	"github.com/weaviate/weaviate/usecases/config"
	"github.com/weaviate/weaviate/usecases/config/runtime"
)

const (
	cleanupIntervalSetting = "NAMESPACE_CLEANUP_INTERVAL"
	// never is an interval that no process outlives. The host takes 0 for its default.
	never = 100 * 365 * 24 * time.Hour
)

// hostCleanup switches the host's own sweep off, and keeps its interval for ours.
type hostCleanup struct {
	configured time.Duration
	// override is still set by the host's runtime-overrides file.
	override *runtime.DynamicValue[time.Duration]
}

// beforeStart has the host start with its sweep off. A bad value is left for
// the host to refuse.
func (c *hostCleanup) beforeStart() error {
	c.configured = config.DefaultNamespaceCleanupInterval
	if text := os.Getenv(cleanupIntervalSetting); text != "" {
		interval, err := time.ParseDuration(text)
		if err != nil {
			return nil
		}
		c.configured = max(interval, 0)
	}
	return os.Setenv(cleanupIntervalSetting, never.String())
}

// afterStart keeps it off: the overrides file writes to the value that the host
// registered at its start, and the sweep now reads another.
func (c *hostCleanup) afterStart(st *state.State) error {
	namespaces := &st.ServerConfig.Config.Namespaces
	c.override, namespaces.CleanupInterval = namespaces.CleanupInterval, runtime.NewDynamicValue(never)
	reread, ok := st.Crons.RuntimeConfigHooks()["NamespaceCleanup"]
	if !ok {
		return errors.New("the host's namespace cleanup has no hook by which to stop it")
	}
	return reread()
}

// CleanupInterval is what the operator has set for the host's namespace cleanup,
// in the environment or the runtime overrides.
func (s *Server) CleanupInterval() time.Duration {
	if interval := s.cleanup.override.Get(); interval > 0 && interval != never {
		return interval
	}
	return s.cleanup.configured
}
