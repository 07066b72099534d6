package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/movelist"
)

// refusalDocument is what a command that has no result prints with --output json.
// Its error and blockers are those of the routes.
type refusalDocument struct {
	ExitCode int `json:"exit_code"`
	// Status is the server's, if it is the server that refused.
	Status   int               `json:"status,omitempty"`
	Error    []payload.Message `json:"error"`
	Blockers []payload.Blocker `json:"blockers"`
	Rows     []badRow          `json:"rows"`
}

// badRow is a row of a list of moves that cannot be read, or would be refused.
type badRow struct {
	Line      int               `json:"line"`
	Namespace string            `json:"namespace"`
	Message   string            `json:"message"`
	Blockers  []payload.Blocker `json:"blockers"`
}

func (e *exitError) document() refusalDocument {
	document := refusalDocument{
		ExitCode: e.code, Status: e.status, Error: []payload.Message{{Message: e.Error()}},
		Blockers: concat(e.blockers, nil), Rows: concat(e.rows, nil),
	}
	if unread, ok := errors.AsType[*movelist.RowsError](e.cause); ok {
		for _, problem := range unread.Problems {
			document.Rows = append(document.Rows, badRow{Line: problem.Line, Namespace: problem.Namespace, Message: problem.Message})
		}
	}
	for i := range document.Rows {
		document.Rows[i].Blockers = concat(document.Rows[i].Blockers, nil)
	}
	return document
}

// rejectRow says why a row cannot be moved: for its blockers, or else for the reason given.
func (a topology) rejectRow(row movelist.Row, reason string, blockers ...payload.Blocker) badRow {
	var reasons []string
	for _, b := range blockers {
		reasons = append(reasons, b.Message+": "+b.Remedy)
	}
	if len(blockers) > 0 {
		reason = strings.Join(reasons, "; ")
	}
	for _, hint := range []string{a.suggestNode(reason), row.Hint} {
		reason += when(hint != "", ". "+hint)
	}
	return badRow{Line: row.Line, Namespace: row.Namespace, Message: reason, Blockers: blockers}
}

func refuseRows(file string, rows []badRow) *exitError {
	refusal := exitf(exitRefused, "%s has rows that cannot be moved, and nothing was started:", file)
	for _, row := range rows {
		refusal.lines = append(refusal.lines, fmt.Sprintf("line %d (%s): %s", row.Line, row.Namespace, row.Message))
	}
	refusal.rows = rows
	return refusal
}

// formatAmong finds --output among arguments that were not understood as a whole.
func formatAmong(args []string) string {
	lenient := &cobra.Command{FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true}}
	format := lenient.Flags().StringP("output", "o", formatTable, "")
	_ = lenient.ParseFlags(args) // What is wrong with them is being reported already.
	return *format
}
