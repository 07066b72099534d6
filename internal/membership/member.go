package membership

import (
	"context"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// turnAway is how long peers have to see the listener close, and to choose another node.
	turnAway = 500 * time.Millisecond
	// drainLimit is how long running requests have to end. With turnAway it is within
	// the time for which a listener that is stopping still sends its answers.
	drainLimit = 2 * time.Second
)

// State is what a member says of itself.
type State struct {
	// Following says that it leads, or has heard from a leader lately.
	Following bool `json:"following,omitempty"`
	// Snapshots and KeptCopies name what its local store has. Unlisted is why that is not known.
	Snapshots  []string `json:"snapshots,omitempty"`
	KeptCopies []string `json:"kept_copies,omitempty"`
	Unlisted   string   `json:"unlisted,omitempty"`
}

// Member is one node's part.
type Member struct {
	Following func() bool
	// Local lists this node's local store.
	Local func(context.Context) ([]snapshot.Entry, error)
	// CloseListener has the peer listener take nothing new, and does not wait.
	CloseListener func()
	// CloseGate admits no more requests, and returns when those that run have ended.
	CloseGate func(context.Context) error
}

// State answers the leader.
func (m *Member) State(ctx context.Context) (State, error) {
	state := State{Following: m.Following()}
	entries, err := m.Local(ctx)
	if err != nil {
		state.Unlisted = err.Error()
	}
	for _, entry := range entries {
		if entry.Info.KeptBy != "" {
			state.KeptCopies = append(state.KeptCopies, entry.Info.Name)
		} else {
			state.Snapshots = append(state.Snapshots, entry.Info.Name)
		}
	}
	return state, nil
}

// Leave returns once this node serves nothing, and that lasts until it is restarted.
func (m *Member) Leave(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx) // Closing the listener ends the call's own.
	m.CloseListener()
	_ = event.Wait(ctx, nil, turnAway)
	ctx, cancel := context.WithTimeout(ctx, drainLimit)
	defer cancel()
	if err := m.CloseGate(ctx); err != nil {
		return fmt.Errorf("stop serving: %w", err)
	}
	return nil
}
