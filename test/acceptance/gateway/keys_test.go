package gateway_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// hashMemory is what the host's argon2id allocates for one key.
const hashMemory = 64 << 20

// It counts north's allocations, so it does not run beside other tests.
func TestKeyInUseIsNotHashedAgainAtTheDestinationAndStillChecked(t *testing.T) {
	ctx, key := t.Context(), found(t, west(), "hashed")
	unused, err := west().Root().CreateUser(ctx, "hashed:unused")
	require.NoError(t, err)
	move(t, "hashed", north())

	costOfFirstUse := func(key string) float64 {
		before := metric(t, "go_memstats_alloc_bytes_total")
		// This route authenticates and does little else. One that reads roles allocates more than a hash.
		require.NoError(t, north().Client(key).Do(ctx, http.MethodGet, "/v1/meta", nil, nil))
		return metric(t, "go_memstats_alloc_bytes_total") - before
	}
	known, unknown := costOfFirstUse(key), costOfFirstUse(unused)
	t.Logf("a first use allocates %.0f MiB, or %.0f MiB if the origin never saw the key", known/(1<<20), unknown/(1<<20))
	assert.Less(t, known, float64(hashMemory))
	assert.Greater(t, unknown, float64(hashMemory), "a key that the origin never saw is hashed")

	// The owner, the proxy and the former origin all give the owner's refusal.
	wrong := withWrongSecret(t, key)
	assert.Equal(t, http.StatusUnauthorized, send(t, north().Client(wrong), http.MethodGet, "/v1/meta", "").Status)
	requireSameRefusal(t, north().Client(wrong), proxy().Client(wrong), "Doc")
	requireSameRefusal(t, north().Client(wrong), west().Client(wrong), "Doc")
}
