package namespacesnapshot_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
)

// newcomer is the home node of a namespace that a client has made.
const newcomer = "newcomer"

// truth is what has happened, whatever the nodes say.
type truth struct {
	// written counts the client's writes, and toWrite those that it has yet to make.
	written, toWrite int
	// asked has the writes that were acknowledged when each snapshot or clone was asked for.
	asked map[string]int
	// completed has the names that a list has shown as Completed.
	completed map[string]bool
	// making is the namespace that a restore was asked for on west, and least the writes that it must have.
	making string
	least  int
	// cancelled says that a cancel was accepted. disturbed says that the work has a reason not to complete.
	cancelled, deleted, disturbed bool
	// spoiling damages each shard as it is installed.
	spoiling bool
	// refusals is how many removals the folder store has yet to fail.
	refusals int
	// onCancel, if set, runs under the lock once a cancel is accepted.
	onCancel  func()
	violation string
}

// The methods from here to list are called with the lock held.

func (w *world) violated(format string, args ...any) {
	if w.violation == "" {
		w.violation = fmt.Sprintf(format, args...)
	}
}

// serves reports whether the gate would let a request in.
func (p *process) serves(namespace string) bool {
	registry := p.ports.Registry
	return p.view.Load().catalogs[namespace].State.Live() && registry.Trusted(namespace) && registry.Get(namespace).Role() == custody.RoleServing
}

// write is the client's next write, to the two nodes' shards in turn, unless it is held.
func (w *world) write() {
	i := w.written % len(shards)
	if n := w.east.nodes[i]; w.toWrite > 0 && n.process != nil && n.process.serves(acme) {
		w.written, w.toWrite = w.written+1, w.toWrite-1
		n.disk[shards[i]].content = contentOf(i, w.written)
	}
}

// checkMoment wants shards as they all were at one time, with the writes before the request.
func (w *world) checkMoment(what string, contents []string, least int) {
	for writes := least; writes <= w.written; writes++ {
		if slices.Equal(contents, []string{contentOf(0, writes), contentOf(1, writes)}) {
			return
		}
	}
	w.violated("%s is no moment from write %d on: %q", what, least, contents)
}

// checkWhatIsServed runs after every port call.
func (w *world) checkWhatIsServed() {
	for _, n := range w.west.nodes {
		have := n.view.Load().catalogs[w.making]
		if n.process == nil || !n.process.serves(w.making) || have.Home == newcomer {
			continue
		}
		var contents []string
		for _, collection := range have.Collections {
			h := w.west.nodes[1].disk[shard.ID{Collection: collection.Name, Name: "s"}]
			if h == nil || !h.verified || !h.synced {
				w.violated("%s serves %s before it is verified and synced", n.Node, collection.Name)
				return
			}
			contents = append(contents, h.content)
		}
		if w.checkMoment("what "+n.Node+" serves", contents, w.least); (len(have.Users) > 0) != (w.making == acme) {
			w.violated("%s has the users %v", w.making, have.Users)
		}
	}
}

// look is an operator's way in, which no fault meets.
func (w *world) look() (ctx context.Context, service snapshot.Service) {
	w.locked(func() {
		for _, n := range w.nodes {
			if n.process != nil {
				service = n.process.part.Service()
			}
		}
	})
	return context.WithValue(w.ctx, unseen{}, true), service
}

// list notes the snapshots that are shown as Completed.
func (w *world) list() []snapshot.Snapshot {
	ctx, service := w.look()
	if service == nil {
		return nil
	}
	found, _, _ := service.List(ctx, snapshot.Filter{}) // It fails only as the world ends.
	w.locked(func() {
		for _, s := range found {
			w.completed[s.Name] = w.completed[s.Name] || s.Phase == snapshot.Completed
		}
	})
	return found
}

// busy names work that has yet to end, or is "". The lock is held.
func (w *world) busy() string {
	if w.troubles > 0 {
		return "a fault or a request is not over"
	}
	for _, n := range w.nodes {
		p := n.process
		for _, s := range p.ports.Snapshots.List() {
			if !s.Phase.Ended() {
				return fmt.Sprintf("snapshot %s is %s", s.Name, s.Phase)
			}
		}
		for _, r := range p.ports.Restores.List() {
			if !r.Phase.Ended() {
				return fmt.Sprintf("restore %s is %s", r.Name, r.Phase)
			}
		}
		switch {
		case n.view.Load() != n.cluster.head || !p.ports.Registry.Trusted(acme):
			return n.Node + " is behind, or holds requests"
		case len(p.ports.Purges.List()) > 0 || n.view.Load().catalogs[acme].State == catalog.Deleting:
			return "a deletion is not over"
		case p.watches.Load() != 0 || len(p.staged) > 0 || len(p.ports.Registry.Unfinished()) > 0:
			return n.Node + " has images, copies, staged files or a claim left over"
		}
	}
	return ""
}

// leftOver names what the stores have beside the snapshots that are listed as Completed, or is "".
func (w *world) leftOver(completed []snapshot.Snapshot) (left string) {
	used := func(path string) bool {
		return slices.ContainsFunc(completed, func(s snapshot.Snapshot) bool {
			if s.Store == snapshot.Local {
				return strings.HasPrefix(path, s.Origin.Node+"/"+s.UID+"/")
			}
			return strings.HasPrefix(path, vault+"/") && (strings.Contains(path, "/chunks/") || strings.Contains(path, s.UID) && !strings.Contains(path, "/work/"))
		})
	}
	if err := fs.WalkDir(os.DirFS(w.folder), ".", func(path string, item fs.DirEntry, err error) error {
		if err == nil && !item.IsDir() && filepath.Dir(path) != "." && item.Name() != "drover-store.json" && !used(path) {
			left = path + " is left over"
		}
		return err
	}); err != nil {
		return err.Error()
	}
	return left
}

// checkRestored wants the restore's end to agree with what west has.
func (w *world) checkRestored(name string) {
	ctx, service := w.look()
	r, _ := service.GetRestore(ctx, name) // One that was refused has no phase.
	w.mu.Lock()
	defer w.mu.Unlock()
	holder := w.west.nodes[1]
	have := w.west.head.catalogs[w.making]
	made := have.State != catalog.Absent && have.Home != newcomer
	switch {
	case r.Phase == snapshot.Completed && (w.cancelled || !made || !holder.process.serves(w.making)):
		w.violated("restore %s has completed, but it was cancelled or does not serve", name)
	case r.Phase != snapshot.Completed && !w.disturbed && !w.cancelled:
		w.violated("restore %s is %s: %s", name, r.Phase, r.Error)
	case r.Phase != snapshot.Completed && (made || len(holder.disk) > 0):
		w.violated("restore %s is %s, and has left something half-made", name, r.Phase)
	}
	w.checkWhatIsServed()
}
