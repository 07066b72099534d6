package peer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
)

var store = Upload[note, note]{Name: "store"}

func storing(fn func(context.Context, note, io.Reader) (note, error), options ...option) *node {
	n := newNode("e1", options...)
	store.Handle(n.Server, fn)
	return n
}

func digest(_ context.Context, in note, r io.Reader) (note, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, r)
	return note{Text: fmt.Sprintf("%s %x", in.Text, hash.Sum(nil))}, err
}

func endless(w io.Writer) error {
	piece := make([]byte, 1<<20)
	for {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
}

func TestAnUploadArrivesWholeAndItsConnectionIsKept(t *testing.T) {
	link := newRelay(t, storing(digest).start(t))
	c := newTestClient(t, []Address{link.address})
	const uploads = 12
	for i := range uploads {
		content := make([]byte, i*i*31_001)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(content)
		answer, err := store.Call(t.Context(), c, Node(place("e1")), note{Text: "file"}, func(w io.Writer) error {
			_, err := bytes.NewReader(content).WriteTo(w)
			return err
		})
		require.NoError(t, err)
		require.Equal(t, fmt.Sprintf("file %x", sha256.Sum256(content)), answer.Text)
	}
	assert.Less(t, link.accepted.Load(), int64(uploads/2))
}

func TestAReceiversErrorStopsTheSenderAndKeepsItsKind(t *testing.T) {
	c := clientOf(t, storing(func(_ context.Context, _ note, r io.Reader) (note, error) {
		_, _ = io.CopyN(io.Discard, r, 3<<20)
		return note{}, fault.Permanent.Errorf("the disk is full")
	}).start(t))
	for range 20 {
		_, err := store.Call(t.Context(), c, Node(place("e1")), note{}, endless)
		require.EqualError(t, err, "the disk is full")
		require.Equal(t, fault.Permanent, fault.KindOf(err))
	}
}

func TestASendersErrorNeverLooksLikeTheEndOfTheStream(t *testing.T) {
	reading, ended := make(chan struct{}, 1), make(chan error, 1)
	c := clientOf(t, storing(func(_ context.Context, _ note, r io.Reader) (note, error) {
		reading <- struct{}{}
		_, err := io.Copy(io.Discard, r)
		ended <- err
		return note{}, err
	}).start(t))
	for name, fail := range map[string]func() error{
		"unreadable": func() error { return errors.New("unreadable") },
		"EOF":        func() error { return io.EOF },
		"panic":      func() error { panic("oops") },
	} {
		_, err := store.Call(t.Context(), c, Node(place("e1")), note{}, func(w io.Writer) error {
			_, _ = w.Write([]byte("half"))
			<-reading
			return fail()
		})
		require.ErrorContains(t, err, name)
		require.ErrorContains(t, receive(t, ended), "broke off")
	}
}

func TestAReceiverThatStopsEarlyStillWaitsForTheSender(t *testing.T) {
	c := clientOf(t, storing(func(context.Context, note, io.Reader) (note, error) { return note{Text: "enough"}, nil }).start(t))
	var written error
	answer, err := store.Call(t.Context(), c, Node(place("e1")), note{}, func(w io.Writer) error {
		_, written = w.Write(make([]byte, 20<<20))
		return written
	})
	require.NoError(t, errors.Join(err, written))
	assert.Equal(t, "enough", answer.Text)
}

func stallingSoon(c *Config) { c.waits.stall = 500 * time.Millisecond }

func TestASenderGivesUpOnAReceiverThatTakesNothing(t *testing.T) {
	t.Parallel()
	n := storing(func(ctx context.Context, _ note, _ io.Reader) (note, error) {
		<-ctx.Done()
		return note{}, ctx.Err()
	}).start(t)
	_, err := store.Call(t.Context(), newTestClient(t, []Address{n.address}, stallingSoon), Node(place("e1")), note{}, endless)
	require.ErrorContains(t, err, "the receiver took nothing")
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
}

func TestAReceiverGivesUpOnASilentSender(t *testing.T) {
	t.Parallel()
	ended, gaveUp := make(chan error, 1), make(chan struct{})
	c := clientOf(t, storing(func(_ context.Context, _ note, r io.Reader) (note, error) {
		defer close(gaveUp)
		_, err := io.Copy(io.Discard, r)
		ended <- err
		return note{}, err
	}, stallingSoon).start(t))
	_, err := store.Call(t.Context(), c, Node(place("e1")), note{}, func(io.Writer) error {
		<-gaveUp
		return nil
	})
	require.Error(t, err)
	require.ErrorContains(t, receive(t, ended), "the sender was silent")
}

func TestAReceiverMayWorkLongAfterTheLastByte(t *testing.T) {
	t.Parallel()
	n := storing(func(ctx context.Context, _ note, r io.Reader) (note, error) {
		_, _ = io.Copy(io.Discard, r)
		_, _ = r.Read(make([]byte, 1))
		select {
		case <-time.After(1500 * time.Millisecond):
		case <-ctx.Done():
		}
		return note{}, ctx.Err()
	}, stallingSoon).start(t)
	_, err := store.Call(t.Context(), newTestClient(t, []Address{n.address}, stallingSoon), Node(place("e1")), note{}, func(io.Writer) error { return nil })
	require.NoError(t, err)
}

func TestAnUploadReachesANewLeaderWithoutBeingWrittenTwice(t *testing.T) {
	nodes := []*node{newNode("e1"), newNode("e2")}
	for _, n := range nodes {
		store.Handle(n.Server, func(context.Context, note, io.Reader) (note, error) { return note{Text: n.name}, nil })
		n.start(t)
	}
	c := clientOf(t, nodes...)
	for _, leader := range []string{"e1", "e2"} {
		elect(nodes, leader)
		writes := 0
		answer, err := store.Call(t.Context(), c, Leader("east"), note{}, func(io.Writer) error { writes++; return nil })
		require.NoError(t, err)
		assert.Equal(t, leader, answer.Text)
		assert.Equal(t, 1, writes)
	}
}

func BenchmarkUpload(b *testing.B) {
	c := clientOf(b, storing(func(_ context.Context, _ note, r io.Reader) (note, error) {
		for buffer := make([]byte, 1<<20); ; {
			if _, err := r.Read(buffer); err != nil {
				return note{}, nil
			}
		}
	}).start(b))
	piece := make([]byte, 1<<20)
	b.SetBytes(int64(len(piece)))
	_, err := store.Call(b.Context(), c, Node(place("e1")), note{}, func(w io.Writer) (err error) {
		for i := 0; i < b.N && err == nil; i++ {
			_, err = w.Write(piece)
		}
		return err
	})
	require.NoError(b, err)
}

func BenchmarkCall(b *testing.B) {
	c := clientOf(b, newNode("e1").start(b))
	for b.Loop() {
		ask(b, c, Node(place("e1")))
	}
}
