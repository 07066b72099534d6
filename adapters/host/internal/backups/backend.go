package backups

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/weaviate/weaviate/entities/backup"

	"github.com/droverdb/drover/entities/fault"
)

// silenceLimit is how long a backend may take over its next bytes.
const silenceLimit = 20 * time.Second

// Backend is the part of the host's backup modules that reads.
type Backend interface {
	Read(ctx context.Context, folder, key, overrideBucket, overridePath string, to io.WriteCloser) (int64, error)
}

// download is one object on its way from a backend.
type download struct {
	pipe    *io.PipeReader
	silence *time.Timer
	// failed is the backend's error, which a decoder would pass off as damage.
	failed error
}

func (d *download) Read(into []byte) (int, error) {
	d.silence.Reset(silenceLimit)
	defer d.silence.Stop()
	size, err := d.pipe.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		d.failed = err
	}
	return size, err
}

// keptOpen stops a backend from ending the stream before its error is known.
type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

// fetch gives use an object's content. One that does not exist is fault.NotFound.
func fetch(ctx context.Context, backend Backend, folder, key string, use func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	from, into := io.Pipe()
	defer from.Close()
	defer context.AfterFunc(ctx, func() { into.CloseWithError(context.Cause(ctx)) })()
	d := &download{pipe: from, silence: time.AfterFunc(silenceLimit, func() { cancel(fmt.Errorf("the backend has sent nothing for %s", silenceLimit)) })}
	defer d.silence.Stop()
	go func() {
		into.CloseWithError(fault.Contain(func() error {
			_, err := backend.Read(ctx, folder, key, "", "", keptOpen{into})
			return err
		}))
	}()
	err := use(d)
	if _, absent := errors.AsType[backup.ErrNotFound](d.failed); absent {
		return fault.NotFound.Errorf("%s/%s is missing", folder, key)
	} else if d.failed != nil {
		return fault.Unavailable.Errorf("read %s/%s: %w", folder, key, d.failed)
	}
	if err != nil {
		return fmt.Errorf("%s/%s: %w", folder, key, err)
	}
	return nil
}

func damaged(format string, args ...any) error {
	return fault.Permanent.Errorf("the backup is damaged: "+format, args...)
}

// required makes damage of a part that is missing.
func required(err error) error {
	if fault.KindOf(err) == fault.NotFound {
		return damaged("%s", err.Error())
	}
	return err
}
