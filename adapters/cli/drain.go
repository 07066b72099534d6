package cli

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/release"
)

func (s *session) drainCommand() *cobra.Command {
	var f operationFlags
	var to string
	var undo, back bool
	var exclude []string
	var command *cobra.Command
	command = &cobra.Command{
		Use: "drain [NODE]", Short: "Move every namespace off a node or a cluster",
		Long: "Moves every namespace off a node, or with --cluster and --to off a whole cluster.\n" +
			"New namespaces are kept off it from then on, until --undo. NODE may be CLUSTER/NODE.\n" +
			"With --undo --return, what the drain moved is moved back.",
		Example: `  drover drain east-2 --dry-run
  drover drain east-2
  drover drain --cluster east --to west
  drover drain --cluster east --to west --exclude acme,globex
  drover drain --undo east-2
  drover drain --undo --return east-2`,
		Args: optional("NODE"), ValidArgsFunction: s.offerFirst(s.nodeNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			subject, err := drainSubject(f.cluster, args)
			if err != nil {
				return err
			}
			switch {
			case back && !undo:
				return usagef("--return needs --undo")
			case undo && !back && (f.dryRun || f.name != ""):
				return usagef("--undo takes --dry-run and --name only with --return")
			}
			if err := s.checkOneNode(ctx, subject); err != nil {
				return err
			}
			if back {
				return s.returnDrain(ctx, subject, f)
			}
			if undo {
				return s.undoDrain(ctx, subject)
			}
			request := payload.DrainRequest{Cluster: subject.Cluster, Node: subject.Node, Name: f.name, DryRun: f.dryRun, Concurrency: f.concurrency, MaxBytesPerSecond: int64(f.rate)}
			if request.Exclude, err = excluded(command, exclude); err != nil {
				return err
			}
			if to != "" {
				if request.Destination, err = s.destination(ctx, to); err != nil {
					return err
				}
			}
			plan, o, err := s.client.CreateDrain(ctx, request)
			if err != nil {
				return err
			}
			return s.startedOperation(ctx, plan, o, f.detach)
		}),
	}
	s.addOperationFlags(command, &f, "the cluster to drain, or the one that has NODE")
	command.Flags().StringVar(&to, "to", "", "the `place` to move to (default: the other nodes of the cluster)")
	command.Flags().BoolVar(&undo, "undo", false, "stop the drain, and let the node or cluster take namespaces again")
	command.Flags().BoolVar(&back, "return", false, "with --undo, move back what the drain moved")
	command.Flags().StringSliceVar(&exclude, "exclude", nil, "`namespaces` to leave where they are, with commas between them")
	command.MarkFlagsMutuallyExclusive("undo", "to")
	command.MarkFlagsMutuallyExclusive("undo", "exclude")
	completeFlag(command, "exclude", s.offer(s.namespaceNames))
	completeFlag(command, "to", s.offer(s.clusterNames, s.nodeNames))
	return command
}

// excluded is nil without the flag, since an earlier release refuses the field.
func excluded(command *cobra.Command, values []string) (*[]string, error) {
	if !command.Flags().Changed("exclude") {
		return nil, nil //nolint:nilnil // See above.
	}
	names := splitNames(values)
	if len(names) == 0 {
		// An unset variable in a script must not move what was to stay.
		return nil, usagef("--exclude is empty: name a namespace, or leave the flag out")
	}
	return &names, nil
}

// splitNames takes names with commas or spaces between them.
func splitNames(values []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(values, " "), ",", " "))
}

func drainSubject(cluster string, args []string) (payload.Place, error) {
	if len(args) == 0 {
		if cluster == "" {
			return payload.Place{}, usagef("drain needs a NODE, or --cluster")
		}
		return payload.Place{Cluster: cluster}, nil
	}
	named, node, both := strings.Cut(args[0], "/")
	switch {
	case !both:
		return payload.Place{Cluster: cluster, Node: args[0]}, nil
	case named == "" || node == "":
		return payload.Place{}, usagef("%.140q is no node: write NODE or CLUSTER/NODE", args[0])
	case cluster != "" && cluster != named:
		return payload.Place{}, usagef("%.140q is not in --cluster %.140q", args[0], cluster)
	}
	return payload.Place{Cluster: named, Node: node}, nil
}

// checkOneNode refuses the bare name of a node that several clusters have.
func (s *session) checkOneNode(ctx context.Context, subject payload.Place) error {
	if subject.Cluster != "" {
		return nil
	}
	known, err := s.topology(ctx)
	var choices []string
	for _, cluster := range known {
		if hasNode(cluster, subject.Node) {
			choices = append(choices, cluster.Name+"/"+subject.Node)
		}
	}
	if len(choices) > 1 {
		return ambiguous(subject.Node, choices)
	}
	return err
}

func (s *session) returnDrain(ctx context.Context, subject payload.Place, f operationFlags) error {
	plan, o, err := s.client.ReturnDrain(ctx, payload.ReturnRequest{
		Cluster: subject.Cluster, Node: subject.Node, Name: f.name, DryRun: f.dryRun, Concurrency: f.concurrency, MaxBytesPerSecond: int64(f.rate),
	})
	if clients.StatusOf(err) == http.StatusNotFound {
		return s.noReturnRoute(ctx)
	} else if err != nil {
		return err
	}
	return s.startedOperation(ctx, plan, o, f.detach)
}

// noReturnRoute explains the 404 of a node that runs an earlier release, and names such nodes if it can.
func (s *session) noReturnRoute(ctx context.Context) error {
	refusal := exitf(exitRefused, "the node that answered runs an earlier Drover, which cannot move namespaces back; nothing was changed")
	known, _ := s.topology(ctx)
	for _, cluster := range known {
		for _, node := range cluster.Nodes {
			if node.WeaviateVersion != "" && node.WeaviateVersion != release.HostVersion {
				refusal = refusal.and(fmt.Sprintf("  - %s/%s runs Weaviate %s", cluster.Name, node.Name, node.WeaviateVersion))
			}
		}
	}
	return refusal.and("Upgrade every node of the cluster, and ask one of them. --undo without --return works now.")
}

func (s *session) undoDrain(ctx context.Context, subject payload.Place) error {
	reopened, err := s.client.UndoDrain(ctx, subject)
	if err != nil {
		return err
	}
	return present(s, reopened, func(p printer, reopened *payload.Place) {
		p.line("%s takes namespaces again. What has moved away stays where it is.", place(*reopened))
	})
}
