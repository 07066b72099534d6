package cli

import (
	"errors"
	"strings"

	"github.com/droverdb/drover/adapters/settings"
	"github.com/droverdb/drover/entities/migration"
)

// byteRate is a flag that takes bytes a second, with or without a unit.
type byteRate int64

func (r *byteRate) Type() string   { return "rate" }
func (r *byteRate) String() string { return number(int64(*r)) }

func (r *byteRate) Set(text string) error {
	bytes, ok := settings.ParseSize(strings.TrimSuffix(strings.TrimSpace(text), "/s"))
	switch {
	case !ok:
		return errors.New("give bytes a second, such as 500KiB, 50MB or 1.5GiB, or 0 for no limit")
	case bytes < migration.MinBytesPerSecond && strings.ContainsAny(text, "123456789"):
		return errors.New("the lowest limit is 1KiB; a bare number is bytes a second")
	}
	*r = byteRate(bytes)
	return nil
}
