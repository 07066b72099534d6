package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/entities/migration"
)

// completionLimit is how long a shell is kept waiting.
const completionLimit = 2 * time.Second

func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := command.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag's name is wrong, which every run would show.
	}
}

// offer completes with names from the server. If that fails, it offers nothing.
func (s *session) offer(sources ...func(context.Context) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionLimit)
		defer cancel()
		if s.connect() == nil {
			for _, source := range sources {
				names = append(names, source(ctx)...)
			}
		}
		return slices.DeleteFunc(names, func(name string) bool { return clean(name) != name }), cobra.ShellCompDirectiveNoFileComp
	}
}

// offerFirst is offer for a command's first argument.
func (s *session) offerFirst(sources ...func(context.Context) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return s.offer(sources...)(command, args, typed)
	}
}

func (s *session) namespaceNames(ctx context.Context) (names []string) {
	page, _ := s.namespaces(ctx, "")
	for _, n := range page.Namespaces {
		names = append(names, n.Name)
	}
	return names
}

func (s *session) clusterNames(ctx context.Context) []string {
	known, _ := s.topology(ctx)
	return known.clusters()
}

func (s *session) nodeNames(ctx context.Context) []string {
	known, _ := s.topology(ctx)
	return known.nodes()
}

func (s *session) runningMigrations(ctx context.Context) (names []string) {
	page, _ := s.migrations(ctx, "")
	for _, m := range page.Migrations {
		if !migration.Phase(m.Phase).Ended() {
			names = append(names, m.Name)
		}
	}
	return names
}

func (s *session) runningOperations(ctx context.Context) (names []string) {
	page, _ := s.operations(ctx)
	for _, o := range page.Operations {
		if o.EndedAt == nil {
			names = append(names, o.Name)
		}
	}
	return names
}
