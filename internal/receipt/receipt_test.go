package receipt_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/receipt"
	"github.com/droverdb/drover/internal/snapshot"
)

var (
	errSilent   = fault.Unavailable.Errorf("connection refused")
	writeFormat = flag.Bool("write-format", false, "write the stored receipts of this version's format to testdata")
)

func snapshotOf(incarnation, name string) snapshot.Info {
	return snapshot.Info{Name: name, UID: name, Namespace: "acme", Incarnation: incarnation, Origin: fleet.Place{Cluster: "east"}}
}

// furnish has acme, of incarnation "ours", move from west to east. It leaves copies
// everywhere, beside those of an earlier acme, and returns the record of its deletion.
func furnish(east, west *cluster, erase bool) deletion.Record {
	west.backUp("nightly", "acme", "globex")
	west.backUp("before-Globex-left", "acme", "globex")
	west.backUp("with_initech", "acme")
	west.backUp("others", "globex")
	west.namespaces.set("acme", func(r *custody.Record) {
		r.Namespace = "acme"
		r.HandOver(custody.Claim{Incarnation: "ours", Epoch: 1, Owner: fleet.Place{Cluster: "east"}})
		r.Migration = &migration.Migration{
			UID: "ours", Name: "beside-globex", Namespace: "acme", Incarnation: "ours", Epoch: 1, Phase: migration.Completed, Request: migration.Request{By: "mover"},
			Origin: fleet.Place{Cluster: "west"}, Destination: fleet.Place{Cluster: "east"},
			Timeline: []migration.Step{{Phase: migration.Pending, At: time.Now()}, {Phase: migration.Completed, At: time.Now()}},
		}
	})
	east.serve("acme", custody.Tenure{Incarnation: "ours", Epoch: 1, History: fleet.History{}.Left(0, 1, "west")})
	east.serve("initech", custody.Tenure{Incarnation: "other"})
	west.serve("acme-eu", custody.Tenure{Incarnation: "copy", History: fleet.History{}.Copy("ours").Copy("between")})
	kept := snapshotOf("ours", "kept")
	kept.KeptBy = "ours"
	east.edit(func() {
		east.local["east-1"] = []snapshot.Info{snapshotOf("ours", "here"), snapshotOf("earlier", "theirs")}
		west.local["west-0"] = []snapshot.Info{kept}
		east.vault("main").snapshots = []snapshot.Info{snapshotOf("ours", "like-globex"), snapshotOf("earlier", "theirs")}
		west.vault("own").snapshots = []snapshot.Info{snapshotOf("ours", "far")}
	})
	return deletion.Record{
		Mark: deletion.Mark{Namespace: "acme"}, Reason: deletion.Deleted, Incarnation: "ours", Epoch: 1,
		Request: deletion.Request{By: "operator", At: time.Now(), Erase: erase}, Size: deletion.Size{Objects: 7, Bytes: 9, Known: true, Exact: true},
	}
}

// copies names the snapshots of an incarnation, and its uploads.
func (w *world) copies(incarnation string) (names []string) {
	w.edit(func() {
		east, west := w.clusters["east"], w.clusters["west"]
		all := slices.Concat(east.local["east-0"], east.local["east-1"], west.local["west-0"], west.vault("main").snapshots, west.vault("own").snapshots)
		for _, u := range slices.Concat(east.uploads, west.uploads) {
			all = append(all, u.Info)
		}
		for _, info := range all {
			if info.Incarnation == incarnation {
				names = append(names, info.Name)
			}
		}
	})
	return names
}

func brief(items []receipt.Item) (lines []string) {
	for _, i := range items {
		lines = append(lines, strings.Join(strings.Fields(strings.Join([]string{string(i.Kind), i.Cluster, i.Node, i.Store, i.Name}, " ")), " "))
	}
	return lines
}

