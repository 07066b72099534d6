// Package matrix_test puts every pair of the choices that shape a shard's files
// through a move, on real clusters, and compares each case with a twin that stayed.
//
// cases_test.go has the choices, and cover_test.go combines them. twins_test.go
// and questions_test.go fill, write to and compare a case, whatever is done to
// it. move_test.go is what is done.
package matrix_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/droverdb/drover/test/harness"
)

// The values that the tests ask for by name.
const (
	hnsw, flat, hfresh           = "hnsw", "flat", "hfresh"
	dynamicFlat, dynamicUpgraded = "dynamic-flat", "dynamic-upgraded"

	none, bq, rq1, rq8 = "none", "bq", "rq1", "rq8"

	legacy, oneNamed, severalNamed = "legacy", "one-named", "several-named"
	single, multi, muvera          = "single", "multi", "muvera"

	// An activated or deactivated tenant changes its state in the middle of a move.
	noTenants, active, inactive = "no-tenants", "active", "inactive"
	activated, deactivated      = "activated", "deactivated"

	asyncIndexing   = "ASYNC_INDEXING"
	segmentCleanup  = "PERSISTENCE_LSM_SEGMENTS_CLEANUP_INTERVAL_HOURS"
	nestedFiltering = "WEAVIATE_PREVIEW_NESTED_FILTERING"
)

// testCase is one collection.
type testCase struct {
	index, quantizer, vectors, encoding, tenancy, tokenizer string
}

func (c testCase) values() []string {
	return []string{c.index, c.quantizer, c.vectors, c.encoding, c.tenancy, c.tokenizer}
}

func (c testCase) String() string { return strings.Join(c.values(), ",") }

// dimensions has the values of each field of a testCase, in the order of the fields.
var dimensions = [][]string{
	{hnsw, flat, dynamicFlat, dynamicUpgraded, hfresh},
	{none, bq, rq1, rq8, "pq-untrained", "pq-trained", "sq-untrained", "sq-trained", "rq4-untrained", "rq4-trained"},
	{legacy, oneNamed, severalNamed},
	{single, multi, muvera},
	{noTenants, active, inactive, activated, deactivated},
	{"word", "lowercase", "whitespace", "field", "trigram", "gse", "gse_ch", "kagome_ja", "kagome_kr"},
}

// dictionaries are the tokenizers that a setting turns on. Each slows a node's start.
var dictionaries = []string{"gse", "gse_ch", "kagome_ja", "kagome_kr"}

// settings are the host's that change which files a shard has or what is in
// them, each with a value that makes it do so to a small shard.
var settings = [][2]string{
	{asyncIndexing, "true"},
	{segmentCleanup, "24"},
	{"PERSISTENCE_LSM_ENABLE_SEGMENTS_CHECKSUM_VALIDATION", "true"},
	{"PERSISTENCE_LSM_MAX_SEGMENT_SIZE", "8KiB"},
	{"PERSISTENCE_LSM_SEPARATE_OBJECTS_COMPACTIONS", "true"},
	{"PERSISTENCE_LSM_SKIP_WRITE_CLASSNAME_ENABLED", "true"},
	{"PERSISTENCE_WRITE_METADATA_FILES_ENABLED", "true"},
	{"PERSISTENCE_SEGMENT_INFO_FROM_FILE_DISABLED", "true"},
	{"PERSISTENCE_MAX_REUSE_WAL_SIZE", "1MiB"},
	{"PERSISTENCE_MEMTABLES_FLUSH_DIRTY_AFTER_SECONDS", "2"},
	{"PERSISTENCE_HNSW_MAX_LOG_SIZE", "20KiB"},
	{"LAZY_LOAD_SHARD_COUNT_THRESHOLD", "0"},
	{"TRACK_VECTOR_DIMENSIONS", "true"},
	{"USE_INVERTED_SEARCHABLE", "false"},
	{nestedFiltering, "true"},
}

// group is the cases that share a fleet.
type group struct {
	name         string
	betweenNodes bool
	// env has some of the settings. The others are at the host's defaults.
	env   harness.Env
	cases []testCase
}

func (g group) async() bool { return g.env[asyncIndexing] != "" }

func (g group) values() []string {
	values := []string{fmt.Sprint("between nodes=", g.betweenNodes)}
	for _, setting := range settings {
		values = append(values, setting[0]+"="+g.env[setting[0]])
	}
	return values
}

// training returns the method of a quantizer that learns from the data, and
// whether it has done so. The method is "" for the others.
func (c testCase) training() (method string, trained bool) {
	method, state, learns := strings.Cut(c.quantizer, "-")
	if !learns {
		return "", false
	}
	return method, state == "trained"
}

func (c testCase) dynamic() bool { return c.index == dynamicFlat || c.index == dynamicUpgraded }

// possible reports whether the host can hold a case.
func (c testCase) possible(async bool) bool {
	method, trained := c.training()
	return !slices.Contains([]bool{
		c.dynamic() && !async,
		c.index == dynamicFlat && trained, // Only a graph is trained.
		c.index == flat && method != "",
		c.index == hfresh && c.quantizer != rq1,
		c.encoding != single && (c.index != hnsw || c.vectors == legacy),
		c.encoding == multi && method == "rq4",
	}, true)
}
