package stores

import (
	"bytes"
	"context"
	"time"

	"github.com/droverdb/drover/entities/fault"
)

const (
	// maxListed bounds the objects of one listing.
	maxListed = 4_000_000
	// answerWithin is how long a call may take, apart from the time for its bytes at
	// slowestRate. It is far less than half a lease.
	answerWithin = 30 * time.Second
	slowestRate  = 64 << 10
	longestCall  = 4 * time.Minute
)

// bucket is a place for objects. Each call has a time limit, after which it is
// fault.Unavailable. What a failed call was given may still be in use.
type bucket interface {
	// put writes an object durably, and whole or not at all.
	put(ctx context.Context, key string, content []byte, existing onExisting) error
	// get reads an object, but no more than a byte over the limit. It is
	// fault.NotFound only if the bucket is there and the object is not.
	get(ctx context.Context, key string, limit int64, into *bytes.Buffer) error
	// list returns every object below a prefix that ends in a slash, or an error.
	list(ctx context.Context, prefix string) ([]object, error)
	// remove succeeds if there is no such object.
	remove(ctx context.Context, key string) error
}

// onExisting says what a put does to an object that is there.
type onExisting bool

// A bucket that cannot keep an object replaces it.
const replace, keep onExisting = false, true

type object struct {
	key  string
	size int64
	// written is by the store's clock.
	written time.Time
}

// patience is the time that a bucket gives a call with no content.
type patience time.Duration

func (p patience) limit(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	limit := min(time.Duration(p)+time.Duration(size/slowestRate)*time.Second, longestCall)
	return context.WithTimeoutCause(ctx, limit, silence(limit))
}

// watch limits a listing, which may take as long as it advances.
func (p patience) watch(ctx context.Context) (_ context.Context, advanced, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(time.Duration(p), func() { cancel(silence(time.Duration(p))) })
	return ctx, func() { timer.Reset(time.Duration(p)) }, func() {
		timer.Stop()
		cancel(nil)
	}
}

func silence(limit time.Duration) error {
	return fault.Unavailable.Errorf("it gave no answer within %s", limit)
}

func tooMany(prefix string) error {
	return fault.Permanent.Errorf("%s has more than %d objects", prefix, maxListed)
}