func TestAReceiptCoversEveryClusterAndNamesNobodyElseToTheCustomer(t *testing.T) {
	inWorld(t, func(w *world, east, west *cluster) {
		east.remove(furnish(east, west, false))
		r := west.get("")
		assert.Equal(w.t, []string{
			"backup west s3 before-Globex-left", "backup west s3 nightly", "backup west s3 with_initech", "clone west acme-eu", "kept_copy west west-0 local kept",
			"snapshot east east-1 local here", "snapshot west main like-globex", "snapshot west own far",
		}, brief(r.Remaining))
		assert.Equal(w.t, []string{"backup east s3", "disk east east-0", "offloaded east", "offloaded west"}, brief(r.Cleared))
		assert.Empty(w.t, r.Unchecked)
		assert.Equal(w.t, []string{"east", "west"}, r.Clusters)
		assert.Equal(w.t, "operator", r.By)
		require.Len(w.t, r.Moves, 1)
		assert.Equal(w.t, "mover", r.Moves[0].RequestedBy)

		w.edit(func() { west.vault("own").down = true })
		r = west.get("")
		assert.Contains(w.t, fmt.Sprint(r.Unchecked), "globex")
		shown := strings.ToLower(fmt.Sprintf("%+v", r.ForCustomer()))
		assert.Contains(w.t, shown, "nightly")
		for _, other := range []string{"globex", "initech", "acme-eu"} {
			assert.NotContains(w.t, shown, other)
		}
	})
}

func TestWhatCannotBeCheckedIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(w *world, west *cluster)
		want  string
		note  string
	}{
		"a silent cluster":    {func(w *world, _ *cluster) { w.away["west"] = errSilent }, "cluster west", "does not answer"},
		"a released cluster":  {func(w *world, _ *cluster) { w.away["west"] = errors.ErrUnsupported }, "cluster west", "older Drover"},
		"a silent node":       {func(w *world, _ *cluster) { w.away["east-1"] = errSilent }, "disk east east-1", "does not answer"},
		"a released node":     {func(w *world, _ *cluster) { w.away["east-1"] = errors.ErrUnsupported }, "disk east east-1", "older Drover"},
		"a silent store":      {func(_ *world, west *cluster) { west.vault("own").down = true }, "store west own", "cannot be used"},
		"a silent backend":    {func(_ *world, west *cluster) { west.backend.Err = errSilent }, "backup west s3", "cannot be listed"},
		"an unlisted cluster": {func(w *world, _ *cluster) { w.listed = []string{"east"} }, "cluster west", "no longer listed"},
		"a damaged snapshot":  {func(_ *world, west *cluster) { west.local["west-0"] = []snapshot.Info{{Name: "x"}} }, "disk west west-0 local x", "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world, east, west *cluster) {
				east.remove(furnish(east, west, false))
				w.edit(func() { c.spoil(w, west) })
				r := east.get("")
				require.Equal(w.t, []string{c.want}, brief(r.Unchecked))
				assert.Contains(w.t, r.Unchecked[0].Note, c.note)
				assert.NotContains(w.t, brief(r.Cleared), c.want)
			})
		})
	}
}

func TestAHistoryThatAnOlderDroverBrokeIsNamed(t *testing.T) {
	inWorld(t, func(w *world, east, west *cluster) {
		record := furnish(east, west, false)
		east.serve("acme", custody.Tenure{Incarnation: "ours", Epoch: 1})
		east.remove(record)
		r := east.get("")
		assert.Equal(w.t, []string{"history"}, brief(r.Unchecked))
		assert.Contains(w.t, brief(r.Remaining), "backup west s3 nightly", "its pointer shows that it lived there")
	})
}

