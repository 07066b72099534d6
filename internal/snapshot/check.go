package snapshot

import (
	"cmp"
	"math"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
)

// maxShards bounds the shards of one snapshot.
const maxShards = 1_000_000

// CheckFormat accepts the version of whatever describes a snapshot.
func CheckFormat(format int) error {
	switch {
	case format > Format:
		return fault.Permanent.Errorf("it has format %d, and needs a newer Drover: this one reads format %d", format, Format)
	case format < 1:
		return fault.Invalid.Errorf("it has no format, so Drover did not write it")
	}
	return nil
}

// Check accepts an Info that was read. Its names are then safe as parts of a path.
func (i Info) Check() error {
	if err := cmp.Or(CheckFormat(i.Format), i.CheckNames(), i.Schedule.Check(), fleet.CheckName("store", i.Store),
		checkOptional("cluster", i.Origin.Cluster), checkOptional("node", i.Origin.Node)); err != nil {
		return err
	}
	if min(int64(i.KeepFor), i.Shards, i.Objects, i.InactiveShards, i.Bytes, i.BytesAdded) < 0 {
		return fault.Invalid.Errorf("snapshot %s has a negative count or duration", i.Name)
	}
	if i.Epoch > math.MaxInt64 {
		return fault.Invalid.Errorf("snapshot %s has epoch %d, which leaves no room for later ones", i.Name, i.Epoch)
	}
	return nil
}

// CheckNames accepts the four names by which a store finds a snapshot.
func (i Info) CheckNames() error {
	return cmp.Or(fleet.CheckName("uid", i.UID), fleet.CheckName("name", i.Name),
		fleet.CheckNamespace(i.Namespace), fleet.CheckName("incarnation", i.Incarnation))
}

// Check accepts a manifest that was read: one image for each shard of its
// catalog, files that stay inside their shards, and counts that add up.
func (m Manifest) Check() error {
	if err := m.Info.Check(); err != nil {
		return err
	}
	if m.Catalog.Namespace != m.Info.Namespace {
		return fault.Invalid.Errorf("a snapshot of namespace %s has the catalog of %.140q", m.Info.Namespace, m.Catalog.Namespace)
	}
	if len(m.Shards) > maxShards {
		return fault.Invalid.Errorf("it has %d shards, and the limit is %d", len(m.Shards), maxShards)
	}
	return cmp.Or(m.checkCatalog(), m.checkImages())
}

func (m Manifest) checkCatalog() error {
	images, seen := m.Shards, map[shard.ID]bool{}
	for _, collection := range m.Catalog.Collections {
		// A collection with no tenants yet has no shard to vouch for its name.
		whole := shard.ID{Collection: collection.Name}
		if err := (shard.ID{Collection: collection.Name, Name: "any"}).Check(m.Info.Namespace); err != nil || seen[whole] {
			return fault.Invalid.Errorf("collection %.400q is listed twice, or is not of namespace %s", collection.Name, m.Info.Namespace)
		}
		seen[whole] = true
		for _, s := range collection.Shards {
			id := shard.ID{Collection: collection.Name, Name: s.Name}
			switch {
			case seen[id] || len(images) == 0 || images[0].Shard != id:
				return fault.Invalid.Errorf("shard %.400q is listed twice, or has no image", id.String())
			case s.Activity != catalog.Open && s.Activity != catalog.Closed, images[0].Active != (s.Activity == catalog.Open):
				return fault.Invalid.Errorf("shard %.400q is %.40q, and its image does not fit that", id.String(), s.Activity)
			}
			images, seen[id] = images[1:], true
		}
	}
	if len(images) > 0 {
		return fault.Invalid.Errorf("the catalog lacks shard %.400q", images[0].Shard.String())
	}
	return nil
}

func (m Manifest) checkImages() error {
	left := m.Info.Bytes
	for _, image := range m.Shards {
		if err := image.Check(m.Info.Namespace); err != nil {
			return err
		}
		if len(image.Answers.Answers) > shard.MaxQuestions {
			return fault.Invalid.Errorf("shard %s has %d answers, and the limit is %d", image.Shard, len(image.Answers.Answers), shard.MaxQuestions)
		}
		// One shard's bytes cannot overflow, and counting down keeps the total from doing so.
		if left -= image.Bytes(); left < 0 {
			break
		}
	}
	if left != 0 || m.Info.Shards != int64(len(m.Shards)) {
		return fault.Invalid.Errorf("its files are not the %d bytes in %d shards that it claims", m.Info.Bytes, m.Info.Shards)
	}
	return nil
}
