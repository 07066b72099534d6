package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/internal/usage"
)

func (s *session) canRetireCommand() *cobra.Command {
	var quietFor optionalDuration
	command := &cobra.Command{
		Use: "can-retire CLUSTER", Short: "Say whether anything still uses an emptied cluster",
		Long: "A cluster is unused if it is empty, no move, proxy or other cluster needs it, and no client\n" +
			"has come to it for a namespace that has left, for the whole of --quiet-for. Only then is the\n" +
			"exit code 0. While a node does not answer, the answer is unknown. It changes nothing.",
		Example: "  drover can-retire east\n  drover can-retire east --quiet-for 168h",
		Args:    needs("CLUSTER"),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			r, err := s.client.CheckRetirement(ctx, args[0], string(quietFor))
			if err != nil {
				return explainRefusal("request", err)
			}
			if err := present(s, r, printRetirement); err != nil || r.State == string(usage.Unused) {
				return err
			}
			return exitf(exitFailed, "do not stop %s yet", r.Cluster)
		}),
	}
	command.Flags().Var(&quietFor, "quiet-for", "how long no client must have used it as an old address (default 24h)")
	return command
}

func printRetirement(p printer, r *payload.Retirement) {
	switch usage.State(r.State) {
	case usage.Unused:
		p.marked(green, "Unused:", "%s is empty, and has not been an old address for %s.", r.Cluster, r.QuietFor)
	case usage.InUse:
		p.marked(red, "In use:", "%s is still needed.", r.Cluster)
	default:
		p.marked(red, "Unknown:", "%s may still be needed.", r.Cluster)
	}
	for _, line := range concat(r.Reasons, r.Unknown) {
		p.line("  - %s", line)
	}
	if len(r.OldAddresses) > 0 {
		rows := [][]string{{"NAMESPACE", "LAST USE", "REQ/S"}}
		for _, old := range r.OldAddresses {
			rows = append(rows, []string{old.Namespace, moment(old.LastUsedAt), perSecond(old.RequestsPerSecond)})
		}
		p.line("")
		p.table(rows...)
	}
	for _, warning := range r.Warnings {
		p.line("Warning: %s", warning)
	}
	if len(r.Proxies) > 0 && usage.State(r.State) == usage.Unused {
		p.line("Take it out of the peers of these proxies before you stop it: %s", strings.Join(r.Proxies, ", "))
	}
}
