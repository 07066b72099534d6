package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/clients"
)

const (
	defaultURL  = "http://localhost:8080"
	formatTable = "table"
	formatJSON  = "json"
)

func formats() []string { return []string{formatTable, formatJSON} }

// session is one run of the command line.
type session struct {
	env              Environment
	url, key, format string
	// begun says that the arguments were understood.
	begun bool
	// presented says that standard output has its one JSON document.
	presented bool
	client    client
	// known is the fleet, if the command has asked for it.
	known topology
	// out takes results, and errs warnings and errors.
	out, errs printer
}

func newSession(env Environment) *session {
	color := env.Columns() > 0 && env.Getenv("NO_COLOR") == ""
	width, err := strconv.Atoi(env.Getenv("COLUMNS"))
	if err != nil || width < 1 {
		width = env.Columns()
	}
	return &session{env: env, out: printer{w: env.Stdout, color: color, width: width}, errs: printer{w: env.Stderr}}
}

func (s *session) address() string {
	return strings.TrimSpace(cmp.Or(s.url, s.env.Getenv("WEAVIATE_URL")))
}

func (s *session) connect() (err error) {
	key := strings.TrimSpace(cmp.Or(s.key, s.env.Getenv("WEAVIATE_API_KEY")))
	if s.client.Client, err = clients.New(cmp.Or(s.address(), defaultURL), key); err != nil {
		return usagef("%w", err)
	}
	return nil
}

// connected adapts a command's work to cobra, and gives it s.client.
func (s *session) connected(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := s.connect(); err != nil {
			return err
		}
		return work(command.Context(), args)
	}
}

// notes is where progress and hints go.
func (s *session) notes() printer {
	if s.format == formatJSON {
		return s.errs
	}
	return s.out
}

// present prints a command's result: as JSON, or as forPeople does.
func present[T any](s *session, result T, forPeople func(printer, T)) error {
	if s.format == formatJSON {
		s.presented = true
		return writeJSON(s.env.Stdout, result)
	}
	forPeople(s.out, result)
	return nil
}
