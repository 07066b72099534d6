package host

import (
	"io"

	"github.com/dustin/go-humanize"

	"github.com/droverdb/drover/entities/fault"
)

const (
	// reserveBytes is the free disk that a copy leaves to Raft and to the node's
	// other namespaces, short of where the host turns shards read-only.
	reserveBytes = 32 << 20
	// measureEvery is how much a stream may bring between two looks at the disk.
	measureEvery = 2 << 20
)

// diskReserveReader ends a stream of shard files before it fills the disk.
type diskReserveReader struct {
	host    *Host
	from    io.Reader
	allowed int
}

func (r *diskReserveReader) Read(p []byte) (int, error) {
	if r.allowed <= 0 {
		room, err := r.host.Room()
		if err != nil {
			return 0, err
		}
		if room.FreeDiskBytes < reserveBytes {
			return 0, fault.Permanent.Errorf("the destination's disk is full: node %s has less than %s left", r.host.Node(), humanize.IBytes(reserveBytes))
		}
		r.allowed = measureEvery
	}
	n, err := r.from.Read(p)
	r.allowed -= n
	return n, err
}
