package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
)

func (s *session) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check that the fleet is ready to move namespaces",
		Long:    "Has every node try every other, and checks the peer lists of nodes and proxies, secrets, versions,\ncluster names, namespaces that share a name, stuck work, lost disks, collections outside any\nnamespace, stores and schedules. It changes nothing.",
		Example: "  drover doctor",
		Args:    needs(),
		RunE: s.connected(func(ctx context.Context, _ []string) error {
			diagnosis, err := s.client.Diagnose(ctx)
			if err != nil {
				return err
			}
			if err := present(s, diagnosis, printDiagnosis); err != nil || diagnosis.Healthy {
				return err
			}
			return exitf(exitFailed, "the fleet has problems")
		}),
	}
}

func printDiagnosis(p printer, diagnosis *payload.Diagnosis) {
	for _, check := range diagnosis.Checks {
		if len(check.Problems) == 0 {
			p.marked(green, "ok  ", "%s: %s", check.Name, check.Summary)
			continue
		}
		p.marked(red, "FAIL", "%s: %s", check.Name, check.Summary)
		for _, problem := range check.Problems {
			p.line("     - %s", problem.Message)
			p.line("       %s", problem.Remedy)
		}
	}
}