func TestEachCustomerOfANameHasItsOwnReceipt(t *testing.T) {
	inWorld(t, func(w *world, east, west *cluster) {
		east.backUp("first", "acme")
		east.remove(deletion.Record{Mark: deletion.Mark{Namespace: "acme"}, Reason: deletion.Deleted, Incarnation: "earlier"})
		record := furnish(east, west, false)
		east.backUp("second", "acme")
		east.remove(record)
		east.serve("acme", custody.Tenure{Incarnation: "later"})
		east.backUp("third", "acme")

		ours, others, err := east.service().Get(w.t.Context(), receipt.Selector{Namespace: "acme"})
		require.NoError(w.t, err)
		require.Len(w.t, others, 1)
		assert.Equal(w.t, "earlier", others[0].ID)
		assert.Contains(w.t, brief(ours.Remaining), "backup east s3 second")
		assert.Equal(w.t, []string{"backup east s3 first"}, brief(ours.Unchecked))
		assert.NotContains(w.t, fmt.Sprint(ours), "third")
		earlier := east.get("earlier")
		assert.Equal(w.t, []string{"backup east s3 first", "snapshot east main theirs", "snapshot east east-1 local theirs"}, brief(earlier.Remaining))
		assert.Empty(w.t, earlier.Moves)
	})
}

func (c *cluster) erasure() *receipt.Erasure {
	records := c.receipts.List()
	require.Len(c.t, records, 1)
	return records[0].Erasure
}

func TestAnErasureIsConfirmedOnlyWhenNothingIsLeftAtEveryFault(t *testing.T) {
	for _, after := range []bool{false, true} {
		reached := true
		for failAt := 1; reached; failAt++ {
			inWorld(t, func(w *world, east, west *cluster) {
				record := furnish(east, west, true)
				late := snapshotOf("ours", "late")
				late.Origin = fleet.Place{Cluster: "west", Node: "west-0"}
				west.uploads = []upload{{snapshot.Snapshot{Info: late, Work: snapshot.Work{Phase: snapshot.Uploading}}, west.vault("own")}}
				w.failAt, w.after = failAt, after
				east.remove(record)
				for term := 0; !east.erasure().Confirmed(); term++ {
					require.Less(w.t, term, 100, "fault %d: it waits for %v", failAt, east.erasure().Left)
					east.lead()
					time.Sleep(50 * time.Millisecond)
				}
				east.stop()
				reached = w.calls >= failAt
				assert.Empty(w.t, w.copies("ours"), "fault %d", failAt)
				assert.Len(w.t, w.copies("earlier"), 2, "fault %d", failAt)
				assert.True(w.t, reached || failAt > 50, "only %d calls were made", w.calls)
			})
		}
	}
}

func TestAnErasureWaitsForWhatIsAway(t *testing.T) {
	for want, away := range map[string]func(w *world, west *cluster, away bool){
		"disk east east-1": func(w *world, _ *cluster, away bool) { w.away["east-1"] = map[bool]error{true: errSilent}[away] },
		"cluster west":     func(w *world, _ *cluster, away bool) { w.away["west"] = map[bool]error{true: errSilent}[away] },
		"store west own":   func(_ *world, west *cluster, away bool) { west.vault("own").down = away },
		"offloaded west":   func(_ *world, west *cluster, away bool) { west.offloaded["acme"] = map[bool]int{true: 3}[away] },
	} {
		t.Run(want, func(t *testing.T) {
			inWorld(t, func(w *world, east, west *cluster) {
				w.edit(func() { away(w, west, true) })
				east.lead()
				east.remove(furnish(east, west, true))
				time.Sleep(2 * retention)
				page, _ := east.pages.Get("0")
				assert.True(w.t, east.service().Erasing(page.Lines[0].Mark))
				assert.Equal(w.t, []string{want}, brief(east.get("").Erasure.Left))
				assert.NotContains(w.t, w.copies("ours"), "like-globex", "what can go does not wait")

				w.edit(func() { away(w, west, false) })
				time.Sleep(2 * time.Minute)
				assert.True(w.t, east.erasure().Confirmed())
				assert.False(w.t, east.service().Erasing(page.Lines[0].Mark))
				assert.Empty(w.t, w.copies("ours"))
			})
		})
	}
}

