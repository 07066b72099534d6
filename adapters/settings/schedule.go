package settings

import (
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/schedule"
)

func snapshotSchedule(into *fleet.Schedule) func(string) error {
	return func(text string) (err error) {
		*into, err = schedule.Parse(text)
		return err
	}
}
