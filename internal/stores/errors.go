package stores

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/droverdb/drover/entities/fault"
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

func damaged(snapshot, format string, args ...any) error {
	return fault.Permanent.Errorf("snapshot %s is damaged: %w", snapshot, fmt.Errorf(format, args...))
}
