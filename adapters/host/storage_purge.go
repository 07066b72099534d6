package host

import (
	"context"
	"time"
)

// expectLimit bounds the search for large files, of which many small shards have none.
const expectLimit = 25 * time.Millisecond

// ExpectPurge readies this node to free a namespace's large files gently, should
// they be deleted soon: see shardfiles.Freer.
func (s *Storage) ExpectPurge(ctx context.Context, namespace string) {
	ctx, cancel := context.WithTimeout(ctx, expectLimit)
	defer cancel()
	for _, class := range s.host.classesOf(namespace) {
		s.freer.Expect(ctx, s.host.shardPath(class, ""))
	}
}

// FreePurged is the worker that frees them.
func (s *Storage) FreePurged(ctx context.Context) error { return s.freer.Run(ctx) }
