package stores

import (
	"fmt"

	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/internal/stores/location"
)

// Open returns the stores by their names. It reads the key file, if there is one,
// and asks no store anything, so a node starts while one is away.
func Open(locations []location.Location, keyFile string) (map[string]snapshot.Store, error) {
	return openAs(locations, keyFile, func(r *remote) snapshot.Store { return r })
}

func openAs[Port any](locations []location.Location, keyFile string, as func(*remote) Port) (map[string]Port, error) {
	keys, err := readKeys(keyFile)
	if err != nil {
		return nil, fmt.Errorf("DROVER_STORE_KEY_FILE: %w", err)
	}
	opened := map[string]Port{}
	for _, l := range locations {
		var b bucket
		if l.Folder != "" {
			b = newFolder(l.Folder)
		} else if b, err = newS3(l.S3); err != nil {
			return nil, fmt.Errorf("store %s: %w", l.Name, err)
		}
		opened[l.Name] = as(newRemote(l.Name, b, keys))
	}
	return opened, nil
}
