// Package cli is the operator's command line.
package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

// Run runs the command that the environment's arguments name, and returns its
// exit code. The context ends on Ctrl-C. Further commands may be given.
func Run(ctx context.Context, env Environment, more ...*cobra.Command) int {
	root := &cobra.Command{Use: "drover", Short: "Delete and move Weaviate namespaces", SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(more...)
	root.SetArgs(env.Args)
	root.SetOut(env.Stdout)
	root.SetErr(env.Stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(env.Stderr, "Error:", err)
		return 1
	}
	return 0
}
