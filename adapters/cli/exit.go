package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/fault"
)

// The exit codes. Scripts rely on them.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitRefused     = 3
	exitDenied      = 4
	exitUnreachable = 5
	exitInterrupted = 130
)

func exitCodeHelp() string {
	return fmt.Sprintf(`Exit codes:
  %-3d  done, or started with --detach
  %-3d  the work failed or was cancelled, or a check found problems
  %-3d  wrong arguments, a bad file, or no terminal and no --yes; nothing was
       started
  %-3d  refused: no such namespace, place or work, a conflict, blockers, rows
       that cannot be moved, or the answer was no
  %-3d  the API key is missing, wrong or lacks the permission
  %-3d  the server cannot be reached or is unavailable
  %-3d  interrupted; the work goes on`,
		exitOK, exitFailed, exitUsage, exitRefused, exitDenied, exitUnreachable, exitInterrupted)
}

// exitError is an error with its exit code. Each of its lines is printed as one.
type exitError struct {
	code  int
	lines []string
	// The rest is for a program to read: see refusalDocument.
	status   int
	blockers []payload.Blocker
	rows     []badRow
	cause    error
}

func (e *exitError) Error() string { return strings.Join(e.lines, "\n") }

// exitf makes an error of one line, whatever its arguments hold.
func exitf(code int, format string, args ...any) *exitError {
	return &exitError{code: code, lines: []string{fmt.Sprintf(format, args...)}}
}

// usagef is for the user's own text, which may have several lines.
func usagef(format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return &exitError{code: exitUsage, lines: strings.Split(cause.Error(), "\n"), cause: cause}
}

// blocked refuses the work that it names, such as a move.
func blocked(what string, blockers []payload.Blocker) *exitError {
	refusal := exitf(exitRefused, "the %s is blocked:", what).and(blockerLines(blockers)...)
	refusal.blockers = blockers
	return refusal
}

// and adds lines that say what the reader can do.
func (e *exitError) and(lines ...string) *exitError {
	longer := *e
	longer.lines = concat(e.lines, lines)
	return &longer
}

// classify gives any error its exit code.
func classify(ctx context.Context, err error) *exitError {
	if known, ok := errors.AsType[*exitError](err); ok {
		return known
	}
	exit := classifyByCause(ctx, err)
	exit.status = clients.StatusOf(err)
	return exit
}

func classifyByCause(ctx context.Context, err error) *exitError {
	refusal, refused := errors.AsType[*clients.Refusal](err)
	switch {
	case ctx.Err() != nil && !refused:
		return exitf(exitInterrupted, "interrupted").and("What had reached the server goes on. See: drover status")
	case fault.KindOf(err) == fault.Invalid:
		return exitf(exitUsage, "%v", err)
	case clients.Passing(err) && !refused:
		return exitf(exitUnreachable, "%v", err).and("Check --url or WEAVIATE_URL.")
	case clients.Passing(err):
		return exitf(exitUnreachable, "%v", err)
	case !refused || refusal.Status == http.StatusInternalServerError:
		return exitf(exitFailed, "%v", err)
	case refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden:
		return exitf(exitDenied, "%v", err).and("Give an operator's key with --api-key or WEAVIATE_API_KEY.")
	case len(refusal.Blockers) > 0:
		return blocked("move", refusal.Blockers)
	}
	return exitf(exitRefused, "%v", err)
}

func (s *session) finish(ctx context.Context, err error) int {
	if err == nil {
		return exitOK
	}
	exit := classify(ctx, err)
	if hint := s.known.suggestNode(exit.Error()); hint != "" && exit.rows == nil {
		exit = exit.and(hint)
	}
	if !s.begun {
		s.format = formatAmong(s.env.Args)
	}
	if s.format == formatJSON && !s.presented {
		_ = writeJSON(s.env.Stdout, exit.document()) // The error is also printed below.
	}
	for i, line := range exit.lines {
		if i == 0 && exit.code != exitInterrupted {
			line = "Error: " + line
		}
		s.errs.line("%s", strings.ReplaceAll(line, "\t", "  "))
	}
	return exit.code
}