func TestAPlaceThatLeavesUnconfirmedEndsTheErasureAndIsNamed(t *testing.T) {
	for want, steps := range map[string][2]func(w *world, east *cluster){
		"disk east east-1": {func(w *world, _ *cluster) { w.away["east-1"] = errSilent }, func(_ *world, east *cluster) { east.members = east.members[:1] }},
		"cluster west":     {func(w *world, _ *cluster) { w.away["west"] = errSilent }, func(w *world, _ *cluster) { w.listed = w.listed[:1] }},
	} {
		t.Run(want, func(t *testing.T) {
			inWorld(t, func(w *world, east, west *cluster) {
				w.edit(func() { steps[0](w, east) })
				east.lead()
				east.remove(furnish(east, west, true))
				w.edit(func() { steps[1](w, east) })
				for range 2 { // Asking again does not make it forget.
					time.Sleep(time.Minute)
					erasure := east.get("").Erasure
					assert.False(w.t, erasure.Running() || erasure.Confirmed())
					assert.Equal(w.t, []string{want}, brief(erasure.Left))
					_, err := east.service().Erase(w.t.Context(), receipt.Selector{Namespace: "acme"}, "again")
					require.NoError(w.t, err)
				}
			})
		})
	}
}

func TestAnErasureSparesANamespaceThatWasRestoredMeanwhile(t *testing.T) {
	inWorld(t, func(w *world, east, west *cluster) {
		east.remove(furnish(east, west, true))
		west.serve("acme", custody.Tenure{Incarnation: "ours", Epoch: 99})
		east.lead()
		time.Sleep(2 * time.Hour)
		assert.Len(w.t, w.copies("ours"), 4)
		assert.False(w.t, east.erasure().Running() || east.erasure().Confirmed())
	})
}

func TestErasingLaterTakesOnlyTheNamespaceThatIsMeant(t *testing.T) {
	inWorld(t, func(w *world, east, west *cluster) {
		erase := func(id string) error {
			_, err := west.service().Erase(w.t.Context(), receipt.Selector{Namespace: "acme", ID: id}, "later")
			time.Sleep(time.Minute)
			return err
		}
		east.lead()
		west.lead()
		record := furnish(east, west, false)
		assert.ErrorContains(w.t, erase(""), "cluster east has a namespace acme")
		assert.ErrorContains(w.t, erase("ours"), "cluster east has a namespace acme")
		east.remove(record)

		west.serve("acme", custody.Tenure{Incarnation: "ours", Epoch: 99})
		assert.Equal(w.t, fault.Conflict, fault.KindOf(erase("ours")))
		west.serve("acme", custody.Tenure{Incarnation: "new"})
		assert.ErrorContains(w.t, erase(""), "cluster west has a namespace acme")
		w.edit(func() { w.away["east"] = errSilent })
		assert.Equal(w.t, fault.Unavailable, fault.KindOf(erase("ours")))
		assert.Len(w.t, w.copies("ours"), 4)

		// By now only the store has its record.
		east.pages.set("0", func(p *deletion.Page) { p.Lines = nil })
		w.edit(func() { clear(w.away) })
		time.Sleep(time.Minute)
		require.Empty(w.t, east.receipts.List())
		require.NoError(w.t, erase("ours"))
		assert.Empty(w.t, w.copies("ours"))
		assert.True(w.t, east.get("ours").Erasure.Confirmed())
		assert.Equal(w.t, "later", east.get("ours").Erasure.By)

		west.namespaces.set("acme", func(r *custody.Record) { r.Tenure = nil })
		w.edit(func() { delete(west.present, "acme") })
		require.NoError(w.t, erase(""))
		assert.Len(w.t, w.copies("earlier"), 2, "a repeated request does not go on to the customer before")
		require.NoError(w.t, erase("earlier"))
		assert.Empty(w.t, w.copies("earlier"))
	})
}

func TestSnapshotsAloneAreErasedOnlyByTheirID(t *testing.T) {
	inWorld(t, func(w *world, east, _ *cluster) {
		east.vault("main").snapshots = []snapshot.Info{snapshotOf("elsewhere", "x")}
		_, err := east.service().Erase(w.t.Context(), receipt.Selector{Namespace: "acme"}, "operator")
		assert.ErrorContains(w.t, err, "--id elsewhere")
		_, err = east.service().Erase(w.t.Context(), receipt.Selector{Namespace: "acme2"}, "operator")
		assert.Equal(w.t, fault.NotFound, fault.KindOf(err))
	})
}

