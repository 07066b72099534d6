package stores

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/droverdb/drover/internal/snapshot"
)

// noting returns the error of a read of one of a local snapshot's files. If that is
// damage, it first leaves a note for lists. It never makes a removed snapshot's folder again.
func noting(folder, file string, readErr error) error {
	if !errors.Is(readErr, errDamaged) {
		return readErr
	}
	notes := filepath.Join(folder, damagedFolder)
	err := os.Mkdir(notes, 0o700)
	if err == nil || errors.Is(err, fs.ErrExist) {
		err = errors.Join(os.WriteFile(filepath.Join(notes, filepath.Base(file)), nil, 0o600), syncPath(notes), syncPath(folder))
	}
	if unlessAbsent(err) != nil {
		return fmt.Errorf("%w; lists will not show this, because the disk took no note of it: %s", readErr, err.Error())
	}
	return readErr
}

// notedIn returns the base names of a local snapshot's files that were found damaged.
func notedIn(folder string) (files []string, _ error) {
	found, err := os.ReadDir(filepath.Join(folder, damagedFolder))
	for _, note := range found {
		files = append(files, note.Name())
	}
	return files, unlessAbsent(err)
}

// recheck reads again what was found damaged, and withdraws the note of each file that is whole now.
func (f localFiles) recheck(ctx context.Context) error {
	noted, err := notedIn(f.folder)
	if err != nil {
		return err
	}
	for _, name := range noted {
		// Any other note is on the manifest, which has just been read.
		var ref snapshot.FileRef
		if _, notFile := fmt.Sscanf(name, localNameFormat, &ref.Shard, &ref.File); notFile == nil {
			if err := f.readWhole(ctx, ref); err != nil {
				return err
			}
		}
		if err := os.Remove(filepath.Join(f.folder, damagedFolder, name)); unlessAbsent(err) != nil {
			return err
		}
	}
	return nil
}

func (f localFiles) readWhole(ctx context.Context, ref snapshot.FileRef) error {
	reader, err := f.open(ctx, ref, 0)
	if err != nil {
		return err
	}
	defer reader.Close()
	_, err = io.Copy(io.Discard, reader)
	return err
}
