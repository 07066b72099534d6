package deletion_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

func TestEverythingOfANamespaceGoesAndNothingOfSimilarNames(t *testing.T) {
	ctx := t.Context()
	follower := followerOf(t, trio())
	acme := newCustomer(t, "acme", follower, 10, 1)
	neighbours := []*customer{newCustomer(t, "acme2", follower, 1, 1), newCustomer(t, "acme-eu", follower, 1, 1)}
	for _, c := range append(neighbours, acme) {
		owner := c.owner()
		require.NoError(t, owner.CreateAlias(ctx, "Latest", "Doc"))
		role := models.Role{Name: new("reader"), Permissions: []*models.Permission{
			{Action: new("read_collections"), Collections: &models.PermissionCollections{Collection: new("Doc")}},
		}}
		require.NoError(t, owner.Do(ctx, http.MethodPost, "/v1/authz/roles", role, nil))
		_, err := owner.CreateUser(ctx, "guest")
		require.NoError(t, err)
		require.NoError(t, owner.AssignRoles(ctx, "guest", "reader", "viewer"))
	}
	has := payload.Contents{Users: 2, Aliases: 1, Collections: 2, Tenants: 10, Assignments: 2, Roles: 1}
	preview := func(name string) (preview payload.DeletionPreview) {
		require.NoError(t, follower.Root().Do(ctx, http.MethodGet, "/v1/drover/deletions/"+name+"/preview", nil, &preview))
		return preview
	}
	assert.Equal(t, has, preview("acme").Contents)

	acme.delete(t, follower)
	assert.Equal(t, has, acme.requireErased(t).Removed)
	has.Tenants = 1
	for _, neighbour := range neighbours {
		neighbour.requireIntact(t)
		assert.Equal(t, has, preview(neighbour.name).Contents)
	}
}

func TestANameUsedAgainAtOnceHasOnlyItsNewData(t *testing.T) {
	c := newCustomer(t, "again", followerOf(t, trio()), 2, 1)
	c.requireIntact(t) // Every node now has the old key in its cache.
	leader := leaderOf(t, trio())
	c.delete(t, c.home)
	require.NoError(t, leader.Root().WaitUntilGone(t.Context(), c.name))
	next := c.requireReusable(t)

	// A later sweep on every node must pass the new owner by.
	later := newCustomer(t, "later", c.home, 1, 1)
	later.delete(t, leader)
	later.requireErased(t)
	next.requireIntact(t)
	found, err := trio().FindText(c.text)
	require.NoError(t, err)
	assert.Empty(t, found)
}

func TestOnlyThoseWhoMayCreateANameLearnThatItIsHeld(t *testing.T) {
	leader := leaderOf(t, trio())
	key, err := trio().CreateNamespace(t.Context(), "curious", "")
	require.NoError(t, err)
	for key, status := range map[string]int{key: http.StatusForbidden, "": http.StatusUnauthorized, fleet.RootKey: http.StatusConflict} {
		err := leader.Client(key).Do(t.Context(), http.MethodPost, "/v1/namespaces/curious", struct{}{}, nil)
		assert.Equal(t, status, harness.StatusOf(err))
	}
}

func TestADeletionUnderWritersEndsAndLeavesNothing(t *testing.T) {
	c := newCustomer(t, "busy", followerOf(t, trio()), 3, 1)
	owner := leaderOf(t, trio()).Client(c.key)
	batch := func(collection, tenant string) func(context.Context, int) error {
		return func(ctx context.Context, round int) error {
			objects := make([]harness.Object, 50)
			for i := range objects {
				objects[i] = harness.Object{
					Collection: collection, Tenant: tenant, ID: harness.ID(round*len(objects) + i),
					Properties: harness.Properties{"text": c.text}, Vector: []float32{float32(round), float32(i)},
				}
			}
			return owner.BatchREST(ctx, objects)
		}
	}
	writers := []func(context.Context, int) error{
		batch("Doc", ""),
		batch("Note", "t0"),
		func(ctx context.Context, round int) error {
			return owner.CreateCollection(ctx, harness.Collection(fmt.Sprintf("More%d", round)))
		},
		func(ctx context.Context, round int) error {
			_, err := owner.CreateUser(ctx, fmt.Sprintf("user%d", round))
			return err
		},
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithTimeout(t.Context(), harness.Patience)
	defer stop()
	var started atomic.Int32
	for _, write := range writers {
		running.Go(func() {
			var err error
			for round := 0; harness.StatusOf(err) != http.StatusUnauthorized; round++ {
				if !assert.NoError(t, ctx.Err(), "a writer was never turned away; its last answer: %v", err) {
					return
				}
				if err = write(ctx, round); round == 0 && assert.NoError(t, err) {
					started.Add(1)
				}
			}
		})
	}
	await(t, "every writer to have written", func() error {
		if n := int(started.Load()); n < len(writers) {
			return fmt.Errorf("%d have", n)
		}
		return nil
	})

	c.delete(t, c.home)
	running.Wait()
	c.requireErased(t)
	var users []models.DBUserInfo
	require.NoError(t, c.home.Root().Do(ctx, http.MethodGet, "/v1/users/db", nil, &users))
	for _, user := range users {
		assert.NotContains(t, *user.UserID, "busy:")
	}
	for _, node := range trio().Nodes {
		assert.Empty(t, linesWith(node, "panic"), node.Name)
	}
}

func linesWith(node *harness.Node, parts ...string) (lines []string) {
	for line := range strings.Lines(node.Logs()) {
		has := true
		for _, part := range parts {
			has = has && strings.Contains(line, part)
		}
		if has {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestTheHostsOwnSweepStaysOffWhateverTheOverridesSay(t *testing.T) {
	set := func(interval string) {
		require.NoError(t, os.WriteFile(overridesFile(fleet), []byte("namespace_cleanup_interval: "+interval+"\n"), 0o600))
	}
	leader := leaderOf(t, trio())
	set("1s")
	defer set("2h")
	await(t, "the leader to read the overrides", func() error {
		if linesWith(leader, "'NamespaceCleanupInterval' changed", "to '1s'") == nil {
			return fmt.Errorf("it has logged %q", linesWith(leader, "runtime_overrides_changed"))
		}
		return nil
	})
	removed := func() float64 {
		metrics, err := leader.Metrics(t.Context())
		require.NoError(t, err)
		return metrics.Sum("drover_deletion_duration_seconds_count")
	}
	before := removed()

	c := newCustomer(t, "ours", leader, 1, 1)
	c.delete(t, leader)
	assert.Equal(t, payload.Contents{Users: 1, Collections: 2, Tenants: 1, Assignments: 1}, c.requireErased(t).Removed)
	assert.InDelta(t, before+1, removed(), 0)
	for _, node := range trio().Nodes {
		job := linesWith(node, `"job":"namespace_cleanup"`)
		require.NotEmpty(t, job, "the host says what becomes of its job")
		assert.Contains(t, job[len(job)-1], `"schedule":"@every 876000h`, "%s must run it once in a century", node.Name)
	}
}
