package receipt_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func TestACustomerThatMovedTwiceIsErasedWithANodeDown(t *testing.T) {
	harness.Slow(t)
	ctx := t.Context()
	f := harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 1, Env: harness.Env{"ENABLE_MODULES": "backup-filesystem"}}, {Name: "west", Nodes: 3}},
		Prepare: func(f *harness.Fleet) (harness.Env, error) {
			vault := filepath.Join(f.Dir, "vault")
			return harness.Env{"DROVER_STORES": "vault=file://" + vault, "BACKUP_FILESYSTEM_PATH": filepath.Join(f.Dir, "backups")}, os.Mkdir(vault, 0o750)
		},
	})
	east, west := f.Clusters[0].Nodes[0], f.Clusters[1]
	down, last := west.Nodes[1], west.Nodes[2]
	op := operator{t, f, east}
	where := func(c customer) []string { return placesOf(t, f, c.text, "vault", "backups") }
	acme := newCustomer(t, east, "acme", "Zq7Xv9Kw3Jp5")
	neighbours := []customer{newCustomer(t, east, "acme2", "Hy4Gb8Nd2Lf6"), newCustomer(t, down, "acme-eu", "Tm1Rc6Vs0Bk8")}

	op.backUp("filesystem", "nightly")
	op.backUp("filesystem", "before-acme2-grew")
	op.must("move", "acme", "--to", "west/"+down.Name, "--keep-origin", "24h")
	op.must("move", "acme", "--to", "west/"+last.Name, "--keep-origin", "24h")
	for _, c := range append([]customer{acme}, neighbours...) {
		op.must("snapshot", "create", c.name, "--name", c.name+"-local")
		op.must("snapshot", "create", c.name, "--name", c.name+"-stored", "--store", "vault")
	}
	require.Equal(t, []string{east.Name, down.Name, last.Name, "vault", "backups"}, where(acme), "the search must find it in each kind of place")
	before := [][]string{where(neighbours[0]), where(neighbours[1])}

	assert.Contains(t, op.must("delete", "acme", "--dry-run"), "filesystem/nightly", "the preview names a former cluster's backup")

	require.NoError(t, down.Kill(ctx))
	_, err := west.Leader(ctx)
	require.NoError(t, err)
	stdout, stderr, code := op.run("delete", "acme", "--erase", "--yes")
	require.Equal(t, 1, code)
	assert.NotContains(t, stdout, "Erased:")
	assert.Contains(t, stderr, "west/"+down.Name)
	assert.Equal(t, []string{down.Name, "backups"}, where(acme), "all else has gone, and the node that is down still has its copy")

	// The leader that began the erasure does not end it.
	leader, err := west.Leader(ctx)
	require.NoError(t, err)
	require.NoError(t, errors.Join(leader.Kill(ctx), down.Launch(ctx), leader.Launch(ctx), down.AwaitReady(ctx), leader.AwaitReady(ctx)))
	assert.Contains(t, op.must("status", "acme", "--watch"), "Erased:")
	assert.Equal(t, []string{"backups"}, where(acme))

	r := op.await("acme", "be done", func(d payload.Deletion) bool { return d.Step == "done" }).FleetReceipt
	assert.True(t, r.Erasure.Confirmed)
	assert.Equal(t, []string{"backup backup-filesystem nightly", "backup backup-filesystem before-acme2-grew"}, brief(r.Remaining))
	assert.Equal(t, []string{"disk east-0", "disk west-0", "disk west-1", "disk west-2", "store vault"}, brief(r.Cleared))
	assert.Empty(t, r.Unchecked)
	assert.Equal(t, []string{"east", "west"}, r.Clusters)
	assert.Equal(t, harness.RootUser, r.RequestedBy)
	require.NotNil(t, r.Objects)
	assert.EqualValues(t, objects, *r.Objects)
	assert.Positive(t, *r.Bytes)
	assert.Len(t, r.Moves, 2)
	for _, format := range []string{"table", "json"} {
		handed := op.must("receipt", "acme", "--output", format)
		assert.Contains(t, handed, "nightly")
		assert.NotContains(t, handed, "acme2")
		assert.NotContains(t, handed, "acme-eu")
	}

	for i, home := range []*harness.Node{east, down} {
		neighbours[i].requireServed(t, home)
		assert.Equal(t, before[i], where(neighbours[i]))
		op.must("snapshot", "verify", neighbours[i].name+"-local")
		op.must("snapshot", "verify", neighbours[i].name+"-stored")
	}
}

const colleagueKey = "colleague-key"

// pair has east and west, with one node each. They share an encrypted store and a
// bucket for offloaded tenants, and west has a store of its own.
type pair struct {
	*harness.Fleet
	s3         *harness.S3
	identity   *age.X25519Identity
	east, west *harness.Node
}

