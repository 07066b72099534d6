// Command demo starts two Weaviate clusters on loopback, moves a namespace from
// one to the other under a live writer, deletes it, brings it back from a
// snapshot, and cleans up.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

func main() {
	file := flag.String("dataset", "", "an IDX file of images, gzipped or not; seeded vectors if empty")
	flag.Parse()
	if err := run(*file); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(file string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	defer func() {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
	}()

	vectors, source := workload.Seeded(1, 5000, 64), "seeded vectors"
	if file != "" {
		if vectors, err = workload.LoadIDX(file); err != nil {
			return err
		}
		source = "images from " + file
	}

	heading("Start two clusters")
	fleet, err := harness.Start(ctx, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 3}, {Name: "west", Nodes: 1}},
		Driver:   harness.Processes,
		RootKey:  rand.Text(),
		Output:   os.Stdout,
		Prepare: func(f *harness.Fleet) (harness.Env, error) {
			folder := filepath.Join(f.Dir, store)
			return harness.Env{"DROVER_STORES": store + "=file://" + folder}, os.Mkdir(folder, 0o750)
		},
	})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil && ctx.Err() == nil {
			if dir, saveErr := fleet.SaveLogs(); saveErr == nil {
				err = fmt.Errorf("%w\nthe nodes' logs are in %s", err, dir)
			}
		}
		closeErr := fleet.Close()
		if closeErr == nil {
			fmt.Println("\nBoth clusters are stopped and their files removed.")
		}
		err = errors.Join(err, closeErr)
	}()

	s := &story{fleet: fleet, east: fleet.Cluster("east"), west: fleet.Cluster("west"), vectors: vectors, source: source, marker: rand.Text()}
	return s.tell(ctx)
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }
