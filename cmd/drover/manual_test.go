package main

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/cli"
)

const (
	manual = "../../docs/commands.md"
	// generatedFrom opens the part of the manual that this test writes.
	generatedFrom = "<!-- Written from the help by: go test ./cmd/drover -update -->\n"
)

var update = flag.Bool("update", false, "write the reference of commands again")

func commands(t *testing.T) *cobra.Command {
	proxy := proxyCommand()
	env := cli.Environment{Args: []string{"--help"}, Getenv: func(string) string { return "" }, Stdout: io.Discard, Stderr: io.Discard, Columns: func() int { return 0 }}
	require.Zero(t, cli.Run(t.Context(), env, proxy))
	return proxy.Root()
}

func TestTheManualIsWhatTheHelpSays(t *testing.T) {
	root := commands(t)
	var want bytes.Buffer
	_, codes, _ := strings.Cut(root.Long, "Exit codes:\n")
	fmt.Fprintf(&want, "\n## Flags of every command\n\n```\n%s```\n\n## Exit codes\n\n```\n%s\n```\n", root.PersistentFlags().FlagUsages(), codes)
	var all []*cobra.Command
	for _, command := range root.Commands() {
		if command.Example != "" && command.HasSubCommands() {
			all = append(all, command.Commands()...)
		} else {
			all = append(all, command)
		}
	}
	for _, command := range all {
		if command.Example == "" {
			require.Contains(t, []string{"help", "completion"}, command.Name(), "a command without an example")
			continue
		}
		fmt.Fprintf(&want, "\n## %s %s\n\n%s\n\n```sh\n%s\n```\n", command.Parent().CommandPath(), command.Use, command.Long, strings.ReplaceAll(command.Example, "  drover", "drover"))
		if flags := command.LocalFlags().FlagUsages(); flags != "" {
			fmt.Fprintf(&want, "\n```\n%s```\n", flags)
		}
	}

	page, err := os.ReadFile(manual)
	require.NoError(t, err)
	written, got, _ := strings.Cut(string(page), generatedFrom)
	if *update {
		require.NoError(t, os.WriteFile(manual, []byte(written+generatedFrom+want.String()), 0o644))
		return
	}
	require.Equal(t, want.String(), got, "run: go test ./cmd/drover -update")
}

func TestEveryCommandInTheseGuidesParses(t *testing.T) {
	for _, file := range []string{manual, "../../docs/drain.md", "../../docs/upgrade.md", "../../docs/snapshots.md"} {
		page, err := os.ReadFile(file)
		require.NoError(t, err)
		examples := 0
		for line := range strings.Lines(string(page)) {
			words, isExample := strings.CutPrefix(line, "drover ")
			if !isExample {
				continue
			}
			examples++
			command, args, err := commands(t).Find(strings.Fields(words))
			require.NoError(t, err, line)
			require.NoError(t, command.ParseFlags(args), line)
			require.NoError(t, command.ValidateArgs(command.Flags().Args()), line)
		}
		require.NotZero(t, examples, file)
	}
}
