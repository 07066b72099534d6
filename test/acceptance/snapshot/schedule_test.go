package snapshot_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

// operate runs the command line as root.
func operate(t *testing.T, fleet *harness.Fleet, root *harness.Client, args ...string) (string, error) {
	command, err := fleet.Command(t.Context(), root, args...)
	require.NoError(t, err)
	printed, err := command.CombinedOutput()
	return string(printed), err
}

// patchPolicy returns the whole answer.
func patchPolicy(t *testing.T, root *harness.Client, namespace, body string) (string, error) {
	var answer json.RawMessage
	err := root.Do(t.Context(), http.MethodPatch, "/v1/drover/namespaces/"+namespace+"/policy", json.RawMessage(body), &answer)
	return string(answer), err
}

// awaitScheduled waits until a namespace's Completed scheduled snapshots, newest first, are as wanted.
func awaitScheduled(t *testing.T, root *harness.Client, namespace, what string, wanted func([]payload.Snapshot) bool) (good []payload.Snapshot) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), what, func() error {
		var page payload.SnapshotPage
		if err := root.Do(t.Context(), http.MethodGet, "/v1/drover/snapshots?namespace="+namespace, nil, &page); err != nil {
			return err
		}
		good = slices.DeleteFunc(slices.Clone(page.Snapshots), func(s payload.Snapshot) bool { return !s.Scheduled || s.Phase != "Completed" })
		running := slices.ContainsFunc(page.Snapshots, func(s payload.Snapshot) bool { return !migration.Phase(s.Phase).Ended() })
		if running || len(good) == 0 || !wanted(good) {
			return fmt.Errorf("they are %+v", page.Snapshots)
		}
		return nil
	}))
	return good
}

func TestAPolicyChangesOnlyWhatIsGivenAndEndsWithItsNamespace(t *testing.T) {
	east, root := shared.Cluster("east"), shared.Cluster("west").Root()
	_, err := east.CreateNamespace(t.Context(), "ruled", "")
	require.NoError(t, err)
	whole := `{"protected":false,"allowed_clusters":[],"default_snapshots":null,"snapshots":%s}`
	const daily = `{"store":"vault","every":"24h","keep_for":"168h"}`
	for _, step := range [][2]string{
		{`{}`, `null`},
		{`{"protected":false,"allowed_clusters":[],"snapshots":{"store":"vault","every":"1h","keep_for":"168h"}}`, `{"store":"vault","every":"1h","keep_for":"168h"}`},
		{`{"snapshots":null}`, `null`},
		{`{"snapshots":{"every":"0"}}`, `{"store":"","every":"0s","keep_for":""}`},
		{`{"snapshots":{"every":"90m"},"cluster":"east"}`, `{"store":"local","every":"1h30m","keep_for":""}`},
		{`{"snapshots":{"store":"vault","keep_for":"168h"}}`, `{"store":"vault","every":"1h30m","keep_for":"168h"}`},
		{`{"snapshots":{"every":"24h"}}`, daily},
	} {
		answer, err := patchPolicy(t, root, "ruled", step[0])
		require.NoError(t, err, step[0])
		require.JSONEq(t, fmt.Sprintf(whole, step[1]), answer, step[0])
	}
	for body, cause := range map[string]string{
		`{"snapshots":{"store":"nowhere"}}`:                 "its stores are local, vault",
		`{"snapshots":{"every":"1ms"}}`:                     "from 1s",
		`{"snapshots":{"keep_for":"-1h"}}`:                  "keep_for",
		`{"snapshots":{"each":"1h"}}`:                       "unknown field",
		`{"snapshots":null,"allowed_clusters":["nowhere"]}`: "there is no cluster",
		`{"snapshots":null,"dry_run":true}`:                 "no dry run",
		`{"snapshots":null,"cluster":"west"}`:               "does not exist",
		`{"snapshots":null,"cluster":"nowhere"}`:            "there is no cluster",
	} {
		_, err := patchPolicy(t, root, "ruled", body)
		require.ErrorContains(t, err, cause)
	}
	answer, err := patchPolicy(t, root, "ruled", `{}`)
	require.NoError(t, err)
	require.JSONEq(t, fmt.Sprintf(whole, daily), answer)

	remove(t, east, "ruled")
	_, err = patchPolicy(t, root, "ruled", `{}`)
	require.Equal(t, http.StatusNotFound, harness.StatusOf(err))
	_, err = east.CreateNamespace(t.Context(), "ruled", "")
	require.NoError(t, err)
	answer, err = patchPolicy(t, root, "ruled", `{}`)
	require.NoError(t, err)
	require.JSONEq(t, fmt.Sprintf(whole, "null"), answer)
}

func TestAScheduleFollowsItsNamespaceThroughMoves(t *testing.T) {
	harness.Slow(t)
	ctx, east := t.Context(), shared.Cluster("east")
	s, root := newShop(t, east.Nodes[1], "roaming"), east.Root()
	schedule := func(args ...string) string {
		printed, err := operate(t, shared, root, append([]string{"schedule", s.name}, args...)...)
		require.NoError(t, err, printed)
		return printed
	}

	// It is given while the move is held, and so after the move's record was made.
	move, err := root.MoveAndWait(ctx, harness.MoveRequest{Namespace: s.name, Destination: harness.Place{Cluster: "west"}, Hold: true})
	require.NoError(t, err)
	schedule("--store", vault, "--every", "1h", "--keep-for", "1s")
	first := awaitScheduled(t, root, s.name, "the first snapshot", func([]payload.Snapshot) bool { return true })[0]
	require.Equal(t, "east", first.Origin.Cluster)
	printed, err := operate(t, shared, root, "cutover", move.Name)
	require.NoError(t, err, printed)
	require.Contains(t, schedule(), "in vault every 1h, each kept for 1s")

	schedule("--every", "3s")
	awaitScheduled(t, root, s.name, "west's snapshots to replace east's", func(good []payload.Snapshot) bool { return good[len(good)-1].Origin.Cluster == "west" })
	_, err = root.MoveAndWait(ctx, harness.MoveRequest{Namespace: s.name, Destination: harness.Place{Cluster: "east"}})
	require.NoError(t, err)
	back := time.Now()
	awaitScheduled(t, root, s.name, "east to take one again", func(good []payload.Snapshot) bool {
		return good[0].Origin.Cluster == "east" && time.Time(good[0].CreatedAt).After(back)
	})
	require.Contains(t, schedule("--off"), "no scheduled snapshots")
}
