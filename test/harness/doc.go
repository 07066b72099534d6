// Package harness runs real Weaviate clusters for acceptance tests, the demo and
// the benchmarks, and talks to them through their public APIs.
//
//	fleet, err := harness.Start(ctx, harness.Spec{Clusters: []harness.ClusterSpec{
//		{Name: "east", Nodes: 3}, {Name: "west", Nodes: 1},
//	}})
//	defer fleet.Close()
//	east := fleet.Cluster("east")
//	key, err := east.CreateNamespace(ctx, "acme", "")
//	owner := east.Nodes[0].Client(key)
//	move, err := east.Root().Move(ctx, harness.MoveRequest{Namespace: "acme", Destination: harness.Place{Cluster: "west"}})
//	move, err = east.Root().WaitForPhase(ctx, move.Name, migration.Completed)
//
// A package of tests shares a fleet through [Main]; a test that needs its own
// calls [StartFor].
//
// Nodes run as Docker containers where a local daemon answers, and otherwise as
// processes on loopback. Either way they end with the program that started
// them, even if it is killed. The environment can change the defaults:
//
//	DROVER_TEST_DRIVER       "docker" or "process"
//	DROVER_TEST_BIN          a folder of built programs; what it lacks is built into bin/test
//	DROVER_TEST_RELEASE_BIN  the same for the last release, which is built into bin/_release
//	DROVER_TEST_KEEP         if set, data folders and logs are left behind
package harness
