package locator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/survey"
)

const (
	// maxProxies bounds the proxies that a node remembers, each for proxyLife
	// after its last report.
	maxProxies = 256
	proxyLife  = 15 * time.Second
)

// Journal is every record of this node's cluster.
type Journal interface {
	Records() []custody.Record
	// Changed returns the same channel until the records change.
	Changed() <-chan struct{}
}

// Responder answers as its LocalNode does, and makes up for an asker whose list of
// clusters is shorter than this node's. It is safe for concurrent use.
type Responder struct {
	local   *LocalNode
	locator *Locator
	journal Journal

	mu      sync.Mutex
	proxies map[string]proxyReport
	// unlisted are the pointers to clusters that this node does not list, as of
	// one state of the journal and one list.
	unlisted []Location
	asOf     <-chan struct{}
	listed   []string
}

type proxyReport struct {
	Question
	at time.Time
}

// NewResponder returns a responder that asks other clusters through the locator.
func NewResponder(local *LocalNode, locator *Locator, journal Journal) *Responder {
	return &Responder{local: local, locator: locator, journal: journal, proxies: map[string]proxyReport{}}
}

// Answer fails as LocalNode.Answer does. Each cluster that it asks joins the
// question's list, so a question cannot circle.
func (r *Responder) Answer(ctx context.Context, question Question) (Answer, error) {
	if question.Proxy != "" {
		r.noteProxy(question)
	}
	answer, err := r.local.Answer(ctx, question)
	if err != nil || question.Key == "" || question.Asked == "" || answer.Resident != nil {
		return answer, err
	}
	asked := strings.Split(question.Asked, ",")
	notAsked := func(cluster string) bool { return !slices.Contains(asked, cluster) }
	others := slices.DeleteFunc(slices.Clone(r.locator.fleet.Clusters()), func(cluster string) bool { return !notAsked(cluster) })
	question.Asked = strings.Join(slices.Concat(asked, others), ",")
	heard := r.locator.pollOnly(ctx, others, question, false)
	for _, other := range heard.answers {
		if owner := cmp.Or(other.Resident, other.Elsewhere); owner != nil {
			answer.Namespace, answer.Elsewhere = other.Namespace, owner
			return answer, nil
		}
		answer.Incomplete = answer.Incomplete || other.Incomplete
	}
	answer.Incomplete = answer.Incomplete || !heard.complete || slices.ContainsFunc(r.Unlisted(ctx), notAsked)
	return answer, nil
}

// Unlisted names the clusters that namespaces have gone to from here, and that this
// node does not list. One that they are known to have left again does not count.
func (r *Responder) Unlisted(ctx context.Context) (clusters []string) {
	for _, pointer := range r.unlistedPointers() {
		cluster := pointer.Claim.Owner.Cluster
		if slices.Contains(clusters, cluster) || r.locator.Newest(pointer.Namespace, pointer.Claim) != pointer.Claim {
			continue
		}
		if ctx.Err() != nil || r.locator.Follow(ctx, pointer.Namespace, pointer.Claim) == pointer.Claim {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}

// unlistedPointers passes over a name that has been used and deleted here since.
// That is how an operator says that a namespace went with its retired cluster.
func (r *Responder) unlistedPointers() []Location {
	journal, indexed := r.journal.(interface{ PointedTo() []string })
	if indexed && !slices.ContainsFunc(journal.PointedTo(), func(cluster string) bool { return !r.locator.lists(cluster) }) {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if asOf, listed := r.journal.Changed(), r.locator.fleet.Clusters(); asOf != r.asOf || !slices.Equal(listed, r.listed) {
		r.asOf, r.listed, r.unlisted = asOf, listed, nil
		for _, record := range r.journal.Records() {
			for _, pointer := range record.Pointers {
				if !record.Reused && !slices.Contains(listed, pointer.Owner.Cluster) {
					r.unlisted = append(r.unlisted, Location{Namespace: record.Namespace, Claim: pointer})
				}
			}
		}
	}
	return r.unlisted
}

// Proxies returns those that have reported to this node lately, by name.
func (r *Responder) Proxies() (proxies []survey.Proxy) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgetSilentProxies()
	for _, name := range slices.Sorted(maps.Keys(r.proxies)) {
		report := r.proxies[name]
		proxies = append(proxies, survey.Proxy{Name: name, Clusters: strings.Split(report.Asked, ","), Default: report.Default, PeersFileProblem: report.PeersFileProblem})
	}
	return proxies
}

func (r *Responder) noteProxy(question Question) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgetSilentProxies()
	if _, known := r.proxies[question.Proxy]; known || len(r.proxies) < maxProxies {
		r.proxies[question.Proxy] = proxyReport{Question: question, at: r.locator.now()}
	}
}

func (r *Responder) forgetSilentProxies() {
	now := r.locator.now()
	maps.DeleteFunc(r.proxies, func(_ string, report proxyReport) bool { return now.Sub(report.at) > proxyLife })
}
