package namespacemigration

import (
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/index"
)

// indexes find records without a scan. The journal has one for each namespace
// that has ever moved, so nothing that is done often may list it.
type indexes struct {
	unfinished *index.Index[custody.Record]
	// These sort records by their latest migration, and newest has the ended ones only.
	byName, byList, newest, expiring *index.Index[custody.Record]

	archive struct {
		byName, byList, byNamespace, newest, expiring *index.Index[migration.Migration]
	}
}

func (c *Cluster) indexes() *indexes {
	c.indexing.Do(func() {
		x, records, archive := &c.indexed, c.Journal.Records, c.Journal.Archive
		x.unfinished = index.New(records, func(r *custody.Record) string {
			if !r.Unfinished() {
				return ""
			}
			return r.Namespace
		})
		x.byName, x.archive.byName = index.New(records, ofLatest(nameOf)), index.New(archive, nameOf)
		x.byList, x.archive.byList = index.New(records, ofLatest((*migration.Migration).List)), index.New(archive, (*migration.Migration).List)
		x.newest, x.archive.newest = index.New(records, ofLatest(placeInList)), index.New(archive, placeInList)
		x.archive.byNamespace = index.New(archive, func(m *migration.Migration) string { return m.Namespace })
		x.expiring, x.archive.expiring = index.New(records, oldestExpiring), index.New(archive, endOf)
	})
	return &c.indexed
}

// unfinished returns the records that are custody.Record.Unfinished, by namespace.
func (c *Cluster) unfinished() []custody.Record { return c.indexes().unfinished.All() }

func ofLatest(term func(*migration.Migration) string) func(*custody.Record) string {
	return func(r *custody.Record) string {
		if r.Migration == nil {
			return ""
		}
		return term(r.Migration)
	}
}

func nameOf(m *migration.Migration) string { return m.Name }

func placeInList(m *migration.Migration) string {
	if m.Active() {
		return ""
	}
	return index.NewestFirst(m.CreatedAt(), m.UID)
}

func endOf(m *migration.Migration) string {
	if m.Active() {
		return ""
	}
	return index.OldestFirst(m.EndedAt())
}
