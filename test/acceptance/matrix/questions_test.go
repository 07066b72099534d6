package matrix_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	protocol "github.com/weaviate/weaviate/grpc/generated/protocol/v1"

	"github.com/droverdb/drover/test/harness"
)

// indexingPatience is how long after its queues look empty a shard may still be indexing.
const indexingPatience = 10 * time.Second

// hit is one object of an answer.
type hit struct {
	object   string
	distance float32
}

// answer has the hits by their ids.
type answer map[string]hit

// differences names what a has that b has not, and the other way round.
func (a answer) differences(b answer) (found []string) {
	for id, theirs := range b {
		if ours, ok := a[id]; !ok {
			found = append(found, "lacks "+shortID(id))
		} else if ours.object != theirs.object || math.Abs(float64(ours.distance-theirs.distance)) > 1e-3 {
			found = append(found, fmt.Sprintf("has %s as %v for %v", shortID(id), ours, theirs))
		}
	}
	for id := range a {
		if _, ok := b[id]; !ok {
			found = append(found, "adds "+shortID(id))
		}
	}
	slices.Sort(found)
	return found
}

func shortID(id string) string { return id[len(id)-2:] }

func (a answer) ids() answer {
	ids := answer{}
	for id := range a {
		ids[id] = hit{}
	}
	return ids
}

// excusing returns a with the other's word on each object about which the other alone is right.
func (a answer) excusing(other, want answer) answer {
	excused := maps.Clone(a)
	maps.DeleteFunc(excused, func(id string, _ hit) bool { return !other.has(id) && !want.has(id) })
	for id, found := range other {
		if want.has(id) && !a.has(id) {
			excused[id] = found
		}
	}
	return excused
}

func (a answer) has(id string) bool {
	_, ok := a[id]
	return ok
}

// question is a request, and the ids that the writes so far make the right answer.
type question struct {
	name, tenant string
	// search is nil for the list of the objects.
	search func() *protocol.SearchRequest
	want   answer
}

func (q question) ask(ctx context.Context, n *namespace) (answer, error) {
	got := answer{}
	if q.search == nil {
		objects, err := n.owner().Objects(ctx, collection, q.tenant)
		for _, object := range objects {
			object.Collection, object.Created, object.Updated = "", 0, 0
			encoded, _ := json.Marshal(object) // It was decoded from JSON.
			got[object.ID] = hit{object: string(encoded)}
		}
		return got, err
	}
	request := q.search()
	request.Collection, request.Tenant, request.Properties = collection, q.tenant, &protocol.PropertiesRequest{}
	// Keyword scores are left out: they drift after deletions, on a plain restart too.
	request.Metadata = &protocol.MetadataRequest{Uuid: true, Distance: request.GetNearVector() != nil}
	results, err := n.owner().Search(ctx, request)
	for _, result := range results {
		id := result.GetMetadata().GetId()
		if _, twice := got[id]; twice {
			id = "again " + id
		}
		got[id] = hit{distance: result.GetMetadata().GetDistance()}
	}
	return got, err
}

func (c testCase) near(o content, target string, limit uint32) func() *protocol.SearchRequest {
	return func() *protocol.SearchRequest {
		query := &protocol.Vectors{Type: protocol.Vectors_VECTOR_TYPE_SINGLE_FP32}
		if c.encoding != single {
			query.Type, query.VectorBytes = protocol.Vectors_VECTOR_TYPE_MULTI_FP32, binary.LittleEndian.AppendUint16(nil, width)
		}
		for _, row := range c.vector(o, target) {
			query.VectorBytes = append(query.VectorBytes, harness.VectorBytes(row)...)
		}
		near := &protocol.NearVector{Vectors: []*protocol.Vectors{query}}
		if target != "" {
			near.Targets = &protocol.Targets{TargetVectors: []string{target}}
		}
		return &protocol.SearchRequest{Limit: limit, NearVector: near}
	}
}

func where(property string, operator protocol.Filters_Operator, filter *protocol.Filters) func() *protocol.SearchRequest {
	filter.Operator, filter.Target = operator, &protocol.FilterTarget{Target: &protocol.FilterTarget_Property{Property: property}}
	return func() *protocol.SearchRequest { return &protocol.SearchRequest{Limit: everything, Filters: filter} }
}

func integer(n int) *protocol.Filters {
	return &protocol.Filters{TestValue: &protocol.Filters_ValueInt{ValueInt: int64(n)}}
}

