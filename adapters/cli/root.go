// Package cli is the operator's command line.
//
// Results go to standard output, and so does progress unless the output is JSON:
// then standard output holds exactly one document, the result or else the refusal.
// Warnings and errors go to standard error. Every line passes through a printer,
// which makes it safe for a terminal.
package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/release"
)

// The groups of the help page.
const (
	groupWork    = "work"
	groupControl = "control"
	groupLook    = "look"
)

// Run runs the command that the environment's arguments name, and returns its
// exit code. The context ends on Ctrl-C. Further commands may be given.
func Run(ctx context.Context, env Environment, more ...*cobra.Command) int {
	s := newSession(env)
	root := s.rootCommand()
	root.AddCommand(more...)
	root.SetArgs(append([]string{}, env.Args...)) // With nil, cobra would read the process's own.
	root.SetOut(env.Stdout)
	root.SetErr(env.Stderr)
	addBuiltIns(root)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !s.begun {
		err = usagef("%w\nRun '%s --help' for usage.", err, command.CommandPath())
	}
	return s.finish(ctx, err)
}

func (s *session) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "drover",
		Short: "Delete, move and restore Weaviate namespaces",
		Long: "Drover deletes Weaviate namespaces, moves live ones between nodes and clusters, and brings them back from snapshots.\n" +
			"Point it at any node or proxy. The work runs on the servers: Ctrl-C only stops following it.\n\n" + exitCodeHelp(),
		Example: `  export WEAVIATE_URL=http://localhost:8080 WEAVIATE_API_KEY=admin-key
  drover list namespaces
  drover move acme --to west
  drover delete acme`,
		Version:      release.Version() + ", for Weaviate " + release.HostVersion,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if err := command.ValidateFlagGroups(); err != nil {
				return err
			}
			if !slices.Contains(formats(), s.format) {
				return usagef("--output is %.40q: use %s", s.format, strings.Join(formats(), " or "))
			}
			// An unset variable in a script must not change what a command reaches.
			for _, name := range []string{"cluster", "node", "store", "id", "as"} {
				if flag := command.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
					return usagef("--%s is empty: name one, or leave the flag out", name)
				}
			}
			if err := checkNames(command); err != nil {
				return err
			}
			s.begun = true
			return nil
		},
	}
	flags := root.PersistentFlags()
	// The defaults are applied later, because help would print them, and one is a secret.
	flags.StringVar(&s.url, "url", "", "address of any node or proxy (default $WEAVIATE_URL, or "+defaultURL+")")
	flags.StringVar(&s.key, "api-key", "", "API key or OIDC token of an operator (default $WEAVIATE_API_KEY)")
	flags.StringVarP(&s.format, "output", "o", formatTable, "table or json")
	completeFlag(root, "output", cobra.FixedCompletions(formats(), cobra.ShellCompDirectiveNoFileComp))

	for _, group := range []struct {
		id, title string
		commands  []*cobra.Command
	}{
		{groupWork, "Start work:", []*cobra.Command{s.createCommand(), s.moveCommand(), s.deleteCommand(), s.undeleteCommand(), s.eraseCommand(), s.drainCommand(), s.removeNodeCommand(), s.rebalanceCommand(), s.snapshotCommand(), s.restoreCommand(), s.cloneCommand()}},
		{groupControl, "Control it:", []*cobra.Command{s.cutoverCommand(), s.cancelCommand(), s.rateCommand(), s.declareDownCommand(), s.settleCommand(), s.protectCommand(), s.unprotectCommand(), s.allowCommand(), s.suspendCommand(), s.resumeCommand(), s.scheduleCommand(), s.acceptLossCommand()}},
		{groupLook, "Look:", []*cobra.Command{s.statusCommand(), s.describeCommand(), s.listCommand(), s.receiptCommand(), s.doctorCommand(), s.canRetireCommand(), s.versionCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.id, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.id
			root.AddCommand(command)
		}
	}
	return root
}

// needs accepts exactly the arguments named.
func needs(names ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) > len(names):
			return usagef("%s does not take the argument %.140q", command.Name(), args[len(names)])
		case len(args) < len(names):
			return usagef("%s needs %s", command.Name(), strings.Join(names[len(args):], " and "))
		case slices.Contains(args, ""):
			return usagef("%s is empty", names[slices.Index(args, "")])
		}
		return checkNamespaces(names, args)
	}
}

// optional accepts the one argument named, or none.
func optional(name string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return needs(name)(command, args)
	}
}
