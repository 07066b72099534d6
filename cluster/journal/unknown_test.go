package journal_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/features"
)

// laterRecord has a field "later" wherever a later version could add one.
const laterRecord = `{"namespace":"acme","later":{"big":9223372036854775807},
	"pointers":[{"incarnation":"i1","owner":{"cluster":"west","later":"owner"},"later":"i1"},{"incarnation":"i2","owner":{},"later":"i2"}],
	"migration":{"uid":"u1","name":"m","namespace":"acme","phase":"Ready","hold":true,"later":"u1",
		"request":{"namespace":"acme","destination":{},"later":"request"},"origin":{},"destination":{},"receipt":{"later":"receipt"},
		"timeline":[{"phase":"Pending","at":"2026-01-02T03:04:05Z","later":"step"}]}}`

func storedRecord(t *testing.T, value string) (*raft, *journal.Table[custody.Record]) {
	r := &raft{}
	require.NoError(t, r.create("namespace/acme/1", []byte(`{"format":1,"key":"namespace/acme","seq":1,"value":`+value+`}`)))
	return r, journal.NewTable[custody.Record](r.node().journal, "namespace")
}

// laterFields returns the value of each field "later" in the last entry, by its path.
func laterFields(t *testing.T, r *raft) map[string]string {
	found := map[string]string{}
	var walk func(path string, raw json.RawMessage)
	walk = func(path string, raw json.RawMessage) {
		var fields map[string]json.RawMessage
		var items []json.RawMessage
		if json.Unmarshal(raw, &fields) == nil {
			for name, value := range fields {
				if name == "later" {
					found[path] = string(value)
				}
				walk(path+"."+name, value)
			}
		} else if json.Unmarshal(raw, &items) == nil {
			for i, item := range items {
				walk(fmt.Sprint(path, ".", i), item)
			}
		}
	}
	require.Len(t, r.entries, 2)
	walk("", r.entries[1].Payload)
	return found
}

func TestAnUpdateKeepsUnknownFieldsWithWhatTheyBelongTo(t *testing.T) {
	const big = `{"big":9223372036854775807}`
	migrationAt := func(path string) map[string]string {
		return map[string]string{path: `"u1"`, path + ".request": `"request"`, path + ".receipt": `"receipt"`, path + ".timeline.0": `"step"`}
	}
	pointers := map[string]string{".value.pointers.0": `"i1"`, ".value.pointers.0.owner": `"owner"`, ".value.pointers.1": `"i2"`}
	for name, c := range map[string]struct {
		change func(*custody.Record)
		want   []map[string]string
	}{
		"a known field is cleared": {func(r *custody.Record) { r.Migration.Hold = false }, []map[string]string{pointers, migrationAt(".value.migration")}},
		"a list loses its first item and gains another": {
			func(r *custody.Record) { r.Pointers = append(r.Pointers[1:], custody.Claim{Incarnation: "i3"}) },
			[]map[string]string{{".value.pointers.0": `"i2"`}, migrationAt(".value.migration")},
		},
		"the migration is removed":  {func(r *custody.Record) { r.Migration = nil }, []map[string]string{pointers}},
		"another migration follows": {func(r *custody.Record) { r.Migration = &migration.Migration{UID: "u2"} }, []map[string]string{pointers}},
		"the migration goes to another field": {func(r *custody.Record) {
			r.KeepUnannounced(*r.Migration)
			r.Migration = &migration.Migration{UID: "u2"}
		}, []map[string]string{pointers, migrationAt(".value.unannounced.0")}},
	} {
		t.Run(name, func(t *testing.T) {
			r, table := storedRecord(t, laterRecord)
			written, err := table.Update(t.Context(), "acme", func(r *custody.Record) error {
				c.change(r)
				return nil
			})
			require.NoError(t, err)
			want := map[string]string{".value": big}
			for _, part := range c.want {
				for path, value := range part {
					want[path] = value
				}
			}
			assert.Equal(t, want, laterFields(t, r))
			read, _ := table.Get("acme")
			assert.Equal(t, written, read)
		})
	}
}

func TestARecordIsNotDeletedForLookingEmpty(t *testing.T) {
	for value, kept := range map[string]bool{`{"namespace":"acme"}`: false, `{"namespace":"acme","later":1}`: true} {
		_, table := storedRecord(t, value)
		require.NoError(t, table.Delete(t.Context(), "acme", custody.Record.Empty))
		_, found := table.Get("acme")
		assert.Equal(t, kept, found, value)
	}
}

func TestRecordsOfAnUnknownKindAreLeftAlone(t *testing.T) {
	r := &raft{}
	require.NoError(t, r.create("later/k/1", []byte(`{"format":1,"key":"later/k","seq":1,"value":"anything"}`)))
	n := r.node()
	require.NoError(t, n.add(t.Context(), 1))
	require.NoError(t, n.compact(t, 24*time.Hour))
	assert.ElementsMatch(t, []string{"later/k/1", "list/k/1"}, r.ids())
}

func TestAFeaturesRecordsWaitForEveryNode(t *testing.T) {
	r, everywhere := &raft{}, false
	table := journal.NewFeatureTable[int](r.node().journal, "count", features.DrainReturn, func(features.Feature) bool { return everywhere })
	increment := func() error {
		_, err := table.Update(t.Context(), "k", func(n *int) error {
			*n++
			return nil
		})
		return err
	}
	require.ErrorContains(t, increment(), "waits until every node")
	require.Empty(t, r.ids())

	everywhere = true
	require.NoError(t, increment())
	assert.Contains(t, string(r.entries[0].Payload), `"format":2,"needs":"drain_return"`)
	assert.NoError(t, r.node().journal.Err())

	require.NoError(t, r.create("later/k/1", []byte(`{"format":2,"needs":"later","key":"later/k","seq":1,"value":1}`)))
	assert.ErrorContains(t, r.node().journal.Err(), `needs the feature "later", which this version of Drover lacks`)
}
