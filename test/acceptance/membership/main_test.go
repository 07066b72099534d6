// Package membership_test adds nodes and clusters to running fleets and retires
// them, under the clients of a proxy, with no restart.
package membership_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

// operator runs the command line through the proxy.
type operator struct {
	t     *testing.T
	fleet *harness.Fleet
}

func (o operator) try(args ...string) (code int, output string) {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(o.t.Context(), harness.Patience)
	defer cancel()
	command, err := o.fleet.Command(ctx, o.fleet.Proxies[0].Root(), args...)
	require.NoError(o.t, err)
	var printed bytes.Buffer
	command.Stdout, command.Stderr = &printed, &printed
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(o.t, err)
	}
	return command.ProcessState.ExitCode(), printed.String()
}

// run requires an exit code, and returns the output on one line.
func (o operator) run(code int, args ...string) string {
	o.t.Helper()
	got, output := o.try(args...)
	require.Equal(o.t, code, got, "drover %v:\n%s", args, output)
	o.t.Logf("drover %s\n%s", strings.Join(args, " "), output)
	return oneLine(output)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// awaitDoctor waits until the doctor exits with the code, and says all of the texts.
func (o operator) awaitDoctor(code int, texts ...string) {
	o.t.Helper()
	require.NoError(o.t, harness.Await(o.t.Context(), fmt.Sprintf("the doctor to say %q", texts), func() error {
		got, output := o.try("doctor")
		for _, text := range texts {
			if !strings.Contains(oneLine(output), text) {
				return errors.New(output)
			}
		}
		if got != code {
			return fmt.Errorf("exit %d:\n%s", got, output)
		}
		return nil
	}))
}

// customer is a namespace with clients of the proxy, which never send a request twice.
type customer struct {
	name   string
	client *harness.Client
	// rest changes the collection Doc. Over gRPC, each round adds an object to Log and counts them.
	rest   *workload.Writer
	rounds atomic.Int64

	stop    context.CancelFunc
	running sync.WaitGroup
	// These belong to the gRPC client until it has stopped.
	logged   []string
	calls    int
	failures []error
}

// startCustomer takes a namespace that exists.
func startCustomer(t *testing.T, fleet *harness.Fleet, name string) *customer {
	t.Helper()
	ctx, root := t.Context(), fleet.Proxies[0].Root()
	key, err := root.CreateUser(ctx, name+":owner")
	require.NoError(t, err)
	require.NoError(t, root.AssignRoles(ctx, name+":owner", "admin"))
	c := &customer{name: name, client: fleet.Proxies[0].Client(key)}
	for _, collection := range []string{"Doc", "Log"} {
		require.NoError(t, c.client.CreateCollection(ctx, harness.Collection(collection)))
	}
	require.NoError(t, workload.Import(ctx, c.client, workload.Seeded(1, 200, 16).Objects("Doc", "", name)))
	existing, err := c.client.Objects(ctx, "Doc", "")
	require.NoError(t, err)

	c.rest = workload.StartWriter(ctx, workload.Writes{Client: c.client, Collection: "Doc", Existing: existing, PerSecond: 40})
	running, stop := context.WithCancel(ctx)
	c.stop = stop
	c.running.Go(func() {
		for pace := rate.NewLimiter(20, 1); pace.Wait(running) == nil; {
			c.round(ctx)
		}
	})
	t.Cleanup(func() { c.halt() })
	c.awaitTraffic(t)
	return c
}

func (c *customer) round(ctx context.Context) {
	note := func(err error) bool {
		if c.calls++; err != nil {
			c.failures = append(c.failures, fmt.Errorf("%s: %w", time.Now().Format(time.StampMilli), err))
		}
		return err == nil
	}
	id := harness.ID(int(c.rounds.Add(1)))
	if note(c.client.Batch(ctx, []harness.Object{{Collection: "Log", ID: id, Vector: []float32{1, 2}, Properties: harness.Properties{"text": id}}})) {
		c.logged = append(c.logged, id)
	}
	count, err := c.client.Count(ctx, "Log", "")
	if err == nil && count < int64(len(c.logged)) {
		err = fmt.Errorf("%d objects were acknowledged, and %d are counted", len(c.logged), count)
	}
	note(err)
}

// awaitTraffic makes sure that both clients meet the fleet as it is now.
func (c *customer) awaitTraffic(t *testing.T) {
	t.Helper()
	from := c.rounds.Load()
	require.NoError(t, c.rest.AwaitMore(t.Context(), 20))
	require.NoError(t, harness.Await(t.Context(), "more gRPC calls", func() error {
		if made := c.rounds.Load() - from; made < 10 {
			return fmt.Errorf("%d rounds were made", made)
		}
		return nil
	}))
}

func (c *customer) halt() workload.Report {
	c.stop()
	c.running.Wait()
	return c.rest.Stop()
}

// requireUnharmed stops the clients, and compares what they were told with what a node has.
func (c *customer) requireUnharmed(t *testing.T, at *harness.Node) {
	t.Helper()
	c.awaitTraffic(t)
	report := c.halt()
	t.Logf("%s: REST %d requests, %d failed, the slowest %s; gRPC %d calls, %d failed",
		c.name, len(report.Samples), report.Failed(), report.LongestWait().Round(time.Millisecond), c.calls, len(c.failures))
	assert.NoError(t, report.Err())
	assert.NoError(t, errors.Join(c.failures...))

	docs, err := at.Client(c.client.Key).Objects(t.Context(), "Doc", "")
	require.NoError(t, err)
	require.NoError(t, report.Model.Check(docs))
	log, err := at.Client(c.client.Key).Objects(t.Context(), "Log", "")
	require.NoError(t, err)
	var ids []string
	for _, object := range log {
		ids = append(ids, object.ID)
	}
	require.ElementsMatch(t, c.logged, ids)
	t.Logf("%s: %s has all %d acknowledged writes", c.name, at.Name, report.Acknowledged()+len(c.logged))
}
