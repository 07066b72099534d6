package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/droverdb/drover/test/harness"
)

// firstNewID is past the ids of any dataset.
const firstNewID = 1_000_000_000

// Writes describes a live writer.
type Writes struct {
	// Client writes to a harness.Collection.
	Client             *harness.Client
	Collection, Tenant string
	// Existing is all that is there, as read from the server. The writer replaces
	// and deletes these as well as its own.
	Existing []harness.Object
	// Dimensions is the length of new vectors; the default is that of Existing's.
	Dimensions int
	// PerSecond limits the rate; 0 means as fast as answers come.
	PerSecond float64
	// Workers is the number of requests in flight; the default is 2.
	Workers int
	// Seed also picks the range of new ids, so give each writer of a collection its own.
	Seed uint64
	// Marker goes into the text of what is written.
	Marker string
}

// Sample is one request as the writer saw it.
type Sample struct {
	At   time.Time
	Took time.Duration
	Err  error
}

// Report is what a writer did.
type Report struct {
	Model                      *Model
	Created, Replaced, Deleted int
	// Samples are in the order in which their answers came.
	Samples []Sample
}

// Acknowledged counts the writes that succeeded.
func (r Report) Acknowledged() int { return r.Created + r.Replaced + r.Deleted }

// Failed counts the writes that did not.
func (r Report) Failed() int { return len(r.Samples) - r.Acknowledged() }

// Err returns the first failure, or nil if every write succeeded.
func (r Report) Err() error {
	if i := slices.IndexFunc(r.Samples, func(s Sample) bool { return s.Err != nil }); i >= 0 {
		return fmt.Errorf("%d of %d writes failed, the first with: %w", r.Failed(), len(r.Samples), r.Samples[i].Err)
	}
	return nil
}

// LongestWait is the time that the slowest request took.
func (r Report) LongestWait() time.Duration {
	var longest time.Duration
	for _, sample := range r.Samples {
		longest = max(longest, sample.Took)
	}
	return longest
}

// Writer creates, replaces and deletes objects over REST, with no retries.
type Writer struct {
	writes  Writes
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu     sync.Mutex
	random *rand.Rand
	// idle holds the ids that exist and that no request is writing, so that the
	// order of the writes to one id is known.
	idle   []string
	serial int
	report Report
}

// StartWriter writes until Stop is called or the context ends.
func StartWriter(ctx context.Context, writes Writes) *Writer {
	w := &Writer{writes: writes, random: rand.New(rand.NewPCG(writes.Seed, 2)), report: Report{Model: NewModel(writes.Existing)}}
	for _, object := range writes.Existing {
		w.idle = append(w.idle, object.ID)
		w.writes.Dimensions = cmp.Or(w.writes.Dimensions, len(object.Vector))
	}
	pace := rate.NewLimiter(cmp.Or(rate.Limit(writes.PerSecond), rate.Inf), 1)
	// Stopping must not abandon a request, whose outcome would then be unknown.
	running, stop := context.WithCancel(ctx)
	w.stop = stop
	for range cmp.Or(writes.Workers, 2) {
		w.workers.Go(func() {
			for pace.Wait(running) == nil {
				w.write(ctx)
			}
		})
	}
	return w
}

// AwaitMore waits until n more writes have been acknowledged.
func (w *Writer) AwaitMore(ctx context.Context, n int) error {
	acknowledged := func() (int, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.report.Acknowledged(), w.report.Err()
	}
	start, _ := acknowledged()
	return harness.Await(ctx, fmt.Sprint(n, " more writes"), func() error {
		if now, failure := acknowledged(); now < start+n {
			return errors.Join(fmt.Errorf("%d were acknowledged", now-start), failure)
		}
		return nil
	})
}

// Stop waits for the requests in flight and reports. It can be called again.
func (w *Writer) Stop() Report {
	w.stop()
	w.workers.Wait()
	return w.report
}

type action int

const (
	create action = iota
	replace
	remove
)

func (w *Writer) write(ctx context.Context) {
	what, object := w.choose()
	sample := Sample{At: time.Now()}
	var stored harness.Object
	switch what {
	case create:
		stored, sample.Err = w.writes.Client.CreateObject(ctx, object)
	case replace:
		stored, sample.Err = w.writes.Client.ReplaceObject(ctx, object)
	case remove:
		sample.Err = w.writes.Client.DeleteObject(ctx, object.Collection, object.Tenant, object.ID)
	}
	sample.Took = time.Since(sample.At)
	w.record(what, object.ID, stored, sample)
}

// choose creates half of the time, replaces three times in ten, and otherwise deletes.
func (w *Writer) choose() (action, harness.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.serial++
	object := harness.Object{
		Collection: w.writes.Collection, Tenant: w.writes.Tenant, ID: harness.ID(firstNewID*(1+int(w.writes.Seed%900)) + w.serial),
		Vector:     randomVector(w.random, w.writes.Dimensions),
		Properties: harness.Properties{"text": fmt.Sprintf("%s write%d", w.writes.Marker, w.serial), "number": w.serial},
	}
	roll := w.random.IntN(10)
	if roll < 5 || len(w.idle) == 0 {
		return create, object
	}
	i, last := w.random.IntN(len(w.idle)), len(w.idle)-1
	object.ID, w.idle[i] = w.idle[i], w.idle[last]
	w.idle = w.idle[:last]
	if roll < 8 {
		return replace, object
	}
	return remove, object
}

func (w *Writer) record(what action, id string, stored harness.Object, sample Sample) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.report.Samples = append(w.report.Samples, sample)
	model := w.report.Model
	switch {
	case sample.Err != nil:
		model.unsure[id] = true
		return
	case what == remove:
		w.report.Deleted++
		delete(model.objects, id)
		return
	case what == create:
		w.report.Created++
	default:
		w.report.Replaced++
	}
	model.objects[id] = stored
	w.idle = append(w.idle, id)
}