func TestReceiptsOutliveTheirClustersForTheStatedTime(t *testing.T) {
	inWorld(t, func(w *world, east, west *cluster) {
		east.lead()
		west.lead()
		east.remove(furnish(east, west, true))
		time.Sleep(time.Minute)
		before := east.get("")

		w.edit(func() { w.listed = []string{"east"} })
		assert.Contains(w.t, brief(east.get("").Remaining), "backup west s3 nightly", "a retired cluster's backups are still named")

		east.stop()
		west.stop()
		w.edit(func() { w.listed = []string{"north"} })
		north := w.add("north", east.stores, "north-0")
		after := north.get("")
		assert.True(w.t, after.FromStore)
		assert.True(w.t, after.Erasure.Confirmed())
		assert.Equal(w.t, []string{"main"}, after.KeptIn)
		assert.Equal(w.t, before.Findings, after.Findings)
		assert.Equal(w.t, before.Moves, after.Moves)
		assert.Equal(w.t, before.Size, after.Size)

		north.lead()
		time.Sleep(time.Until(after.KeptUntil) - time.Minute)
		north.get("ours")
		time.Sleep(2 * time.Hour)
		w.edit(func() { assert.Empty(w.t, north.vault("main").receipts) })
	})
}

func TestFormat1StaysReadable(t *testing.T) {
	const fixture = "testdata/format-1.json"
	if *writeFormat {
		inWorld(t, func(w *world, east, west *cluster) {
			east.lead()
			west.lead()
			east.remove(furnish(east, west, true))
			east.stop()
			west.stop()
			documents := map[string]json.RawMessage{}
			for key, stored := range east.vault("main").receipts {
				documents[key] = stored.Content
			}
			encoded, err := json.MarshalIndent(documents, "", " ")
			require.NoError(w.t, errors.Join(err, os.MkdirAll("testdata", 0o750), os.WriteFile(fixture, encoded, 0o600)))
		})
	}
	encoded, err := os.ReadFile(fixture)
	require.NoError(t, err)
	var documents map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(encoded, &documents))
	documents["acme/later"] = json.RawMessage(`{"format":2}`)
	inWorld(t, func(w *world, east, _ *cluster) {
		for key, content := range documents {
			east.vault("main").receipts[key] = receipt.Stored{Label: receipt.Label{Name: key, Until: time.Now().Add(time.Hour)}, Content: content}
		}
		r := east.get("")
		assert.True(w.t, r.Erasure.Confirmed())
		assert.Equal(w.t, deletion.Size{Objects: 7, Bytes: 9, Known: true, Exact: true}, r.Size)
		assert.Equal(w.t, "operator", r.By)
		assert.Contains(w.t, brief(r.ForCustomer().Remaining), "backup west s3 nightly")
		assert.Len(w.t, r.Moves, 1)
		require.Len(w.t, r.Unchecked, 1)
		assert.Contains(w.t, r.Unchecked[0].Detail, "needs a newer Drover")
	})
}

func TestALivingNamespaceShowsItsFormerBackupsAndItsGracePeriod(t *testing.T) {
	inWorld(t, func(w *world, east, west *cluster) {
		east.remove(deletion.Record{Mark: deletion.Mark{Namespace: "acme"}, Reason: deletion.Deleted, Incarnation: "earlier"})
		furnish(east, west, false)
		found, err := west.service().FormerBackups(w.t.Context(), "east", "acme")
		require.NoError(w.t, err)
		assert.Contains(w.t, brief(found.Remaining), "backup west s3 nightly")

		due := time.Now().Add(time.Hour)
		east.namespaces.set("acme", func(r *custody.Record) {
			r.Deletion = &deletion.Pending{Request: deletion.Request{By: "operator", At: time.Now(), DueAt: due}}
		})
		r := west.get("")
		assert.Equal(w.t, "ours", r.ID, "the earlier customer's receipt must not stand in for it")
		require.Equal(w.t, []string{"cluster east"}, brief(r.Remaining))
		assert.True(w.t, due.Equal(r.Remaining[0].ExpiresAt))
	})
}
