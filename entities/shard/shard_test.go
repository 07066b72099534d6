package shard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

func TestAManifestHasOnlyItsNamespacesShardAndFilesOfKnownKinds(t *testing.T) {
	id, file := shard.ID{Collection: "acme:Books", Name: "tenant-1"}, shard.File{Path: "lsm/objects/segment-1.db", Size: 1}
	require.NoError(t, shard.Manifest{Shard: id, Files: []shard.File{file}}.Check("acme"))
	for name, m := range map[string]shard.Manifest{
		"another namespace":  {Shard: shard.ID{Collection: "acme2:Books", Name: "s"}},
		"no namespace":       {Shard: shard.ID{Collection: "Books", Name: "s"}},
		"a path for a class": {Shard: shard.ID{Collection: "acme:Books/..", Name: "s"}},
		"a path for a shard": {Shard: shard.ID{Collection: "acme:Books", Name: ".."}},
		"no shard":           {Shard: shard.ID{Collection: "acme:Books"}},
		"a file twice":       {Shard: id, Files: []shard.File{file, file}},
		"an unknown file":    {Shard: id, Files: []shard.File{{Path: "novel.idx"}}},
		"a scratch file":     {Shard: id, Files: []shard.File{{Path: file.Path + ".tmp"}}},
		"a negative size":    {Shard: id, Files: []shard.File{{Path: file.Path, Size: -1}}},
		"a size to overflow": {Shard: id, Files: []shard.File{{Path: file.Path, Size: 1 << 62}}},
		"a file outside":     {Shard: id, Files: []shard.File{{Path: "../main.hnsw.commitlog.d/1"}}},
		"a file at the root": {Shard: id, Files: []shard.File{{Path: "/main.hnsw.commitlog.d/1"}}},
	} {
		assert.Equal(t, fault.Invalid, fault.KindOf(m.Check("acme")), name)
	}
}

func TestAChecksumIgnoresOrderAndDocIDsAndNothingElse(t *testing.T) {
	of := func(stored string) shard.Checksum { return shard.ChecksumOf([]byte(stored)) }
	a, b := of("\x01doc-id-1apple"), of("\x01doc-id-2pear")
	assert.Equal(t, a.Plus(b), of("\x01doc-id-7pear").Plus(of("\x01doc-id-8apple")))
	assert.NotEqual(t, a, of("\x01doc-id-1Apple"))
	assert.Equal(t, a, a.Plus(b).Minus(b).Plus(of("")))
}

func TestAShardLoadsOnlyOnceTheClockHasPassedItsIndexFiles(t *testing.T) {
	for path, want := range map[string]int64{
		"lsm/objects/segment-900.db":              0,
		"main.hnsw.commitlog.d/100":               100,
		"main.hnsw.commitlog.d/100.condensed":     101,
		"main.hnsw.commitlog.d/100_200.snapshot":  201,
		"main.hnsw.commitlog.d/.compact.manifest": 0,
	} {
		assert.Equal(t, want, shard.Manifest{Files: []shard.File{{Path: path}}}.FirstSafeSecond(), path)
	}
}
