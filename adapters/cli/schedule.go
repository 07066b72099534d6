package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
)

func (s *session) scheduleCommand() *cobra.Command {
	var cluster, store string
	var every, keepFor time.Duration
	var off, byDefault bool
	command := &cobra.Command{
		Use: "schedule NAMESPACE", Short: "Show or change how often a namespace's snapshots are taken",
		Long:    "Changes what the flags give, and shows the schedule. It moves with the namespace.\nA namespace without one of its own follows its cluster's default.",
		Example: "  drover schedule acme\n  drover schedule acme --store main --every 1h --keep-for 168h\n  drover schedule acme --off",
		Args:    needs("NAMESPACE"), ValidArgsFunction: s.offerFirst(s.namespaceNames),
	}
	flags := command.Flags()
	command.RunE = s.connected(func(ctx context.Context, args []string) (err error) {
		given := func(flag, text string) *string {
			if flags.Changed(flag) {
				return &text
			}
			return nil
		}
		change := payload.Schedule{Store: given("store", store), Every: given("every", every.String()), KeepFor: given("keep-for", keepFor.String())}
		if off {
			change.Every = new("0")
		}
		var policy *payload.Policy
		switch {
		case byDefault:
			policy, err = s.client.ChangePolicy(ctx, args[0], payload.PolicyRequest{Cluster: cluster})
		case change != payload.Schedule{}:
			policy, err = s.client.ChangePolicy(ctx, args[0], payload.PolicyRequest{Cluster: cluster, Snapshots: &change})
		default:
			policy, err = s.client.GetPolicy(ctx, args[0], cluster)
		}
		if err != nil {
			return explainRefusal("schedule", err)
		}
		return present(s, policy, func(p printer, policy *payload.Policy) { printSchedule(p, args[0], policy) })
	})
	s.addClusterFlag(command, &cluster, whichNamespace)
	flags.StringVar(&store, "store", "", "a store of DROVER_STORES; a new schedule without one uses local")
	flags.DurationVar(&every, "every", 0, "the interval, such as 1h")
	flags.DurationVar(&keepFor, "keep-for", 0, "how long each snapshot stays, such as 168h; 0 is for ever")
	flags.BoolVar(&off, "off", false, "take none, whatever the cluster's default is")
	flags.BoolVar(&byDefault, "default", false, "follow the cluster's default again")
	for _, flag := range []string{"store", "every", "keep-for"} {
		command.MarkFlagsMutuallyExclusive("off", "default", flag)
	}
	return command
}

func printSchedule(p printer, namespace string, policy *payload.Policy) {
	s, source := policy.Snapshots, "its own schedule"
	if s == nil {
		s, source = policy.DefaultSnapshots, "its cluster's default"
	}
	if s == nil || s.Store == nil || s.Every == nil || s.KeepFor == nil || *s.Store == "" {
		p.line("%s has no scheduled snapshots, by %s.", namespace, source)
		return
	}
	kept := "for " + *s.KeepFor
	if *s.KeepFor == "" {
		kept = "until it is deleted"
	}
	p.line("%s has a snapshot in %s every %s, each kept %s, by %s.", namespace, *s.Store, *s.Every, kept, source)
}

func (s *session) acceptLossCommand() *cobra.Command {
	var cluster string
	var yes bool
	command := &cobra.Command{
		Use: "accept-loss NAMESPACE", Short: "Keep a namespace without the data that a lost disk had",
		Long: "After a node has come back with an empty disk, its namespaces cannot be moved or snapshotted.\n" +
			"This takes one as it is now. To get its data back instead, delete it and restore a snapshot.",
		Example: "  drover accept-loss acme",
		Args:    needs("NAMESPACE"), ValidArgsFunction: s.offerFirst(s.namespaceNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			if err := s.confirm(ctx, yes, fmt.Sprintf("Scheduled snapshots of %s will go on, and those from before the loss will expire. Keep it as it is now?", args[0])); err != nil {
				return err
			}
			loss, err := s.client.AcceptLoss(ctx, args[0], payload.LossRequest{Cluster: cluster})
			if err != nil {
				return explainRefusal("request", err)
			}
			return present(s, loss, func(p printer, loss *payload.Loss) {
				if len(loss.Nodes) == 0 {
					p.line("No loss of %s is on record, so nothing was changed.", loss.Namespace)
				} else {
					p.line("%s stays without what it had on %s, and can be moved and snapshotted again.", loss.Namespace, strings.Join(loss.Nodes, ", "))
				}
			})
		}),
	}
	s.addClusterFlag(command, &cluster, whichNamespace)
	addYesFlag(command, &yes)
	return command
}
