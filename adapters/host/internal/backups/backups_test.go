package backups

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/backup"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	inShard = "acme:doc/s/"
	segment = "lsm/objects/segment-1.db"
	first   = "b/n2/acme:Doc/chunk-1"
	second  = "b/n2/acme:Doc/chunk-2"
	third   = "b/n2/acme:Doc/chunk-10"
)

// sample is a backup whose one shard has a segment in two parts. Its first node had no files of it.
type sample struct {
	t       *testing.T
	whole   backup.DistributedBackupDescriptor
	part    backup.BackupDescriptor
	objects map[string][]byte
	down    string
}

func newSample(t *testing.T) *sample {
	s := &sample{t: t}
	s.whole = backup.DistributedBackupDescriptor{Status: backup.Success, Version: "2.1", Nodes: map[string]*backup.NodeDescriptor{
		"n1": {Classes: []string{"acme:Doc"}}, "n2": {Classes: []string{"acme:Doc", "acme2:Doc"}},
	}}
	s.part = backup.BackupDescriptor{Status: backup.Success, Classes: []backup.ClassDescriptor{{
		Name: "acme:Doc", Chunks: map[int32][]string{1: {"s"}, 2: {"s"}, 10: {"s"}},
		Shards: []*backup.ShardDescriptor{{Name: "s", Files: []string{inShard + segment}}},
	}}}
	s.objects = map[string][]byte{
		"b/n1/backup.json": []byte(`{"status":"SUCCESS","classes":[{"name":"acme:Doc"}]}`),
		first:              s.chunk(file("indexcount", ""), file("proplengths", ""), file("version", "")),
		second:             s.chunk(file(segment, "0")), third: s.chunk(file(segment, "4")),
	}
	return s
}

func file(name, offset string) *tar.Header {
	header := &tar.Header{Name: inShard + name, Typeflag: tar.TypeReg, Size: 4}
	if offset != "" {
		header.PAXRecords = map[string]string{OffsetRecord: offset}
	}
	return header
}

func (s *sample) chunk(headers ...*tar.Header) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, header := range headers {
		require.NoError(s.t, archive.WriteHeader(header))
		if header.Size > 4 {
			require.NoError(s.t, zipped.Close())
			return out.Bytes()
		}
		_, err := archive.Write([]byte("data")[:header.Size])
		require.NoError(s.t, err)
	}
	require.NoError(s.t, errors.Join(archive.Close(), zipped.Close()))
	return out.Bytes()
}

func (s *sample) Read(_ context.Context, folder, key, _, _ string, to io.WriteCloser) (int64, error) {
	defer to.Close()
	name := folder + "/" + key
	switch content, stored := s.objects[name]; {
	case name == s.down:
		return 0, errors.New("connection reset")
	case stored:
		return io.Copy(to, bytes.NewReader(content))
	case name == "b/"+ClusterFile:
		return 0, json.NewEncoder(to).Encode(s.whole)
	case name == "b/n2/"+NodeFile:
		return 0, json.NewEncoder(to).Encode(s.part)
	}
	return 0, backup.NewErrNotFound(errors.New("no such key"))
}

func (s *sample) described() *backup.ShardDescriptor { return s.part.Classes[0].Shards[0] }

func (s *sample) buildOn(id, key string) {
	s.described().Files, s.part.Classes[0].Chunks = nil, map[int32][]string{1: {"s"}}
	s.described().IncrementalBackupInfo.FilesPerBackup = map[string][]backup.IncrementalBackupInfo{id: {{File: inShard + segment, ChunkKeys: []string{key}}}}
}

// restore returns the segment's content.
func (s *sample) restore() (string, error) {
	b, err := Open(s.t.Context(), s, snapshot.BackupSource{ID: "b", Namespace: "acme"})
	if err != nil {
		return "", err
	}
	require.Len(s.t, b.Collections, 1)
	replica, err := b.Collections[0].Replica("s", []string{"n1", "n2"})
	if err != nil {
		return "", err
	}
	folder := s.t.TempDir()
	if _, err := replica.Unpack(s.t.Context(), folder, func(r io.Reader) io.Reader { return r }); err != nil {
		return "", err
	}
	content, err := os.ReadFile(filepath.Join(folder, segment))
	return string(content), err
}

