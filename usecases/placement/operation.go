package placement

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// maxAttempts is how often one namespace's move may fail before it is stuck.
	maxAttempts = 3
	// retryDelay is the rest after a first failure. It grows with each.
	retryDelay = 5 * time.Second
	// maxFailures ends an operation in which this many namespaces fail: then the
	// cause is a common one. It also bounds the record.
	maxFailures     = 25
	maxReasonLength = 400
)

// Phase is how far an operation has come.
type Phase string

// The phases.
const (
	Running    Phase = "Running"
	Cancelling Phase = "Cancelling"
	Completed  Phase = "Completed"
	Cancelled  Phase = "Cancelled"
	Failed     Phase = "Failed"
)

// Ended reports whether nothing more will happen.
func (p Phase) Ended() bool { return p == Completed || p == Cancelled || p == Failed }

// Operation is the journalled state of a drain, a return or a rebalance.
type Operation struct {
	Request
	// Tag is random, and keeps its migrations' names apart from all others.
	Tag       string    `json:"tag" journal:"id"`
	Phase     Phase     `json:"phase"`
	CreatedAt time.Time `json:"created_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`

	// Launched counts the moves journalled so far, and numbers their migrations.
	Launched   int    `json:"launched,omitempty"`
	Moving     []Move `json:"moving,omitempty"`
	Moved      int    `json:"moved,omitempty"`
	MovedBytes int64  `json:"moved_bytes,omitempty"`
	// Planned counts the moves that the last plan had beyond those launched.
	Planned      int   `json:"planned,omitempty"`
	PlannedBytes int64 `json:"planned_bytes,omitempty"`

	Setbacks []LastFailure `json:"setbacks,omitempty"`
	Stuck    []Stuck       `json:"stuck,omitempty"`
	Waiting  string        `json:"waiting,omitempty"`
	Error    string        `json:"error,omitempty"`

	// Drains has the tags of those that a return undoes. LeftBehind names the first
	// namespaces that an operation leaves where they are, and LeftBehindTotal counts them all.
	Drains          []string `json:"drains,omitempty"`
	LeftBehind      []Stuck  `json:"left_behind,omitempty"`
	LeftBehindTotal int      `json:"left_behind_total,omitempty"`
}

func newOperation(request Request) Operation {
	o := Operation{Request: request, Tag: strings.ToLower(rand.Text()[:tagLength]), Phase: Running, CreatedAt: time.Now().UTC()}
	if o.Name == "" {
		o.Name = generatedName(request, o.Tag)
	}
	return o
}

// LastFailure is the last failure of one namespace's move.
type LastFailure struct {
	Namespace string    `json:"namespace" journal:"id"`
	Reason    string    `json:"reason"`
	Attempts  int       `json:"attempts"`
	RetryAt   time.Time `json:"retry_at"`
}

// Remaining counts what has yet to arrive, the moves in flight included.
func (o *Operation) Remaining() (namespaces int, bytes int64) {
	bytes = o.PlannedBytes
	for _, move := range o.Moving {
		bytes += move.Bytes
	}
	return o.Planned + len(o.Moving), bytes
}

// outcome is how a move in flight ended.
type outcome struct {
	moved bool
	// reason and attempts are set if it failed. attempts is what it costs the namespace.
	reason   string
	attempts int
}

// finishMove takes a move out of flight. It does nothing the second time.
func (o *Operation) finishMove(move Move, result outcome, now time.Time) {
	i := slices.Index(o.Moving, move)
	if i < 0 {
		return
	}
	o.Moving = slices.Delete(o.Moving, i, i+1)
	failure := LastFailure{Namespace: move.Namespace}
	if i := slices.IndexFunc(o.Setbacks, func(s LastFailure) bool { return s.Namespace == move.Namespace }); i >= 0 {
		failure = o.Setbacks[i]
		o.Setbacks = slices.Delete(o.Setbacks, i, i+1)
	}
	if result.moved {
		o.Moved++
		o.MovedBytes += move.Bytes
		return
	}
	o.Planned++
	o.PlannedBytes += move.Bytes
	if o.Phase == Running {
		failure.Attempts += result.attempts
		failure.Reason = brief(result.reason)
		failure.RetryAt = now.Add(retryDelay * time.Duration(max(failure.Attempts, 1)))
		o.Setbacks = append(o.Setbacks, failure)
	}
}

// adopt applies a new plan: it puts the next moves in flight, or ends the
// operation if there is nothing left to do or to wait for.
func (o *Operation) adopt(rest remainingPlan, now time.Time) {
	o.Waiting, o.Stuck = brief(rest.waiting), rest.plan.Stuck[:min(len(rest.plan.Stuck), maxFailures)]
	o.Planned, o.PlannedBytes = rest.deferred, 0
	o.LeftBehind, o.LeftBehindTotal = rest.plan.LeftBehind[:min(len(rest.plan.LeftBehind), maxFailures)], len(rest.plan.LeftBehind)
	hopeless := o.failures() >= maxFailures
	for i, move := range rest.plan.Moves {
		if i >= rest.ready || len(o.Moving) >= o.Concurrency || hopeless {
			o.Planned++
			o.PlannedBytes += move.Bytes
			continue
		}
		o.Launched++
		move.Migration = fmt.Sprintf("%s-%s-%d", o.Kind, o.Tag, o.Launched)
		o.Moving = append(o.Moving, move)
	}
	switch {
	case len(o.Moving) > 0:
	case hopeless:
		last := o.Setbacks[len(o.Setbacks)-1]
		o.end(Failed, fmt.Sprintf("the moves of %d namespaces failed, the last because: %s", o.failures(), last.Reason), now)
	case rest.waiting != "":
	case len(rest.plan.Stuck) > 0:
		first := rest.plan.Stuck[0]
		o.end(Failed, fmt.Sprintf("%d could not be moved, such as %s: %s", len(rest.plan.Stuck), first.Namespace, first.Reason), now)
	default:
		o.end(Completed, "", now)
	}
}

func (o *Operation) failures() (namespaces int) {
	for _, s := range o.Setbacks {
		if s.Attempts > 0 {
			namespaces++
		}
	}
	return namespaces
}

func (o *Operation) end(phase Phase, reason string, now time.Time) {
	o.Phase, o.Error, o.EndedAt = phase, reason, now
	o.Setbacks, o.Waiting = nil, ""
}

func brief(text string) string { return fmt.Sprintf("%.*s", maxReasonLength, text) }
