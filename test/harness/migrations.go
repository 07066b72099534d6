package harness

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/migration"
)

// MigrationsPath is the root of the routes for migrations.
const MigrationsPath = "/v1/drover/migrations"

// The types below are written from the documented API and not generated, so
// that a change to what goes over the wire fails a test.

// Place is a cluster, a node or both.
type Place struct {
	Cluster string `json:"cluster,omitempty"`
	Node    string `json:"node,omitempty"`
}

// MoveRequest asks for a migration.
type MoveRequest struct {
	Name              string `json:"name,omitempty"`
	Namespace         string `json:"namespace"`
	Destination       Place  `json:"destination"`
	DryRun            bool   `json:"dry_run,omitempty"`
	Hold              bool   `json:"hold,omitempty"`
	MaxBytesPerSecond int64  `json:"max_bytes_per_second,omitempty"`
	KeepOrigin        string `json:"keep_origin,omitempty"`
}

// Migration is the status of a move.
type Migration struct {
	Name        string                `json:"name"`
	Namespace   string                `json:"namespace"`
	Origin      Place                 `json:"origin"`
	Destination Place                 `json:"destination"`
	Phase       migration.Phase       `json:"phase"`
	Progress    migration.Progress    `json:"progress"`
	PauseMillis float64               `json:"pause_ms"`
	Error       string                `json:"error"`
	Conditions  []migration.Condition `json:"conditions"`
	Attempts    int                   `json:"attempts"`
	Receipt     migration.Receipt     `json:"receipt"`
	Timeline    []migration.Step      `json:"timeline"`

	KeptSnapshot string `json:"kept_snapshot"`
}

// FileBytesSent leaves out replayed writes, so it grows only when a shard is copied.
func (m Migration) FileBytesSent() int64 { return m.Progress.BytesSent - m.Progress.BytesReplayed }

// Has reports whether the status carries a condition of that type.
func (m Migration) Has(condition migration.ConditionType) bool {
	return slices.ContainsFunc(m.Conditions, func(c migration.Condition) bool { return c.Type == condition })
}

// Entered is when the migration entered a phase, or zero.
func (m Migration) Entered(phase migration.Phase) time.Time {
	return (&migration.Migration{Timeline: m.Timeline}).Entered(phase)
}

// CopyTime is the time from the first file to the start of the cutover that committed.
func (m Migration) CopyTime() time.Duration {
	return m.Entered(migration.Cutover).Sub(m.Entered(migration.Migrating))
}

func (m Migration) String() string {
	return fmt.Sprintf("%s is %s (error %q, conditions %v, progress %+v)", m.Name, m.Phase, m.Error, m.Conditions, m.Progress)
}

// Move starts a migration.
func (c *Client) Move(ctx context.Context, request MoveRequest) (Migration, error) {
	return c.migrationCall(ctx, http.MethodPost, "", request)
}

// MoveAndWait starts a migration and waits until it is Completed, or Ready if it is held.
func (c *Client) MoveAndWait(ctx context.Context, request MoveRequest) (Migration, error) {
	move, err := c.Move(ctx, request)
	if err != nil {
		return move, err
	}
	if request.Hold {
		return c.WaitForPhase(ctx, move.Name, migration.Ready)
	}
	return c.WaitForPhase(ctx, move.Name, migration.Completed)
}

// Migration reads a migration's status.
func (c *Client) Migration(ctx context.Context, name string) (Migration, error) {
	return c.migrationCall(ctx, http.MethodGet, "/"+name, nil)
}

// Cutover lets a held migration go on.
func (c *Client) Cutover(ctx context.Context, name string) error {
	return c.Do(ctx, http.MethodPost, MigrationsPath+"/"+name+"/cutover", nil, nil)
}

// Cancel asks to undo a migration.
func (c *Client) Cancel(ctx context.Context, name string) error {
	return c.Do(ctx, http.MethodPost, MigrationsPath+"/"+name+"/cancel", nil, nil)
}

// Limit changes the rate of a migration's copy; 0 lifts the limit.
func (c *Client) Limit(ctx context.Context, name string, bytesPerSecond int64) error {
	return c.Do(ctx, http.MethodPatch, MigrationsPath+"/"+name, struct {
		Rate int64 `json:"max_bytes_per_second"`
	}{bytesPerSecond}, nil)
}

func (c *Client) migrationCall(ctx context.Context, method, path string, in any) (Migration, error) {
	var status Migration
	err := c.Do(ctx, method, MigrationsPath+path, in, &status)
	return status, err
}

// WaitForPhase waits until a migration is in one of the phases. It fails at
// once if the migration ends in another.
func (c *Client) WaitForPhase(ctx context.Context, name string, phases ...migration.Phase) (Migration, error) {
	return c.WaitForMigration(ctx, name, fmt.Sprint("be ", phases), func(m Migration) bool { return slices.Contains(phases, m.Phase) })
}

// WaitForMigration waits until the status is as wanted; what says how, after
// "to". It fails at once if the migration ends otherwise.
func (c *Client) WaitForMigration(ctx context.Context, name, what string, wanted func(Migration) bool) (Migration, error) {
	var status Migration
	err := Await(ctx, "migration "+name+" to "+what, func() (err error) {
		if status, err = c.Migration(ctx, name); err != nil || wanted(status) {
			return err
		}
		if err = fmt.Errorf("%s", status); status.Phase.Ended() {
			return GiveUp(err)
		}
		return err
	})
	return status, err
}
