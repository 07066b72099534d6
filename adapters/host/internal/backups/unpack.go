package backups

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/weaviate/weaviate/entities/backup"

	"github.com/droverdb/drover/entities/shard"
)

const (
	// OffsetRecord says, in an archive's header, where a part of a file begins.
	OffsetRecord = "WEAVIATE.fileOffset"
	// maxWindowBytes bounds a decoder's memory, well above what the host's encoder asks for.
	maxWindowBytes = 64 << 20
	// headerBytes is what an archive may spend on each file beside its content.
	headerBytes = 8 << 10
	// absent is the size of a file that has not come.
	absent = -1
)

type unpacking struct {
	*Shard
	root  *os.Root
	watch func(io.Reader) io.Reader
	files []shard.File
	// left is how much more the archives may hold.
	left int64
}

// Unpack writes the shard's files into an empty folder, without syncing them, and
// returns them with their sizes. Their content is read through watch.
func (s *Shard) Unpack(ctx context.Context, folder string, watch func(io.Reader) io.Reader) ([]shard.File, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	u := &unpacking{Shard: s, root: root, watch: watch, files: slices.Clone(s.Files), left: s.maxBytes + int64(len(s.Files))*headerBytes}
	for i := range u.files {
		u.files[i].Size = absent
	}
	for _, c := range s.chunks {
		if err := fetch(ctx, s.backend, c.folder, c.key, u.chunk); err != nil {
			return nil, required(err)
		}
	}
	for _, file := range u.files {
		if file.Size == absent {
			return nil, damaged("no chunk has file %.400q", file.Path)
		}
		if size, known := s.sizes[file.Path]; known && size != file.Size {
			return nil, damaged("file %.400q has %d of its %d bytes", file.Path, file.Size, size)
		}
	}
	return u.files, nil
}

func decompress(from io.Reader, compression backup.CompressionType) (io.ReadCloser, error) {
	switch compression {
	case backup.CompressionNone:
		return io.NopCloser(from), nil
	case backup.CompressionGZIP:
		return gzip.NewReader(from)
	case backup.CompressionZSTD:
		decoder, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, errors.New("its compression is none that Drover knows")
}

// counted ends the archives at their limit.
type counted struct {
	from io.Reader
	left *int64
}

func (c counted) Read(into []byte) (int, error) {
	size, err := c.from.Read(into)
	if *c.left -= int64(size); *c.left < 0 {
		return 0, errors.New("it unpacks to more than the backup says that it holds")
	}
	return size, err
}

// content tells damage to a file's content from a failure to write it.
type content struct{ from io.Reader }

func (c content) Read(into []byte) (int, error) {
	size, err := c.from.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged("%w", err)
	}
	return size, err
}

func (u *unpacking) chunk(from io.Reader) error {
	plain, err := decompress(from, u.compression)
	if err != nil {
		return damaged("%w", err)
	}
	defer plain.Close()
	stream := counted{from: plain, left: &u.left}
	archive := tar.NewReader(stream)
	for entries := 0; ; entries++ {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && entries == 0:
			return damaged("the chunk is empty")
		case errors.Is(err, io.EOF):
			// The checksum comes after the archive's end.
			_, err := io.Copy(io.Discard, content{stream})
			return err
		case err != nil:
			return damaged("%w", err)
		}
		if err := u.entry(header, content{archive}); err != nil {
			return err
		}
	}
}

func (u *unpacking) entry(header *tar.Header, from io.Reader) error {
	name, inside := strings.CutPrefix(header.Name, u.prefix)
	i, listed := slices.BinarySearchFunc(u.files, name, func(f shard.File, name string) int { return cmp.Compare(f.Path, name) })
	switch {
	case !inside || !fs.ValidPath(name) || header.Typeflag != tar.TypeReg || !listed && !staysBehind(name):
		return damaged("%.400q is not a file that the shard lists", header.Name)
	case header.Size > u.left:
		return damaged("%.400q is larger than the backup says that it holds", header.Name)
	case !listed:
		return nil
	}
	file, flags := &u.files[i], os.O_WRONLY|os.O_APPEND
	if offset := cmp.Or(header.PAXRecords[OffsetRecord], "0"); offset == "0" {
		file.Size, flags = 0, os.O_WRONLY|os.O_CREATE|os.O_TRUNC
	} else if file.Size == absent || offset != strconv.FormatInt(file.Size, 10) {
		return damaged("the part of %.400q before byte %.40q is missing", name, offset)
	}
	if err := u.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	to, err := u.root.OpenFile(name, flags, 0o666)
	if err != nil {
		return err
	}
	// Hiding the file's ReadFrom keeps it from rewording the reader's errors.
	size, err := io.Copy(struct{ io.Writer }{to}, u.watch(from))
	file.Size += size
	return cmp.Or(err, to.Close())
}
