package gateway

import (
	"sync"

	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"

	"github.com/droverdb/drover/entities/event"
)

// backlog is the number of unsent replies at which a stream takes no more work.
const backlog = 64

// outbox makes one stream of replies out of those of its sessions. Putting never
// blocks, so that no client can keep the host from finishing by not reading. What
// bounds it is that a full outbox stops the stream's intake.
type outbox struct {
	changed event.Signal

	mu      sync.Mutex
	queue   []*pb.BatchStreamReply
	closed  bool
	started bool
	// A client is told once to connect anew, and not before Started.
	warningDue, warned bool
	outOfMemory        bool
}

func (o *outbox) put(reply *pb.BatchStreamReply) {
	defer o.changed.Fire()
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case reply.GetShuttingDown() != nil:
		o.warningDue = true
	case reply.GetStarted() != nil && o.started, reply.GetBackoff() != nil && len(o.queue) >= backlog:
	default:
		o.queue = append(o.queue, reply)
		o.started = o.started || reply.GetStarted() != nil
		o.outOfMemory = o.outOfMemory || reply.GetOutOfMemory() != nil
	}
	if o.warningDue && o.started && !o.warned {
		o.queue, o.warned = append(o.queue, shuttingDown()), true
	}
}

// warn tells the client to finish this stream and open another.
func (o *outbox) warn() { o.put(shuttingDown()) }

func shuttingDown() *pb.BatchStreamReply {
	return &pb.BatchStreamReply{Message: &pb.BatchStreamReply_ShuttingDown_{ShuttingDown: &pb.BatchStreamReply_ShuttingDown{}}}
}

func (o *outbox) full() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.queue) >= backlog
}

// overloaded reports whether a host has ended the stream for lack of memory.
func (o *outbox) overloaded() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.outOfMemory
}

func (o *outbox) close() {
	defer o.changed.Fire()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
}

// deliver sends replies in order, until the outbox is closed and empty.
func (o *outbox) deliver(send func(*pb.BatchStreamReply) error) error {
	for {
		changed := o.changed.Next()
		reply, closed := o.take()
		switch {
		case reply != nil:
			o.changed.Fire()
			if err := send(reply); err != nil {
				return err
			}
		case closed:
			return nil
		default:
			<-changed
		}
	}
}

func (o *outbox) take() (reply *pb.BatchStreamReply, closed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) > 0 {
		reply, o.queue[0], o.queue = o.queue[0], nil, o.queue[1:]
	}
	return reply, o.closed
}