func (p pair) prepare(t *testing.T) func(*harness.Fleet) (harness.Env, error) {
	return func(f *harness.Fleet) (harness.Env, error) {
		keyFile := filepath.Join(f.Dir, "key")
		env, err := p.s3.ServeTo(t.Context(), f)
		return env.With(harness.Env{"DROVER_STORE_KEY_FILE": keyFile}), errors.Join(err, os.WriteFile(keyFile, []byte(p.identity.String()), 0o600))
	}
}

func (p pair) keys(t *testing.T, bucket, prefix string) []string {
	keys, err := p.s3.Keys(bucket, prefix)
	require.NoError(t, err)
	return keys
}

func TestReceiptsOfAPairOfClusters(t *testing.T) {
	var p pair
	var err error
	p.s3, err = harness.NewS3("main", "own", "cold")
	require.NoError(t, err)
	p.identity, err = age.GenerateX25519Identity()
	require.NoError(t, err)
	p.Fleet = harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{
			{Name: "east", Nodes: 1, Env: harness.Env{"DROVER_STORES": "main=s3://main"}},
			{Name: "west", Nodes: 1, Env: harness.Env{"DROVER_STORES": "main=s3://main,own=s3://own"}},
		},
		Env: harness.Env{
			"ENABLE_MODULES": "offload-s3", "OFFLOAD_S3_BUCKET": "cold", "AUTHENTICATION_APIKEY_ALLOWED_KEYS": harness.RootKey + "," + colleagueKey,
			"AUTHENTICATION_APIKEY_USERS": harness.RootUser + ",colleague", "AUTHORIZATION_RBAC_ROOT_USERS": harness.RootUser + ",colleague",
		},
		Prepare: p.prepare(t),
	})
	p.east, p.west = p.Clusters[0].Nodes[0], p.Clusters[1].Nodes[0]
	t.Run("a plain deletion, and its erasure once the name is another's", p.deleteAndEraseLater)
	t.Run("an erasure stops an upload, and checks offloaded tenants", p.eraseDuringAnUpload)
	t.Run("a cancel records who asked", p.cancel)
	t.Run("a new fleet has only the store", p.outlive)
}

func (p pair) deleteAndEraseLater(t *testing.T) {
	op, atWest := operator{t, p.Fleet, p.east}, operator{t, p.Fleet, p.west}
	first := newCustomer(t, p.west, "acme", "Zq7Xv9Kw3Jp5")
	op.must("snapshot", "create", "acme", "--name", "on-west")
	atWest.must("snapshot", "create", "acme", "--name", "in-own", "--store", "own")
	op.must("move", "acme", "--to", "east", "--keep-origin", "24h")
	op.must("snapshot", "create", "acme", "--name", "in-main", "--store", "main")
	op.must("clone", "acme", "globex")
	op.must("move", "globex", "--to", "west")
	require.Contains(t, op.must("list", "snapshots", "--namespace", "acme"), "on-west")

	op.must("delete", "acme", "--yes")
	stays := []string{"clone globex", "snapshot own in-own", "snapshot main in-main"}
	r := op.await("acme", "leave only these", func(d payload.Deletion) bool { return slices.Equal(stays, brief(d.FleetReceipt.Remaining)) }).FleetReceipt
	assert.Empty(t, r.Unchecked)
	assert.NotContains(t, op.must("receipt", "acme"), "globex")
	op.must("delete", "globex", "--erase", "--yes")
	assert.Empty(t, placesOf(t, p.Fleet, first.text), "a plain deletion takes its local snapshots on every cluster")

	second := newCustomer(t, p.west, "acme", "Hy4Gb8Nd2Lf6")
	op.must("snapshot", "create", "acme", "--name", "of-second", "--store", "main")
	err := p.east.Root().Do(t.Context(), http.MethodPost, "/v1/drover/deletions/acme/erase", nil, nil)
	assert.Equal(t, http.StatusConflict, harness.StatusOf(err), "without an id it may mean the living one")
	assert.Contains(t, op.must("erase", "acme", "--yes"), "Erased:")
	assert.Empty(t, slices.Concat(p.keys(t, "own", "namespaces/"), p.keys(t, "main", "namespaces/acme/"+r.ID)))
	second.requireServed(t, p.west)
	op.must("snapshot", "verify", "of-second")

	op.must("delete", "acme", "--yes")
	_, _, code := op.run("delete", "acme", "--erase", "--yes")
	assert.Equal(t, 3, code, "two clusters have deleted one of this name")
	require.NotEmpty(t, p.keys(t, "main", "namespaces/acme/"))
	assert.Contains(t, op.must("delete", "acme", "--erase", "--yes", "--cluster", "west"), "Erased:")
	assert.Empty(t, slices.Concat(p.keys(t, "main", "namespaces/"), p.keys(t, "main", "snapshots/")))
}

