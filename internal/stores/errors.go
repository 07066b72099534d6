package stores

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/snapshot"
)

// named adds the store's name to an error, and the kind that a disk's error implies.
func named(store string, err error) error {
	switch {
	case err == nil:
		return nil
	case fault.KindOf(err) != "":
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fault.Permanent.Errorf("store %s is full: %w", store, err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fault.Permanent.Errorf("store %s refuses access: %w", store, err)
	}
	return fmt.Errorf("store %s: %w", store, err)
}

// errDamaged tells damage from the other reasons for which a snapshot cannot be read.
var errDamaged = errors.New("is damaged")

func damaged(name, format string, args ...any) error {
	return fault.Permanent.Errorf("snapshot %s %w: %w", name, errDamaged, fmt.Errorf(format, args...))
}

// entryOf lists a snapshot, which is usable unless there is a reason.
func entryOf(info snapshot.Info, unusable error) snapshot.Entry {
	if unusable == nil {
		return snapshot.Entry{Info: info}
	}
	return snapshot.Entry{Info: info, Unusable: unusable.Error(), Damaged: errors.Is(unusable, errDamaged)}
}
