package settings

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	reloadInterval = time.Second
	maxFileBytes   = 1 << 20
)

// reloading is a value from files that an operator may replace at any time.
// It is read again on use, so it needs no goroutine.
type reloading[T any] struct {
	load    func() (T, error)
	loading sync.Mutex
	latest  atomic.Pointer[reading[T]]
}

type reading[T any] struct {
	value T
	err   error
	at    time.Time
}

func newReloading[T any](load func() (T, error)) (*reloading[T], error) {
	value, err := load()
	if err != nil {
		return nil, err
	}
	r := &reloading[T]{load: load}
	r.latest.Store(&reading[T]{value: value, at: time.Now()})
	return r, nil
}

// get returns the last good value, and why the latest read failed if it did.
// Only one caller waits for the disk; the others take what is there.
func (r *reloading[T]) get() (T, error) {
	latest := r.latest.Load()
	if time.Since(latest.at) >= reloadInterval && r.loading.TryLock() {
		defer r.loading.Unlock()
		value, err := r.load()
		if err != nil {
			value = r.latest.Load().value
		}
		latest = &reading[T]{value: value, err: err, at: time.Now()}
		r.latest.Store(latest)
	}
	return latest.value, latest.err
}

// readFile reads the file that a setting names. Its errors leave the path out,
// because a secret or a key is easily pasted where its path belongs.
func readFile(setting, path string) ([]byte, error) {
	content, err := readRegularFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: cannot read the file that it names: %w", setting, err)
	}
	return content, nil
}

func readRegularFile(path string) ([]byte, error) {
	// Opening a pipe would wait for a writer, and it could not be read again.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, errors.New("it is larger than 1 MiB")
	}
	return content, err
}
