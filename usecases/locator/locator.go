package locator

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

const (
	// maxCached bounds the locations kept, about 200 bytes each.
	maxCached = 100_000
	// maxLookups bounds the lookups that run at once.
	maxLookups = 128
	// A key stays with its namespace, and its location is checked only to learn
	// of a new home node. A name can pass to another customer at any time.
	keyLife  = time.Minute
	nameLife = 5 * time.Second
)

// Subject is what is looked for: a key's public identifier, or else a name.
type Subject struct {
	Key       string
	Namespace string
	// Strict takes nothing from the cache, and needs a current answer from every
	// cluster, so that no other namespace of the name is overlooked.
	Strict bool
}

// Locator finds owners. It is safe for concurrent use.
type Locator struct {
	fleet   Fleet
	now     func() time.Time
	lookups *semaphore.Weighted
	flights singleflight.Group

	mu    sync.Mutex
	cache map[query]entry
	// suspects are the clusters that missed their last round.
	suspects map[string]bool
}

// query is a subject, narrowed to one incarnation by Follow.
type query struct {
	Subject
	incarnation string
}

type entry struct {
	location Location
	due      time.Time
	// indirect says that the location is a former owner, which forwards.
	indirect bool
}

// New returns a locator that reads the time from now.
func New(fleet Fleet, now func() time.Time) *Locator {
	return &Locator{
		fleet: fleet, now: now, suspects: map[string]bool{},
		lookups: semaphore.NewWeighted(maxLookups), cache: map[query]entry{},
	}
}

// Locate returns the subject's owner, or a former one if the fleet does not list
// that. It fails with fault.NotFound if every
// cluster denies it, fault.Conflict if several own one, and otherwise with
// fault.Unavailable.
func (l *Locator) Locate(ctx context.Context, subject Subject) (Location, error) {
	q := query{Subject: subject}
	if subject.Strict {
		return l.ask(context.WithoutCancel(ctx), q)
	}
	cached, found, due := l.recall(q)
	if found && !due {
		return cached, nil
	}
	location, err := l.lookUp(ctx, q)
	if found && fault.KindOf(err) == fault.Unavailable {
		return cached, nil
	}
	return location, err
}

// Forget drops what is cached of the subject. A way through a former owner stays
// for its short life, since every request that takes it looks misdirected.
func (l *Locator) Forget(subject Subject) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if q := (query{Subject: subject}); !l.cache[q].indirect {
		delete(l.cache, q)
	}
}

// Recheck has the next request look again for whatever is cached as being on a
// node, or on any node of a cluster. If that look fails, the cache still serves.
func (l *Locator) Recheck(place fleet.Place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for q, e := range l.cache {
		if owner := e.location.Claim.Owner; owner == place || place.Node == "" && owner.Cluster == place.Cluster {
			e.due = time.Time{}
			l.cache[q] = e
		}
	}
}

// Follow asks the clusters where an incarnation is by now, for when the owner
// in a claim cannot be reached. It returns the claim if none knows better.
func (l *Locator) Follow(ctx context.Context, namespace string, claim custody.Claim) custody.Claim {
	if claim.Incarnation != "" {
		// What a lookup finds is cached, and a failed one finds nothing newer.
		_, _ = l.lookUp(ctx, query{Subject{Namespace: namespace}, claim.Incarnation})
	}
	return l.Newest(namespace, claim)
}

// Newest returns the claim, or a later one that Follow has found. It asks nobody.
func (l *Locator) Newest(namespace string, claim custody.Claim) custody.Claim {
	if claim.Incarnation == "" {
		return claim
	}
	if cached, found, _ := l.recall(query{Subject{Namespace: namespace}, claim.Incarnation}); found && cached.Claim.Epoch > claim.Epoch {
		return cached.Claim
	}
	return claim
}

// lookUp joins the lookup under way, if there is one. That one may have begun
// before the subject was created, so its "unknown" is not taken on trust.
func (l *Locator) lookUp(ctx context.Context, q query) (Location, error) {
	for joined := 0; ; joined++ {
		led := false
		result, err, _ := l.flights.Do(fmt.Sprintf("%q %q %q", q.Key, q.Namespace, q.incarnation), func() (any, error) {
			led = true
			return l.ask(context.WithoutCancel(ctx), q)
		})
		if led || joined > 0 || fault.KindOf(err) != fault.NotFound {
			location, _ := result.(Location)
			return location, err
		}
	}
}

func (l *Locator) ask(ctx context.Context, q query) (Location, error) {
	queued, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if l.lookups.Acquire(queued, 1) != nil {
		return Location{}, fault.Unavailable.Errorf("too many namespaces are being looked up; nothing was applied, so send the request again")
	}
	defer l.lookups.Release(1)
	clusters := l.fleet.Clusters()
	if len(clusters) == 0 {
		return Location{}, errUnlisted
	}

	question, strict := Question{Namespace: q.Namespace, Key: q.Key, Fresh: q.Strict}, q.Strict
	q.Strict = false // What is found serves every lookup.
	first := l.pollOnly(ctx, clusters, question, strict)
	if q.incarnation != "" {
		location, found := first.winners()[identity{incarnation: q.incarnation}]
		if found && l.lists(location.Claim.Owner.Cluster) {
			l.store(q, location)
		}
		return location, nil
	}
	location, err := first.owner()
	switch {
	case strict && !first.complete && fault.KindOf(err) != fault.Conflict:
		return Location{}, first.unanswered(clusters)
	case !strict && err != nil && len(first.answers) > 0:
		clusters = l.fleet.Clusters()
		question.Fresh, question.Asked = true, strings.Join(clusters, ",")
		location, err = l.pollOnly(ctx, clusters, question, false).ownerAnywhere()
	}
	indirect := err == nil && !l.lists(location.Claim.Owner.Cluster)
	if indirect {
		location, err = l.formerOwner(ctx, location)
	}
	switch {
	case err == nil:
		l.keep(q, entry{location: location, indirect: indirect})
	case fault.KindOf(err) != fault.Unavailable:
		l.drop(q)
	}
	return location, err
}

// recall says "due" to one caller only. The others go on with what is cached.
// A location in a cluster that is no longer listed is of no use, and is dropped.
func (l *Locator) recall(q query) (location Location, found, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, found := l.cache[q]
	if found && !l.lists(e.location.Claim.Owner.Cluster) {
		delete(l.cache, q)
		return Location{}, false, false
	}
	if due = found && l.now().After(e.due); due {
		l.cache[q] = l.renewed(q, e)
	}
	return e.location, found, due
}

func (l *Locator) store(q query, location Location) { l.keep(q, entry{location: location}) }

func (l *Locator) keep(q query, e entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for victim := range l.cache { // A map's order is random.
		if len(l.cache) < maxCached {
			break
		}
		delete(l.cache, victim)
	}
	l.cache[q] = l.renewed(q, e)
}

func (l *Locator) drop(q query) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.cache, q)
}

func (l *Locator) renewed(q query, e entry) entry {
	if e.due = l.now().Add(nameLife); q.Key != "" && !e.indirect {
		e.due = l.now().Add(keyLife)
	}
	return e
}
