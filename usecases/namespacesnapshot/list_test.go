package namespacesnapshot

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

func TestOnlyTheNodeThatMakesASnapshotSaysThatItIsUnfinished(t *testing.T) {
	maker, other := fleet.Place{Cluster: "east", Node: "a"}, fleet.Place{Cluster: "east", Node: "b"}
	info := snapshot.Info{UID: "u", Store: "vault", Origin: maker}
	uploading := snapshot.Listing{Journalled: []snapshot.Snapshot{{Info: info, Work: snapshot.Work{Phase: snapshot.Uploading}}}}
	undoing := snapshot.Listing{Journalled: []snapshot.Snapshot{{Info: info, Work: snapshot.Work{Phase: snapshot.Undoing}}}}
	whole := []snapshot.Entry{{Info: info}}
	for name, c := range map[string]struct {
		listings []listed
		entries  []snapshot.Entry
		want     snapshot.Phase
	}{
		"a cancel can still win":      {[]listed{{maker, uploading}, {from: other}}, whole, snapshot.Uploading},
		"another node is behind":      {[]listed{{from: maker}, {other, uploading}}, whole, snapshot.Completed},
		"the maker died at the end":   {[]listed{{other, uploading}}, whole, snapshot.Completed},
		"it died after a cancel":      {[]listed{{other, undoing}}, whole, snapshot.Undoing},
		"the maker died before":       {[]listed{{other, uploading}}, nil, snapshot.Uploading},
		"no key here opens the entry": {nil, []snapshot.Entry{{Info: info, Unusable: "no key"}}, snapshot.Failed},
	} {
		found := merge(c.listings, c.entries)
		require.Len(t, found, 1, name)
		assert.Equal(t, c.want, found[0].Phase, name)
	}
	assert.Empty(t, merge([]listed{{from: maker}, {other, uploading}}, nil), "it has been deleted")
}

func TestExpirySparesWhatHasNoTimeAndTheLastGoodScheduledSnapshot(t *testing.T) {
	now := time.Now()
	entry := func(uid string, age, keep time.Duration, scheduled bool) snapshot.Entry {
		return snapshot.Entry{Info: snapshot.Info{UID: uid, Store: "vault", Incarnation: "one", CreatedAt: now.Add(-age), KeepFor: keep, Scheduled: scheduled}}
	}
	damaged, ofAnother := entry("damaged", 2*time.Hour, time.Hour, true), entry("of-another", 9*time.Hour, time.Hour, true)
	damaged.Unusable, ofAnother.Info.Incarnation = "it is damaged", "two"
	expired, due := expiredAt(merge(nil, []snapshot.Entry{
		entry("lasting", 99*time.Hour, 0, false), entry("soon", 0, time.Second, false), entry("manual", time.Hour, time.Hour, false),
		damaged, entry("last-good", 3*time.Hour, time.Hour, true), entry("older", 4*time.Hour, time.Hour, true), ofAnother,
	}), now)
	var uids []string
	for _, s := range expired {
		uids = append(uids, s.UID)
	}
	assert.Equal(t, []string{"manual", "older"}, uids)
	assert.Equal(t, now.Add(time.Second), due)
}

func TestADamagedScheduledSnapshotExpiresOnlyAfterALaterGoodOne(t *testing.T) {
	now := time.Now()
	var entries []snapshot.Entry
	for age, uid := range []string{"damaged-manual", "damaged-newest", "last-good", "damaged-older"} {
		entry := snapshot.Entry{Info: snapshot.Info{UID: uid, CreatedAt: now.Add(-time.Duration(age+1) * time.Hour), KeepFor: time.Minute, Scheduled: age > 0}}
		if entry.Damaged = uid != "last-good"; entry.Damaged {
			entry.Unusable = "it is damaged"
		}
		entries = append(entries, entry)
	}
	expired, _ := expiredAt(merge(nil, entries), now)
	require.Len(t, expired, 2)
	assert.Equal(t, []string{"damaged-manual", "damaged-older"}, []string{expired[0].UID, expired[1].UID})
}

func TestOnlyASnapshotThatIsKnownToHaveCompletedTakesAnOlderOnesPlace(t *testing.T) {
	now := time.Now()
	found := func() []located {
		var entries []snapshot.Entry
		for age, uid := range []string{"new", "old", "oldest"} {
			entries = append(entries, snapshot.Entry{Info: snapshot.Info{
				UID: uid, Origin: fleet.Place{Cluster: "west"}, CreatedAt: now.Add(-time.Duration(age+1) * time.Hour), KeepFor: time.Minute, Scheduled: true,
			}})
		}
		return merge(nil, entries)
	}
	expired := func(found []located) (uids []string) {
		over, _ := expiredAt(found, now)
		for _, s := range over {
			uids = append(uids, s.UID)
		}
		return uids
	}
	for _, phase := range []snapshot.Phase{snapshot.Capturing, snapshot.Uploading, snapshot.Undoing, snapshot.Cancelled} {
		record := snapshot.Snapshot{Info: snapshot.Info{UID: "new"}, Work: snapshot.Work{Phase: phase}}
		assert.Equal(t, []string{"oldest"}, expired(withRecords(found(), []snapshot.Snapshot{record})), phase)
	}
	assert.Equal(t, []string{"oldest"}, expired(withoutNewestOf(found(), []string{"west"})))
	assert.Equal(t, []string{"old", "oldest"}, expired(withoutNewestOf(found(), []string{"east"})))
}