func (w *twins) questions(tenant string) (all []question) {
	written := w.written[tenant]
	add := func(name string, search func() *protocol.SearchRequest, matches func(content) bool) {
		q := question{name: strings.TrimSpace(tenant + " " + name), tenant: tenant, search: search, want: answer{}}
		for id, o := range written {
			if matches(o) {
				q.want[harness.ID(id)] = hit{}
			}
		}
		all = append(all, q)
	}
	always := func(content) bool { return true }
	add("objects", nil, always)

	// The oldest objects came in files, and the newest in the log.
	byAge := slices.SortedFunc(maps.Values(written), func(a, b content) int { return a.seed - b.seed })
	probes := slices.Concat(byAge[:2], byAge[len(byAge)-3:])
	for _, target := range w.targets() {
		add("vector "+target+" all", w.near(content{seed: 999}, target, everything), always)
		for _, probe := range probes {
			add(fmt.Sprint("vector ", target, " own ", probe.seed), w.near(probe, target, 1), func(o content) bool { return o == probe })
		}
	}
	const equal, above = protocol.Filters_OPERATOR_EQUAL, protocol.Filters_OPERATOR_GREATER_THAN
	for i, phrase := range w.phrases() {
		has := func(o content) bool { return o.number%3 == i }
		add("keyword "+phrase.query, func() *protocol.SearchRequest {
			return &protocol.SearchRequest{Limit: everything, Bm25Search: &protocol.BM25{Query: phrase.query, Properties: []string{"text"}}}
		}, has)
		add("filter "+phrase.query, where("text", equal, &protocol.Filters{TestValue: &protocol.Filters_ValueText{ValueText: phrase.query}}), has)
	}
	newest := byAge[len(byAge)-1]
	add("number", where("number", equal, integer(newest.number)), func(o content) bool { return o.number == newest.number })
	add("range", where("number", above, integer(10)), func(o content) bool { return o.number > 10 })
	// 50 km lie between the 22nd step and the 23rd.
	add("geo", where("place", protocol.Filters_OPERATOR_WITHIN_GEO_RANGE, &protocol.Filters{TestValue: &protocol.Filters_ValueGeo{
		ValueGeo: &protocol.GeoCoordinatesFilter{Latitude: 52, Longitude: 5, Distance: 50_000},
	}}), func(o content) bool { return o.steps() <= 22 })
	if w.site.group.env[nestedFiltering] != "" {
		add("nested", where("detail.size", above, integer(0)), func(o content) bool { return o.size() > 0 })
	}
	return all
}

// verdict is what a comparison found.
type verdict struct {
	// faults are answers of the tried twin that are neither the control's nor right.
	faults []string
	// losses are wrong answers of the control, to which nothing was done.
	losses []string
}

func (w *twins) askAll(ctx context.Context) (v verdict, err error) {
	for _, tenant := range w.tenants() {
		for _, q := range w.questions(tenant) {
			tried, triedErr := q.ask(ctx, w.tried)
			control, controlErr := q.ask(ctx, w.control)
			if err := errors.Join(triedErr, controlErr); err != nil {
				return v, fmt.Errorf("%s: %w", q.name, err)
			}
			lost := control.ids().differences(q.want)
			if len(lost) > 0 {
				v.losses = append(v.losses, fmt.Sprintf("%s: of %d, the twin has %d wrong and the other %d: %.100s",
					q.name, len(q.want), len(lost), len(tried.ids().differences(q.want)), strings.Join(lost, ", ")))
			}
			if different := tried.differences(control.excusing(tried, q.want)); len(different) > 0 {
				v.faults = append(v.faults, fmt.Sprintf("%s: beside the twin's %d, it %.600s", q.name, len(control), strings.Join(different, ", ")))
			}
		}
	}
	return v, nil
}

// compare asks both twins everything. It wakes a sleeping subject for that, and
// puts it back to sleep. No writer may be running.
func (w *twins) compare(ctx context.Context) (v verdict, err error) {
	asleep := w.asleep
	if w.tenancy != noTenants {
		if err := w.both(func(n *namespace) error {
			states, err := n.owner().Tenants(ctx, collection)
			if err == nil && (len(states) != len(w.tenants()) || (states[subject] == "COLD") != asleep) {
				err = fmt.Errorf("its tenants are %v", states)
			}
			return err
		}); err != nil {
			return v, err
		}
	}
	if err := w.setAsleep(ctx, false); err != nil {
		return v, err
	}
	if err := w.both(func(n *namespace) error {
		for _, tenant := range w.tenants() {
			// This loads a shard that the host loads lazily.
			if _, err := n.owner().Count(ctx, collection, tenant); err != nil {
				return err
			}
		}
		return harness.Await(ctx, "the case's state", func() error { return w.inState(ctx, n) })
	}); err != nil {
		return v, err
	}
	// The status counts neither the queue of a geo index nor those inside HFresh.
	queued, until := w.site.group.async() || w.index == hfresh, time.Now().Add(indexingPatience)
	err = harness.Await(ctx, "the answers", func() error {
		if v, err = w.askAll(ctx); err != nil {
			return harness.GiveUp(err)
		}
		if queued && len(v.faults)+len(v.losses) > 0 && time.Now().Before(until) {
			return errors.New("some are wrong")
		}
		return nil
	})
	return v, errors.Join(err, w.setAsleep(ctx, asleep))
}
