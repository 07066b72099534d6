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

// confirm asks a question, unless it was answered beforehand.
func (s *session) confirm(ctx context.Context, yes bool, question string) error {
	return s.ask(ctx, yes, question+" [y/N]", func(answer string) bool {
		return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
	})
}

// confirmByName is confirm for what cannot be undone, where a habitual y must not do.
func (s *session) confirmByName(ctx context.Context, yes bool, warning, name string) error {
	return s.ask(ctx, yes, warning+" Type its name to go ahead:", func(answer string) bool { return answer == name })
}

// ask never reads from a pipe, which may stay silent for ever or hold something else.
func (s *session) ask(ctx context.Context, yes bool, prompt string, agrees func(answer string) bool) error {
	if yes {
		return nil
	}
	if !s.env.Interactive {
		return usagef("there is no terminal to ask on, so nothing was changed: add --yes to go ahead")
	}
	fmt.Fprint(s.env.Stderr, clean(prompt), " ")
	// A read of a terminal cannot be called off. After Ctrl-C it ends with the process.
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(s.env.Stdin).ReadString('\n')
		typed <- strings.TrimSpace(line)
	}()
	select {
	case <-ctx.Done():
		return exitf(exitInterrupted, "Nothing was changed.")
	case answer := <-typed:
		if !agrees(answer) {
			return exitf(exitRefused, "not confirmed, so nothing was changed")
		}
		return nil
	}
}
