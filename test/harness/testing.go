package harness

import (
	"context"
	"fmt"
	"os"
	"testing"
)

// Main starts a fleet for a package of tests, runs them, and returns the exit
// code. If they fail, the nodes' logs are kept.
//
//	var fleet *harness.Fleet
//
//	func TestMain(m *testing.M) { os.Exit(harness.Main(m, spec, &fleet)) }
func Main(m interface{ Run() int }, spec Spec, shared **Fleet) int {
	fleet, err := Start(context.Background(), spec)
	if err != nil {
		fmt.Fprintln(os.Stderr, "starting the fleet:", err)
		return 1
	}
	*shared = fleet
	code := m.Run()
	if err := fleet.finish(code != 0); err != nil {
		fmt.Fprintln(os.Stderr, "closing the fleet:", err)
		return 1
	}
	return code
}

// StartFor starts a fleet that ends with the test. If that fails, the nodes' logs are kept.
func StartFor(t *testing.T, spec Spec) *Fleet {
	fleet, err := Start(t.Context(), spec)
	if err != nil {
		t.Fatalf("starting the fleet: %v", err)
	}
	t.Cleanup(func() {
		if err := fleet.finish(t.Failed()); err != nil {
			t.Errorf("closing the fleet: %v", err)
		}
	})
	return fleet
}

// Slow leaves a test out of `make test`. `make test-all` and CI run it.
func Slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is slow: run make test-all")
	}
}

func (f *Fleet) finish(failed bool) error {
	if failed {
		if dir, err := f.SaveLogs(); err == nil {
			fmt.Fprintln(os.Stderr, "the nodes' logs are in", dir)
		}
	}
	return f.Close()
}
