package cli

import (
	"bufio"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func addYesFlag(command *cobra.Command, yes *bool) {
	command.Flags().BoolVarP(yes, "yes", "y", false, "do not ask first; needed where there is no terminal")
}

// confirm asks a question, unless it was answered beforehand. It never reads
// from a pipe, which may stay silent for ever or hold something else.
func (s *session) confirm(ctx context.Context, yes bool, question string) error {
	if yes {
		return nil
	}
	if !s.env.Interactive {
		return usagef("there is no terminal to ask on, so nothing was changed: add --yes to go ahead")
	}
	fmt.Fprint(s.env.Stderr, clean(question), " [y/N] ")
	// A read of a terminal cannot be called off. After Ctrl-C it ends with the process.
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(s.env.Stdin).ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return exitf(exitInterrupted, "Nothing was changed.")
	case answer := <-typed:
		if answer != "y" && answer != "yes" {
			return exitf(exitRefused, "not confirmed, so nothing was changed")
		}
		return nil
	}
}