func (p pair) eraseDuringAnUpload(t *testing.T) {
	ctx, op := t.Context(), operator{t, p.Fleet, p.east}
	busy, neighbour := newCustomer(t, p.east, "busy", "Tm1Rc6Vs0Bk8"), newCustomer(t, p.east, "busy2", "Wd5Fh2Qn7Yc3")
	require.NoError(t, p.east.Root().Do(ctx, http.MethodPost, "/v1/drover/snapshots", json.RawMessage(`{"namespace":"busy","name":"slow","store":"main","max_bytes_per_second":1024}`), nil))
	phase := func() string {
		var s payload.Snapshot
		require.NoError(t, p.east.Root().Do(ctx, http.MethodGet, "/v1/drover/snapshots/slow", nil, &s))
		return s.Phase
	}
	require.NoError(t, harness.Await(ctx, "the upload", func() error {
		if now := phase(); now != "Uploading" {
			return fmt.Errorf("it is %s", now)
		}
		return nil
	}))
	busy.offload(t, p.east)
	neighbour.offload(t, p.east)
	// The host removes the files of collections that it knows, and this one it does not.
	const stray = "busy:dropped/far/east-0/segment.db"
	require.NoError(t, p.s3.Put("cold", stray, []byte(busy.text)))

	require.NoError(t, p.east.Root().Do(ctx, http.MethodDelete, "/v1/namespaces/busy?erase=true", nil, nil))
	d := op.await("busy", "wait for the bucket alone", func(d payload.Deletion) bool {
		return slices.Equal([]string{"offloaded"}, brief(d.FleetReceipt.Erasure.Left)) && len(p.keys(t, "cold", "busy:")) == 1
	})
	assert.Equal(t, "erase", d.Step)
	assert.Contains(t, d.FleetReceipt.Erasure.Left[0].Detail, "s3://cold/busy:")
	assert.Equal(t, "Cancelled", phase())

	require.NoError(t, p.s3.Delete("cold", stray))
	assert.True(t, op.await("busy", "be done", func(d payload.Deletion) bool { return d.Step == "done" }).FleetReceipt.Erasure.Confirmed)
	assert.Empty(t, slices.Concat(placesOf(t, p.Fleet, busy.text), p.keys(t, "main", "namespaces/busy/")))
	assert.NotEmpty(t, p.keys(t, "cold", "busy2:"))
}

func (p pair) cancel(t *testing.T) {
	ctx := t.Context()
	newCustomer(t, p.east, "stays", "Ux3Me9Ao6Pi1")
	request := harness.MoveRequest{Name: "held", Namespace: "stays", Destination: harness.Place{Cluster: "west"}, Hold: true}
	_, err := p.east.Root().MoveAndWait(ctx, request)
	require.NoError(t, err)
	_, err = p.east.Client(colleagueKey).Move(ctx, request)
	require.NoError(t, err, "the same request from somebody else is the same move")
	require.NoError(t, p.east.Client(colleagueKey).Cancel(ctx, "held"))
	_, err = p.east.Root().WaitForPhase(ctx, "held", migration.Cancelled)
	require.NoError(t, err)

	var m payload.Migration
	require.NoError(t, p.west.Root().Do(ctx, http.MethodGet, harness.MigrationsPath+"/held", nil, &m))
	assert.Equal(t, harness.RootUser, m.RequestedBy)
	assert.Equal(t, "colleague", m.CancelledBy)
}

func (p pair) outlive(t *testing.T) {
	ctx := t.Context()
	read := func(at *harness.Node, namespace string) (found payload.ReceiptAnswer, err error) {
		return found, at.Root().Do(ctx, http.MethodGet, "/v1/drover/receipts/"+namespace, nil, &found)
	}
	require.NoError(t, harness.Await(ctx, "the move's receipt to be stored", func() error {
		found, err := read(p.east, "stays")
		if err == nil && len(found.Receipt.KeptIn) == 0 {
			return errors.New("no store keeps it")
		}
		return err
	}))
	require.NoError(t, errors.Join(p.east.Kill(ctx), p.west.Kill(ctx)))
	fresh := harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "north", Nodes: 1, Env: harness.Env{"DROVER_STORES": "kept=s3://main"}}}, Prepare: p.prepare(t),
	})
	op := operator{t, fresh, fresh.Clusters[0].Nodes[0]}

	latest, err := read(op.node, "acme")
	require.NoError(t, err)
	assert.True(t, latest.Receipt.FromStore)
	require.NotNil(t, latest.Receipt.Erasure)
	assert.True(t, latest.Receipt.Erasure.Confirmed)
	assert.Equal(t, "west", latest.Receipt.Cluster)
	assert.Empty(t, latest.Receipt.Moves, "the move was the first customer's")
	require.Len(t, latest.Others, 1)
	first := op.must("receipt", "acme", "--id", latest.Others[0].ID)
	assert.Contains(t, first, "west/west-0 to east/east-0")
	assert.Contains(t, first, fmt.Sprint(objects, " objects"))
	assert.Contains(t, op.must("receipt", "stays"), "colleague")
	_, _, code := op.run("receipt", "nobody")
	assert.Equal(t, 3, code)
}
