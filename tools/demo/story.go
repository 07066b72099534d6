package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

const (
	namespace = "acme"
	store     = "vault"
	snapshot  = "before-deletion"
	// Product is left quiet, so that its searches can be compared. Order takes the live writes.
	products = "Product"
	orders   = "Order"
)

// story is the demo's steps. Each checks what it then prints.
type story struct {
	fleet      *harness.Fleet
	east, west *harness.Cluster
	vectors    workload.Dataset
	source     string
	// marker is in every object's text, to look for on disk.
	marker string

	key        string
	stored     *workload.Model
	queries    workload.Dataset
	neighbours [][]string
	written    workload.Report
}

func (s *story) tell(ctx context.Context) error {
	for _, step := range []func(context.Context) error{s.fill, s.move, s.checkMove, s.delete, s.restore} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) fill(ctx context.Context) (err error) {
	heading(fmt.Sprintf("Fill the namespace %s on east with %d %s", namespace, len(s.vectors), s.source))
	began := time.Now()
	if s.key, err = s.east.CreateNamespace(ctx, namespace, ""); err != nil {
		return err
	}
	owner := s.east.Client(s.key)
	for _, collection := range []string{products, orders} {
		if err := owner.CreateCollection(ctx, harness.Collection(collection)); err != nil {
			return err
		}
	}
	if err := s.east.Settle(ctx); err != nil {
		return err
	}
	all := slices.Concat(s.vectors.Objects(products, "", s.marker), workload.Seeded(2, 500, 16).Objects(orders, "", s.marker))
	if err := workload.Import(ctx, owner, all); err != nil {
		return err
	}
	fmt.Printf("imported and indexed in %.1f s, with %d dimensions\n", time.Since(began).Seconds(), len(s.vectors[0]))

	stored, err := owner.Objects(ctx, products, "")
	if err != nil {
		return err
	}
	s.stored, s.queries = workload.NewModel(stored), s.vectors.Queries(100)
	s.neighbours, err = workload.Neighbours(ctx, owner, products, "", s.queries)
	return err
}

func (s *story) move(ctx context.Context) error {
	heading("Move it to west, while a client of east creates, replaces and deletes objects")
	owner := s.east.Client(s.key)
	existing, err := owner.Objects(ctx, orders, "")
	if err != nil {
		return err
	}
	writer := workload.StartWriter(ctx, workload.Writes{Client: owner, Collection: orders, Existing: existing, PerSecond: 200, Marker: s.marker})
	defer writer.Stop()
	if err := writer.AwaitMore(ctx, 50); err != nil {
		return err
	}
	if err := s.drover(ctx, s.east, "move", namespace, "--to", "west"); err != nil {
		return err
	}
	if err := writer.AwaitMore(ctx, 50); err != nil {
		return err
	}
	s.written = writer.Stop()
	fmt.Printf("the client, with no retries: %d writes acknowledged, %d failed, longest wait %d ms\n",
		s.written.Acknowledged(), s.written.Failed(), s.written.LongestWait().Milliseconds())
	return s.written.Err()
}

func (s *story) checkMove(ctx context.Context) error {
	if err := s.compare(ctx, s.west); err != nil {
		return err
	}
	if held, err := s.west.FindText(s.marker); err != nil || len(held) == 0 {
		return errors.Join(errors.New("the objects were not found on west's disk"), err)
	}
	return s.showClean(ctx, s.east)
}

func (s *story) compare(ctx context.Context, cluster *harness.Cluster) error {
	heading("Ask " + cluster.Name + ", with the same API key")
	owner := cluster.Client(s.key)
	neighbours, err := workload.Neighbours(ctx, owner, products, "", s.queries)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(s.neighbours, neighbours, slices.Equal) {
		return errors.New("the search results differ from the first ones")
	}
	fmt.Printf("%d nearest-neighbour searches give the same ids, in the same order\n", len(neighbours))

	if err := check(ctx, owner, products, s.stored); err != nil {
		return err
	}
	fmt.Printf("all %d objects have the same properties, vectors and timestamps\n", s.stored.Len())
	if err := check(ctx, owner, orders, s.written.Model); err != nil {
		return err
	}
	fmt.Printf("all %d acknowledged writes are there\n", s.written.Acknowledged())
	return nil
}

func check(ctx context.Context, owner *harness.Client, collection string, model *workload.Model) error {
	objects, err := owner.Objects(ctx, collection, "")
	if err != nil {
		return err
	}
	return model.Check(objects)
}

func (s *story) delete(ctx context.Context) error {
	heading("Take a snapshot into a folder, and delete the namespace")
	if err := s.drover(ctx, s.west, "snapshot", "create", namespace, "--store", store, "--name", snapshot); err != nil {
		return err
	}
	if err := s.drover(ctx, s.west, "delete", namespace, "--yes"); err != nil {
		return err
	}
	if err := s.west.Root().WaitUntilGone(ctx, namespace); err != nil {
		return err
	}
	if _, err := s.west.Client(s.key).Collections(ctx); harness.StatusOf(err) != http.StatusUnauthorized {
		return errors.Join(errors.New("the deleted namespace's key did not get 401"), err)
	}
	fmt.Println("the namespace answers 404, and its key 401")
	return s.showClean(ctx, s.west)
}

func (s *story) restore(ctx context.Context) error {
	heading("Bring it back, on east")
	if err := s.drover(ctx, s.east, "restore", snapshot, "--to", "east"); err != nil {
		return err
	}
	return s.compare(ctx, s.east)
}

func (s *story) showClean(ctx context.Context, cluster *harness.Cluster) error {
	err := harness.Await(ctx, cluster.Name+"'s disks to be clean", func() error {
		left, err := cluster.FindText(s.marker)
		if len(left) > 0 {
			return fmt.Errorf("objects remain in %v", left)
		}
		return err
	})
	if err == nil {
		fmt.Printf("no file on %s holds any of it\n", cluster.Name)
	}
	return err
}

// drover runs the command line as an operator of that cluster would.
func (s *story) drover(ctx context.Context, cluster *harness.Cluster, args ...string) error {
	line := "drover " + strings.Join(args, " ")
	fmt.Println("$", line)
	cmd, err := s.fleet.Command(ctx, cluster.Root(), args...)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", line, err)
	}
	return nil
}
