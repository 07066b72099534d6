package grace_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/grace"
)

// The service itself is tested with the cascade, in the simulator of usecases/namespacecleanup.

func TestOptionsAreReadAsWrittenOrRefused(t *testing.T) {
	for query, want := range map[string]grace.Options{
		"":                                   {},
		"cluster=grace&access_token=erase==": {},
		"erase=false":                        {},
		"grace=0":                            {Grace: new(time.Duration(0))},
		"cluster=west&grace=72h&grace=72h":   {Grace: new(72 * time.Hour)},
		"gr%61ce=720h":                       {Grace: new(720 * time.Hour)},
		"erase=True&grace=0s":                {Grace: new(time.Duration(0)), Erase: true},
	} {
		got, err := grace.ParseOptions(query)
		require.NoError(t, err, query)
		assert.Equal(t, want, got, query)
	}
	for _, query := range []string{
		"grace", "grace=", "grace=72", "grace=3d", "grace=-1h", "grace=721h", "grace=1h&grace=0", "Grace=1h", "grace_period=1h", "gracePeriodSeconds=60",
		"grace%20=1h", "?grace=1h", "amp;grace=1h", "cluster=west?grace=1h", "cluster=west;grace=1h", "grace=1h;cluster=west", "grace%3D1h",
		"erase", "erase=yes", "erasure=true", "erase=true&grace=1h",
	} {
		_, err := grace.ParseOptions(query)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), query)
	}
}

func TestAnUndoGoesToTheOneClusterThatCanDoIt(t *testing.T) {
	absent, late, silent := fault.NotFound.Errorf("none"), fault.Conflict.Errorf("too late"), fault.Unavailable.Errorf("no leader")
	for name, c := range map[string]struct {
		east, west error
		named, did string
		refusal    fault.Kind
	}{
		"elsewhere":             {east: absent, did: "west"},
		"beside an old receipt": {east: late, did: "west"},
		"beside a silent one":   {west: silent, did: "east"},
		"twins":                 {refusal: fault.Conflict},
		"a twin by name":        {named: "west", did: "west"},
		"only where named":      {east: absent, named: "east", refusal: fault.NotFound},
		"too late":              {east: absent, west: late, refusal: fault.Conflict},
		"perhaps not too late":  {east: late, west: silent, refusal: fault.Unavailable},
		"nowhere":               {east: absent, west: errors.ErrUnsupported, refusal: fault.NotFound},
		"no such cluster":       {named: "north", refusal: fault.Invalid},
	} {
		t.Run(name, func(t *testing.T) {
			did := ""
			_, err := grace.Fleet{
				Clusters: func() []string { return []string{"east", "west"} },
				Ask: func(_ context.Context, cluster string, u grace.Undo) (grace.Undone, error) {
					err := map[string]error{"east": c.east, "west": c.west}[cluster]
					if err == nil && !u.DryRun {
						did += cluster
					}
					return grace.Undone{}, err
				},
			}.Undo(t.Context(), "acme", c.named)
			assert.Equal(t, c.refusal, fault.KindOf(err))
			assert.Equal(t, c.did, did)
			if name == "too late" {
				assert.ErrorContains(t, err, "cluster west")
			}
		})
	}
}