func TestAFileComesFromItsPartsOrFromAnEarlierBackup(t *testing.T) {
	s := newSample(t)
	content, err := s.restore()
	require.NoError(t, err)
	require.Equal(t, "datadata", content)

	s.buildOn("a", "acme:Doc/chunk-7")
	s.objects["a/n2/acme:Doc/chunk-7"] = s.chunk(file(segment, ""))
	content, err = s.restore()
	require.NoError(t, err)
	require.Equal(t, "data", content)
}

func TestABackendThatFailsIsNotDamage(t *testing.T) {
	s := newSample(t)
	s.down = second
	_, err := s.restore()
	require.ErrorContains(t, err, "connection reset")
	require.Equal(t, fault.Unavailable, fault.KindOf(err))
}

func TestDamageIsNamed(t *testing.T) {
	link := &tar.Header{Name: inShard + segment, Typeflag: tar.TypeSymlink, Linkname: "elsewhere"}
	huge := &tar.Header{Name: inShard + segment, Typeflag: tar.TypeReg, Size: 1 << 30}
	for want, damage := range map[string]func(*sample){
		`status is "TRANSFERRING"`: func(s *sample) { s.whole.Status = backup.Transferring },
		`node n2 has status`:       func(s *sample) { s.part.Status = backup.Failed },
		`unexpected end of JSON`:   func(s *sample) { s.objects["b/"+ClusterFile] = []byte(`{"status":`) },
		`cannot have a node`:       func(s *sample) { s.whole.Nodes[".."] = s.whole.Nodes["n1"] },
		`cannot have a collection`: func(s *sample) { s.whole.Nodes["n1"].Classes = []string{"acme:Doc/.."} },
		`lacks the part of a node`: func(s *sample) { delete(s.whole.Nodes, "n2") },
		`backup.json is missing`:   func(s *sample) { delete(s.objects, "b/n1/"+NodeFile) },
		`not inside its shard`:     func(s *sample) { s.described().Files[0] = inShard + "../other/version" },
		`cannot build on a backup`: func(s *sample) { s.buildOn("../a", "acme:Doc/chunk-7") },
		`cannot have a chunk`:      func(s *sample) { s.buildOn("a", "acme2:Doc/chunk-7") },
		`chunk-2 is missing`:       func(s *sample) { delete(s.objects, second) },
		`unexpected EOF`:           func(s *sample) { s.objects[second] = s.objects[second][:len(s.objects[second])-3] },
		`invalid checksum`:         func(s *sample) { s.objects[second][len(s.objects[second])-6]++ },
		`the chunk is empty`:       func(s *sample) { s.objects[third] = s.chunk() },
		`before byte "4"`:          func(s *sample) { delete(s.part.Classes[0].Chunks, 2) },
		`no chunk has file`:        func(s *sample) { s.objects[first] = s.chunk(file("version", "")) },
		`has 8 of its 12 bytes`: func(s *sample) {
			s.described().BigFilesChunk = map[string]backup.BigFileInfo{inShard + segment: {Size: 12}}
		},
		`../version" is not a file`: func(s *sample) { s.objects[second] = s.chunk(file("../version", "")) },
		`1.db" is not a file`:       func(s *sample) { s.objects[second] = s.chunk(link) },
		`larger than the backup`:    func(s *sample) { s.objects[second] = s.chunk(huge) },
	} {
		t.Run(want, func(t *testing.T) {
			s := newSample(t)
			damage(s)
			_, err := s.restore()
			require.ErrorContains(t, err, want)
			require.Equal(t, fault.Permanent, fault.KindOf(err))
		})
	}
}
