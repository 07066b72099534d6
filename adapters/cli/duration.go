package cli

import (
	"errors"
	"time"
)

// optionalDuration is a flag that is empty unless it is given, so that the server's default holds.
type optionalDuration string

func (d *optionalDuration) Type() string   { return "duration" }
func (d *optionalDuration) String() string { return string(*d) }

func (d *optionalDuration) Set(text string) error {
	if parsed, err := time.ParseDuration(text); err != nil || parsed < 0 {
		return errors.New("give seconds, minutes or hours, such as 90m, or 168h for a week")
	}
	*d = optionalDuration(text)
	return nil
}
