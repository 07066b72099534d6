package gateway_test

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"

	"github.com/droverdb/drover/test/harness"
)

// stream is a batch stream that counts what it is told.
type stream struct {
	pb.Weaviate_BatchStreamClient
	ended chan error

	mu    sync.Mutex
	heard heard
}

// heard is what a stream's replies have said.
type heard struct {
	started, shuttingDown int
	acked, stored         map[string]int
	failures              []string
}

func openStream(t *testing.T, client *harness.Client) *stream {
	t.Helper()
	ctx, api := client.GRPC(t.Context())
	opened, err := api.BatchStream(ctx)
	require.NoError(t, err)
	s := &stream{Weaviate_BatchStreamClient: opened, ended: make(chan error, 1), heard: heard{acked: map[string]int{}, stored: map[string]int{}}}
	require.NoError(t, s.Send(&pb.BatchStreamRequest{Message: &pb.BatchStreamRequest_Start_{Start: &pb.BatchStreamRequest_Start{}}}))
	go func() { s.ended <- s.listen() }()
	return s
}

func (s *stream) listen() error {
	for {
		reply, err := s.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s.note(reply)
	}
}

func (s *stream) note(reply *pb.BatchStreamReply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if reply.GetStarted() != nil {
		s.heard.started++
	}
	if reply.GetShuttingDown() != nil {
		s.heard.shuttingDown++
	}
	for _, id := range reply.GetAcks().GetUuids() {
		s.heard.acked[id]++
	}
	for _, success := range reply.GetResults().GetSuccesses() {
		s.heard.stored[success.GetUuid()]++
	}
	for _, failure := range reply.GetResults().GetErrors() {
		s.heard.failures = append(s.heard.failures, failure.GetError())
	}
}

func (s *stream) write(object harness.Object) error {
	value, err := object.Proto()
	if err != nil {
		return err
	}
	return s.Send(&pb.BatchStreamRequest{Message: &pb.BatchStreamRequest_Data_{Data: &pb.BatchStreamRequest_Data{
		Objects: &pb.BatchStreamRequest_Data_Objects{Values: []*pb.BatchObject{value}},
	}}})
}

// store writes an object and waits for its result.
func (s *stream) store(object harness.Object) error {
	if err := s.write(object); err != nil {
		return err
	}
	return harness.Await(s.Context(), "the result of "+object.ID, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case len(s.heard.failures) > 0:
			return harness.GiveUp(fmt.Errorf("the stream reported %q", s.heard.failures))
		case s.heard.stored[object.ID] == 0:
			return errors.New("no result yet")
		}
		return nil
	})
}

func (s *stream) finish(t *testing.T) heard {
	t.Helper()
	require.NoError(t, s.CloseSend())
	require.NoError(t, <-s.ended)
	require.Empty(t, s.heard.failures)
	require.Equal(t, 1, s.heard.started)
	return s.heard
}

func TestStreamsOutliveAMoveWithNothingLostOrDoubled(t *testing.T) {
	t.Parallel()
	key := found(t, east(), "streamer")
	clients := map[string]*harness.Client{
		"at the origin": east().Nodes[1].Client(key), "through the proxy": proxy().Client(key), "administrator": east().Nodes[2].Root(),
	}
	// The idle stream never sends and the move must not wait for it.
	idle, streams, sent := openStream(t, east().Client(key)), map[string]*stream{}, map[string]map[string]int{}
	var writers []writer
	for name, client := range clients {
		s, ids, collection := openStream(t, client), map[string]int{}, "Doc"
		if client.Key == fleet.RootKey {
			collection = "streamer:Doc"
		}
		streams[name], sent[name] = s, ids
		// Two in three are sent without waiting, so that some are in flight at the fence.
		writers = append(writers, writer{name: name, write: func(n int) error {
			ids[harness.ID(n)] = 1
			if n%3 == 0 {
				return s.store(doc(collection, n, name))
			}
			return s.write(doc(collection, n, name))
		}})
	}

	written := race(t, writers, func(func()) { move(t, "streamer", west()) })

	for name, s := range streams {
		heard := s.finish(t)
		assert.Equal(t, sent[name], heard.acked, name)
		assert.Equal(t, sent[name], heard.stored, name)
		assert.Zero(t, heard.shuttingDown, name)
	}
	assert.Zero(t, idle.finish(t).shuttingDown)
	requireWritten(t, west().Client(key), written)

	resumed := openStream(t, east().Client(key))
	require.NoError(t, resumed.store(doc("Doc", 1, "after")))
	assert.Zero(t, resumed.finish(t).shuttingDown, "a client that has resumed is not sent round again")
}
