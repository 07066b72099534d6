package deletion

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/tools/bench/internal/usage"
)

const (
	// cpuSamples are deleted one after another. The kernel counts CPU time in steps of 10 ms.
	cpuSamples         = 20
	permissionsPerRole = 1000
	// restBeforeCPU lets what the set-up has started come to an end.
	restBeforeCPU = 2 * time.Second
)

// BesidePermissions declares its flags, and returns a run that measures a
// deletion's CPU time with and without 8,000 permissions of other roles.
func BesidePermissions(flags *flag.FlagSet) func(context.Context) error {
	return declare(flags, besidePermissions)
}

func besidePermissions(ctx context.Context, o scaled) error {
	permissions := o.size(8000)
	return o.withCluster(ctx, harness.Server, func(c *cluster) error {
		follower := c.Nodes[(slices.Index(c.Nodes, c.leader)+1)%len(c.Nodes)]
		var cpu, start [2]time.Duration
		for i, prefix := range []string{"alone", "beside"} {
			names := numbered(prefix, cpuSamples)
			err := c.createAll(ctx, small(), names...)
			if err == nil && prefix == "beside" {
				err = c.addPermissions(ctx, permissions)
			}
			if err := errors.Join(err, event.Wait(ctx, nil, restBeforeCPU)); err != nil {
				return err
			}
			if err := o.profiler.During(ctx, "permissions-"+prefix, c.Nodes, func() (err error) {
				cpu[i], err = c.cpuOfEach(ctx, names)
				return err
			}); err != nil {
				return err
			}
			if start[i], err = c.cpuOfRestart(ctx, follower); err != nil {
				return err
			}
		}
		w, times := os.Stdout, ratio(cpu[1], cpu[0])
		fmt.Fprintf(w, "\n| CPU time, on %d nodes | beside %d permissions | beside none | result | target |\n|---|---|---|---|---|\n", o.nodes, permissions)
		row(w, fmt.Sprintf("a deletion, mean of %d", cpuSamples), show(cpu[1]), show(cpu[0]), fmt.Sprintf("%.2f× as much", times), "at most 3×", times <= 3)
		fmt.Fprintf(w, "| a node's start, which replays them and the creation of the roles | %s | %s | %.2f× as much | |\n", show(start[1]), show(start[0]), ratio(start[1], start[0]))
		return nil
	})
}

// addPermissions makes global roles whose permissions each name another collection.
// The roles come first, since the host converts every permission in the cluster to
// create one.
func (c *cluster) addPermissions(ctx context.Context, count int) error {
	root, grants := c.leader.Root(), map[string][]*models.Permission{}
	for collections := range slices.Chunk(numbered("Other", count), permissionsPerRole) {
		role := "reader-" + collections[0]
		for _, collection := range collections {
			grants[role] = append(grants[role], &models.Permission{Action: new("read_data"), Data: &models.PermissionData{Collection: new(collection)}})
		}
		if err := root.Do(ctx, http.MethodPost, "/v1/authz/roles", models.Role{Name: &role, Permissions: grants[role][:1]}, nil); err != nil {
			return err
		}
	}
	for role, permissions := range grants {
		body := struct {
			Permissions []*models.Permission `json:"permissions"`
		}{permissions}
		if err := root.Do(ctx, http.MethodPost, "/v1/authz/roles/"+role+"/add-permissions", body, nil); err != nil {
			return err
		}
	}
	return c.Settle(ctx)
}

// cpuOfEach is the mean over all nodes, from DELETE until each has applied the removal.
func (c *cluster) cpuOfEach(ctx context.Context, names []string) (time.Duration, error) {
	before, err := usage.CPU(c.Nodes...)
	if err != nil {
		return 0, err
	}
	for _, name := range names {
		if _, err := c.delete(ctx, name); err != nil {
			return 0, err
		}
	}
	if err := c.Settle(ctx); err != nil {
		return 0, err
	}
	after, err := usage.CPU(c.Nodes...)
	return (after - before) / time.Duration(len(names)), err
}

// cpuOfRestart kills a node, and measures it until it has caught up again.
func (c *cluster) cpuOfRestart(ctx context.Context, node *harness.Node) (time.Duration, error) {
	if err := errors.Join(node.Kill(ctx), node.Start(ctx), c.Settle(ctx)); err != nil {
		return 0, err
	}
	return usage.CPU(node)
}
