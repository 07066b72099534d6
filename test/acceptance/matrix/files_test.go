package matrix_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

// only returns the one file of the subject's that matches a pattern.
func (n *namespace) only(pattern string) (string, error) {
	found, err := filepath.Glob(filepath.Join(n.folder(subject), pattern))
	if len(found) != 1 {
		return "", errors.Join(err, fmt.Errorf("%s on %s matches %v", pattern, n.node.Name, found))
	}
	return found[0], nil
}

// crash gives a closed shard a torn chunk in its queue, and the files of a
// compaction that had deleted its inputs and not yet renamed its result.
func (n *namespace) crash() error {
	segment, err := n.only("lsm/objects/segment-*.db")
	if err != nil {
		return err
	}
	result := strings.Replace(segment, "/segment-", "/segment-1_", 1) + ".tmp"
	chunk := filepath.Join(n.folder(subject), "vectors_first.queue.d", "chunk-1.bin")
	return errors.Join(os.Rename(segment, result), os.WriteFile(chunk, []byte("not the header of a chunk"), 0o600))
}

func TestTheHostsLinkItsCleanupRecordAndWhatACrashLeftMove(t *testing.T) {
	t.Parallel()
	s := startSite(t, group{env: harness.Env{asyncIndexing: "true", segmentCleanup: "24"}, cases: []testCase{
		{hnsw, rq8, oneNamed, single, active, "word"},
		{flat, bq, oneNamed, single, active, "word"},
		{hnsw, bq, oneNamed, single, inactive, "word"},
	}}, harness.ClusterSpec{Name: "east", Nodes: 2}, harness.ClusterSpec{Name: "west", Nodes: 1})
	east, west := s.Cluster("east").Nodes, s.Cluster("west").Nodes
	r := s.fill(t, east[0])
	crashed := r.twins[2]
	require.NotNil(t, crashed)
	require.NoError(t, crashed.before(t.Context()))
	require.NoError(t, harness.Await(t.Context(), "the closed shard's segment", crashed.tried.crash))

	for _, node := range []*harness.Node{east[1], west[0]} {
		r.step("on "+node.Name, moveTo(node))
		for _, w := range r.twins {
			require.NotNil(t, w)
			target, err := os.Readlink(filepath.Join(w.tried.folder(subject), "lsm/vectors_compressed"))
			assert.NoError(t, err)
			assert.Equal(t, "vectors_compressed_first", target)
			assert.FileExists(t, filepath.Join(w.tried.folder(subject), "lsm/objects/cleanup.db.bolt"))
		}
		// The first destination has set the chunk aside, and the second was sent that.
		assert.FileExists(t, filepath.Join(crashed.tried.folder(subject), "vectors_first.queue.d/chunk-1.bin.corrupt"))
	}
}

func TestTheComparisonNoticesEachEmptiedIndexAndAChangedObject(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), testCase{hnsw, none, legacy, single, inactive, "word"}
	s := startSite(t, group{}, harness.ClusterSpec{Name: "east", Nodes: 1})
	emptied := func(folder string) func(context.Context, *twins) error {
		return func(ctx context.Context, w *twins) error {
			return errors.Join(w.before(ctx), os.RemoveAll(filepath.Join(w.tried.folder(subject), folder)))
		}
	}
	for question, harm := range map[string]func(context.Context, *twins) error{
		"vector":  emptied("main.hnsw.commitlog.d"),
		"geo":     emptied("geo.place.hnsw.commitlog.d"),
		"keyword": emptied("lsm/property_text_searchable"),
		"filter":  emptied("lsm/property_text"),
		"number":  emptied("lsm/property_number"),
		"range":   emptied("lsm/property_number_rangeable"),
		"objects": func(ctx context.Context, w *twins) error {
			return w.tried.owner().PatchObject(ctx, w.patch(subject, 20, content{number: 23}))
		},
	} {
		w, err := s.newTwins(ctx, question, c, s.Clusters[0].Nodes[0])
		require.NoError(t, err)
		require.NoError(t, harm(ctx, w))
		v, err := w.compare(ctx)
		require.NoError(t, err)
		assert.Empty(t, v.losses, question)
		assert.NotEmpty(t, v.faults, question)
		for _, fault := range v.faults {
			assert.True(t, strings.HasPrefix(fault, subject+" "+question), "harm to %s gave: %s", question, fault)
		}
	}
}

func TestTheHostRefusesWhatTheMatrixLeavesOut(t *testing.T) {
	t.Parallel()
	s := startSite(t, group{}, harness.ClusterSpec{Name: "east", Nodes: 1})
	n, err := s.createNamespace(t.Context(), "refused", s.Clusters[0].Nodes[0])
	require.NoError(t, err)
	for c, why := range map[testCase]string{
		{dynamicFlat, none, legacy, single, active, "word"}:      "async indexing",
		{flat, "pq-untrained", legacy, single, active, "word"}:   "not currently supported for flat",
		{flat, "sq-untrained", legacy, single, active, "word"}:   "not currently supported for flat",
		{hfresh, bq, legacy, single, active, "word"}:             "only rq-1",
		{hfresh, rq8, legacy, single, active, "word"}:            "only supports 1 bit",
		{hnsw, none, legacy, multi, active, "word"}:              "named vectors",
		{hnsw, "rq4-untrained", oneNamed, multi, active, "word"}: "not supported for multivector",
	} {
		assert.False(t, c.possible(false), c)
		assert.ErrorContains(t, n.owner().CreateCollection(t.Context(), c.class()), why, c)
	}
}
