package receipt

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fleet"
)

// findBackups looks where the namespace lived, and where one of its name has left
// if its deletion recorded no incarnation, as the first release's did not.
func (in *inspection) findBackups(ctx context.Context) {
	if !in.answer.Lived && (in.Incarnation != "" || len(in.record.Pointers) == 0) {
		return
	}
	for _, backend := range in.Host.Backends(ctx) {
		place := Item{Kind: Backup, Cluster: in.Self.Cluster, Store: backend.Name}
		if backend.Err != nil {
			in.unchecked(place.because("the backend cannot be listed", backend.Err))
			continue
		}
		var names []string
		for _, b := range backend.Backups {
			names = append(names, b.Namespaces...)
		}
		found := false
		for _, b := range backend.Backups {
			if !slices.Contains(b.Namespaces, in.Namespace) {
				continue
			}
			item := place
			item.Name, item.CreatedAt = b.ID, b.StartedAt
			if in.hadName(b.StartedAt) {
				found, item.Public = true, !namesOther(b.ID, in.Namespace, names)
				in.remains(item)
			} else if !b.StartedAt.After(in.GoneAt) {
				found, item.Note, item.Lasting = true, "it holds a namespace of this name, which seems to be another", true
				in.unchecked(item)
			}
		}
		if !found && in.answer.Lived {
			in.answer.Cleared = append(in.answer.Cleared, place)
		}
	}
}

// hadName reports whether the name meant the subject here at some time. The next
// removal tells. Where no record is left, it is taken to have.
func (in *inspection) hadName(at time.Time) bool {
	if !in.answer.Lived {
		return false
	}
	before := !at.After(in.GoneAt)
	if before && in.History.CopiedFrom(fleet.BackupOf(in.Namespace)) {
		return true
	}
	for _, p := range in.sweeps {
		switch {
		case p.Finished != 0 && time.UnixMilli(p.Finished).Before(at):
		case in.isSubject(p) || in.is(p.Incarnation):
			return true
		case p.Reason == deletion.Deleted || p.Reason == deletion.Moved:
			return before && in.mayBeOurs(p)
		}
	}
	return in.held || before && !in.present
}

// FormerBackups finds the backups of a living namespace on every cluster that it has
// lived on. It is nil for one that has never left its cluster. An empty cluster means this one.
func (s *Service) FormerBackups(ctx context.Context, cluster, namespace string) (*Findings, error) {
	asking, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	cluster = cmp.Or(cluster, s.ports.Self.Cluster)
	known, err := s.calls.Known(asking, fleet.Place{Cluster: cluster}, namespace)
	if err != nil || known.Living == nil || known.Living.Epoch == 0 {
		return nil, err
	}
	c := &check{Receipt: Receipt{Deletion: Deletion{Subject: *known.Living}}, service: s, listed: s.ports.Clusters(), silent: map[string]error{}}
	c.question = Question{Subject: c.Subject, Home: cluster, GoneAt: time.Now()}
	c.askClusters(ctx)
	c.sortBackups(ctx)
	c.addHistory()
	c.tidy()
	return &c.Findings, nil
}

// namesOther reports whether a label holds the name of a namespace other than own.
func namesOther(label, own string, names []string) bool {
	label = strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(label))
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && name != own && strings.Contains(label, name) })
}

// Mentions asks a cluster which labels hold the name of a namespace other than this one.
type Mentions struct {
	Namespace string   `json:"namespace"`
	Labels    []string `json:"labels"`
}

func (s *Service) mentions(ctx context.Context, _ fleet.Place, m Mentions) ([]string, error) {
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	names := s.ports.Host.NamespaceNames()
	for _, page := range s.ports.Journal.Pages.List() {
		for _, record := range page.Lines {
			names = append(names, record.Namespace)
		}
	}
	return slices.DeleteFunc(slices.Clone(m.Labels), func(label string) bool { return !namesOther(label, m.Namespace, names) }), nil
}

// sortBackups lists a backup once, however many clusters share its backend, and
// leaves its name public only if every cluster says that it names nobody else.
func (c *check) sortBackups(ctx context.Context) {
	type identity struct {
		backend, id string
		started     int64
	}
	private, seen := map[string]bool{}, map[identity]bool{}
	repeated := func(i Item) bool {
		if i.Kind != Backup || i.Name == "" {
			return false
		}
		id := identity{i.Store, i.Name, i.CreatedAt.UnixNano()}
		known := seen[id]
		seen[id] = true
		return known
	}
	var labels []string
	for _, i := range c.Remaining {
		if i.Kind == Backup {
			labels, private[i.Name] = append(labels, i.Name), private[i.Name] || !i.Public
		}
	}
	c.Remaining = slices.DeleteFunc(c.Remaining, repeated)
	c.Unchecked = slices.DeleteFunc(c.Unchecked, repeated)
	if len(labels) == 0 {
		return
	}
	unsure := len(c.silent) > 0
	for _, r := range fanout.Ask(ctx, c.answering(), askLimit, func(ctx context.Context, cluster string) ([]string, error) {
		return c.service.calls.Mentions(ctx, fleet.Place{Cluster: cluster}, Mentions{Namespace: c.Namespace, Labels: labels})
	}) {
		unsure = unsure || r.Err != nil
		for _, label := range r.Value {
			private[label] = true
		}
	}
	for i, item := range c.Remaining {
		c.Remaining[i].Public = item.Public && !unsure && !private[item.Name]
	}
}

func compareItems(a, b Item) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Node, b.Node),
		cmp.Compare(a.Store, b.Store), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Note, b.Note))
}
