package gateway_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

// beginWrite returns once the host is reading a write's body, which a drain must
// then wait for. finish sends the body.
func beginWrite(t *testing.T, client *harness.Client, n int) (finish func() error) {
	t.Helper()
	body, rest := io.Pipe()
	t.Cleanup(func() { _ = rest.Close() })
	reading, answered := make(chan struct{}), make(chan error, 1)
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() { close(reading) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, client.URL+"/v1/objects", body)
	require.NoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + client.Key}, "Content-Type": {"application/json"}, "Expect": {"100-continue"}}
	go func() {
		response, err := direct.Do(request)
		if err == nil {
			err = errors.Join(succeeded(harness.Answer{Status: response.StatusCode}, nil), response.Body.Close())
		}
		answered <- err
	}()
	select {
	case <-reading:
	case err := <-answered:
		require.Fail(t, "the write was answered before its body was read", "%v", err)
	}
	return func() error {
		_, err := fmt.Fprintf(rest, `{"class":"Doc","id":%q,"properties":{"text":"slow"}}`, harness.ID(n))
		return errors.Join(err, rest.Close(), <-answered)
	}
}

func awaitHeld(t *testing.T, want int) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), fmt.Sprint(want, " requests to be held"), func() error {
		if held := metric(t, "drover_gate_held_requests"); held != float64(want) {
			return fmt.Errorf("%v are held", held)
		}
		return nil
	}))
}

func TestASlowUploadPutsTheFenceOffAndIsNamed(t *testing.T) {
	t.Parallel()
	ctx, key := t.Context(), found(t, east(), "uploader")
	node, root := east().Nodes[1], east().Root()
	stream := openStream(t, east().Client(key))
	require.NoError(t, stream.store(doc("Doc", idsPerWriter, "streamed")))
	name := moveUntilReady(t, "uploader", west())
	finishUpload := beginWrite(t, node.Client(key), idsPerWriter+1)

	require.NoError(t, root.Cutover(ctx, name))
	waiting, err := root.WaitForMigration(ctx, name, "have waited for the whole budget", func(m harness.Migration) bool {
		return m.Attempts > 0 || regexp.MustCompile(`put off for ([3-9]|\d\d)s`).MatchString(fmt.Sprint(m.Conditions))
	})
	require.NoError(t, err)
	require.Zero(t, waiting.Attempts)
	assert.Regexp(t, `Waiting POST /v1/objects from \S+ on node `+node.Name, fmt.Sprint(waiting.Conditions))

	require.NoError(t, finishUpload())
	awaitCompleted(t, name)
	stream.finish(t)
	requireWritten(t, west().Client(key), outcome{texts: map[string]string{harness.ID(idsPerWriter): "streamed", harness.ID(idsPerWriter + 1): "slow"}})
}

// It counts north's holds, so it does not run beside other tests.
func TestStandingFenceHoldsEveryDoorWithinBoundsAndNobodyElse(t *testing.T) {
	ctx, node := t.Context(), north().Nodes[0]
	key, bystander := foundWithReference(t, north(), "fenced"), node.Client(found(t, north(), "fenced2"))
	writers := doors(ctx, node, "fenced", key, oidcUser(t, north(), "fenced"))
	others, expiredBefore := changes(t, node, "fenced", key), expired(t)
	startExpiry(t, node.Client(key))
	name := moveUntilReady(t, "fenced", west())

	require.Equal(t, http.StatusMethodNotAllowed, send(t, node.Client(key), http.MethodGet, "/v1/mcp", "").Status, "an event stream would block the drain")
	bystandersStream := openStream(t, bystander)

	finishSlowWrite := beginWrite(t, node.Client(key), 1)
	require.NoError(t, node.Root().Cutover(ctx, name))
	_, err := node.Root().WaitForPhase(ctx, name, migration.Cutover)
	require.NoError(t, err)

	var held errgroup.Group
	written := outcome{texts: map[string]string{}}
	for i, w := range writers {
		held.Go(func() error { return w.write(idsPerWriter + i) })
		if !w.leavesNothing {
			written.texts[harness.ID(idsPerWriter+i)] = w.name
		}
	}
	for _, c := range others {
		held.Go(func() error {
			if err := c.make(); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			return nil
		})
	}
	awaitHeld(t, len(writers)+len(others))
	expiredBehindFence := awaitExpiry(t) - expiredBefore

	err = node.Client(key).Batch(ctx, []harness.Object{doc("Doc", 2*idsPerWriter, strings.Repeat("x", northHeldBytes))})
	assert.Equal(t, codes.Unavailable, status.Code(err), "past the bound on bytes")
	for range northHeldRequests - len(writers) - len(others) {
		held.Go(func() error { return proxy().Client(key).Do(ctx, http.MethodGet, "/v1/schema/Doc", nil, nil) })
	}
	awaitHeld(t, northHeldRequests)
	for _, client := range []*harness.Client{node.Client(key), proxy().Client(key)} {
		refused := send(t, client, http.MethodPost, "/v1/objects", fmt.Sprintf(`{"class":"Doc","id":%q}`, harness.ID(3*idsPerWriter)))
		assert.Equal(t, http.StatusServiceUnavailable, refused.Status, "past the bound on requests")
		assert.NotEmpty(t, refused.Header.Get("Retry-After"))
	}
	assert.InDelta(t, 1, metric(t, "drover_gate_refused_total", `bound="bytes"`), 0)
	assert.InDelta(t, 2, metric(t, "drover_gate_refused_total", `bound="requests"`), 0)

	holdsBefore := metric(t, "drover_gate_hold_duration_seconds_count")
	requireText(t, bystander, "Doc", "fenced2 in north")
	requireText(t, node.Root(), "fenced2:Doc", "fenced2 in north")
	require.NoError(t, bystandersStream.store(doc("Doc", 1, "never held")))
	require.NoError(t, bystander.CreateCollection(ctx, harness.Collection("Other")))
	for _, path := range []string{"/v1/meta", "/v1/.well-known/ready", "/v1/.well-known/live"} {
		require.NoError(t, node.Client(key).Do(ctx, http.MethodGet, path, nil, nil))
	}
	standing, err := node.Root().Migration(ctx, name)
	require.NoError(t, err)
	require.Equal(t, migration.Cutover, standing.Phase, "all that was served behind the fence")
	require.InDelta(t, holdsBefore, metric(t, "drover_gate_hold_duration_seconds_count"), 0)

	require.NoError(t, finishSlowWrite())
	require.NoError(t, held.Wait())
	awaitCompleted(t, name)
	assert.Zero(t, bystandersStream.finish(t).shuttingDown)
	requireWritten(t, west().Client(key), written)
	assertChanged(t, west().Client(key), others)
	left, err := west().Client(key).Count(ctx, "Session", "")
	require.NoError(t, err)
	assert.LessOrEqual(t, left, sessions-expiredBehindFence, "what expired behind the fence stays gone")
	assert.GreaterOrEqual(t, left, sessions-(expired(t)-expiredBefore), "nothing else is missing")
	slow, err := west().Client(key).Object(ctx, "Doc", "", harness.ID(1))
	require.NoError(t, err, "the write that the drain waited for")
	assert.Equal(t, "slow", slow.Properties["text"])
}

