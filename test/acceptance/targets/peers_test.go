package targets_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/droverdb/drover/test/harness"
)

func listing(clusters ...string) harness.Env {
	return harness.Env{"DROVER_PEERS": strings.Join(slices.DeleteFunc(strings.Split(fleet.Peers(), ","), func(peer string) bool {
		cluster, _, _ := strings.Cut(peer, "=")
		return !slices.Contains(clusters, cluster)
	}), ",")}
}

func restartProxy(t *testing.T, env harness.Env) {
	t.Helper()
	require.NoError(t, proxy().Kill(t.Context()))
	proxy().Env = env
	require.NoError(t, proxy().Start(t.Context()))
	send(t, proxy().Root(), http.StatusOK, "GET /v1/.well-known/ready", "")
}

func TestShortPeerListLocksNoCustomerOut(t *testing.T) {
	ctx, origin := t.Context(), ap().Nodes[0]
	create(t, ap(), "emigrant")
	token := oidcOwner(t, ap(), "emigrant")
	key, err := ap().Root().CreateUser(ctx, "emigrant:owner")
	require.NoError(t, err)
	require.NoError(t, ap().Root().AssignRoles(ctx, "emigrant:owner", "admin"))
	move(t, "emigrant", west(), false)
	move(t, "emigrant", east(), false)
	relist := func(node, front harness.Env) {
		origin.Env = node
		require.NoError(t, origin.Restart(ctx))
		restartProxy(t, front)
	}
	defer relist(nil, nil)
	customers := []*harness.Client{origin.Client(key), origin.Client(token), proxy().Client(key), proxy().Client(token)}

	relist(listing("ap", "west"), listing("ap"))
	for _, customer := range customers {
		for range 2 {
			send(t, customer, http.StatusOK, "GET /v1/objects/Doc/"+harness.ID(0), "")
			_, err := customer.Nearest(ctx, "Doc", "", []float32{1, 0}, 1)
			assert.NoError(t, err)
		}
	}
	send(t, proxy().Root(), http.StatusOK, "GET /v1/schema/emigrant:Doc", "")
	require.NoError(t, harness.Await(ctx, "the doctor to hear of the proxy", func() error {
		if _, _, all := run(t, east().Root(), "doctor"); !strings.Contains(all, "lacks east, west") {
			return errors.New(all)
		}
		return nil
	}))
	code, _, all := run(t, origin.Root(), "doctor")
	assert.Equal(t, 1, code)
	assert.Regexp(t, "cluster east(, which)? is not in DROVER_PEERS on ap/weaviate-0", all)

	relist(listing("ap"), listing("ap"))
	for _, customer := range customers {
		assert.Contains(t, send(t, customer, http.StatusServiceUnavailable, "GET /v1/schema/Doc", ""), "DROVER_PEERS")
		_, err := customer.Nearest(ctx, "Doc", "", []float32{1, 0}, 1)
		assert.Equal(t, codes.Unavailable, status.Code(err))
		assert.ErrorContains(t, err, "DROVER_PEERS")
	}
	code, _, all = run(t, origin.Root(), "doctor")
	assert.Equal(t, 1, code)
	assert.Contains(t, all, "namespaces have moved to cluster west")
}
