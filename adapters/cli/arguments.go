package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/entities/fleet"
)

// checkNames refuses a flag whose value can be no name, whatever the fleet has.
func checkNames(command *cobra.Command) error {
	checkWork := func(name string) error { return fleet.CheckName("name", name) }
	for _, c := range []struct {
		flag  string
		check func(string) error
	}{{"name", checkWork}, {"as", fleet.CheckNamespace}, {"namespace", fleet.CheckNamespace}, {"from-namespace", fleet.CheckNamespace}} {
		if flag := command.Flags().Lookup(c.flag); flag != nil && flag.Value.String() != "" {
			if err := c.check(flag.Value.String()); err != nil {
				return usagef("--%s: %w", c.flag, err)
			}
		}
	}
	return nil
}

// checkNamespaces does the same for the arguments that are named as namespaces.
func checkNamespaces(names, args []string) error {
	for i, name := range names {
		if strings.HasSuffix(name, "NAMESPACE") {
			if err := fleet.CheckNamespace(args[i]); err != nil {
				return usagef("%w", err)
			}
		}
	}
	return nil
}

// addBuiltIns adds cobra's own commands, and has them fail on an argument that
// they do not know. As they come, they print some help and succeed.
func addBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			command.Args = func(*cobra.Command, []string) error { return usagef("completion needs bash, zsh, fish or powershell") }
			command.Run = func(*cobra.Command, []string) {}
		}
	}
}