// It kills a node of east, so it does not run beside other tests.
func TestNodeDeclaredDownServesNothingStaleWhenItReturns(t *testing.T) {
	ctx, key := t.Context(), found(t, east(), "absentee")
	leader, err := east().Leader(ctx)
	require.NoError(t, err)
	victim := east().Nodes[2]
	if victim == leader {
		victim = east().Nodes[1]
	}
	requireText(t, victim.Client(key), "Doc", "absentee in east")
	name := moveUntilReady(t, "absentee", west())
	// The proxy prefers a namespace's home node, even one with no shards yet.
	lodger, err := east().CreateNamespace(ctx, "lodger", victim.Name)
	require.NoError(t, err)
	require.NoError(t, proxy().Client(lodger).Do(ctx, http.MethodGet, "/v1/schema", nil, nil))

	require.NoError(t, victim.Kill(ctx))
	require.NoError(t, leader.Root().Cutover(ctx, name))
	waiting, err := leader.Root().WaitForMigration(ctx, name, "name the node", func(m harness.Migration) bool {
		return strings.Contains(fmt.Sprint(m.Conditions), victim.Name)
	})
	require.NoError(t, err)
	require.False(t, waiting.Phase.Committed())
	requireText(t, east().Client(key), "Doc", "absentee in east")
	require.NoError(t, proxy().Client(lodger).Do(ctx, http.MethodGet, "/v1/schema", nil, nil), "the proxy fails over")

	require.NoError(t, leader.Root().Do(ctx, http.MethodPost, harness.MigrationsPath+"/"+name+"/declare-down", map[string]string{"node": victim.Name}, nil))
	_, err = leader.Root().WaitForPhase(ctx, name, migration.OriginCleanup, migration.Completed)
	require.NoError(t, err)
	_, err = west().Client(key).ReplaceObject(ctx, doc("Doc", 0, "changed in west"))
	require.NoError(t, err)

	// The node is asked from the moment at which its port opens. Until then, and
	// at a bound, it may refuse; it may never answer for the old copy.
	require.NoError(t, victim.Launch(ctx))
	firstAnswer := func(ask func() error) error {
		return harness.Await(ctx, victim.Name+" to answer", func() error {
			err := ask()
			if code := harness.StatusOf(err); code != 0 && code != http.StatusServiceUnavailable {
				return harness.GiveUp(err)
			}
			return err
		})
	}
	var (
		asking errgroup.Group
		read   harness.Object
	)
	asking.Go(func() error {
		return firstAnswer(func() (err error) { read, err = victim.Client(key).Object(ctx, "Doc", "", harness.ID(0)); return err })
	})
	asking.Go(func() error {
		return firstAnswer(func() error { _, err := victim.Client(key).CreateObject(ctx, doc("Doc", 1, "late")); return err })
	})
	require.NoError(t, asking.Wait())
	assert.Equal(t, "changed in west", read.Properties["text"])
	_, err = west().Client(key).Object(ctx, "Doc", "", harness.ID(1))
	require.NoError(t, err, "the write went to the owner")
	require.NoError(t, victim.AwaitReady(ctx))
	awaitCompleted(t, name)
}
