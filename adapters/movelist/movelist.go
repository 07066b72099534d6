// Package movelist reads a list of namespaces and destinations as people save
// one: from a spreadsheet or an editor, with or without a header.
package movelist

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/fleet"
)

const (
	maxRows = 1000
	// maxProblems bounds the bad rows that one error names.
	maxProblems = 20
)

// Row is one move.
type Row struct {
	// Line counts from 1.
	Line      int
	Namespace string
	// Destination is CLUSTER, CLUSTER/NODE or NODE.
	Destination string
	// Hint is for a first row that may be meant as a header. Show it if the row is refused.
	Hint string
}

// Problem is what is wrong with one line.
type Problem struct {
	Line int
	// Namespace is as it was written, and empty for a header.
	Namespace string
	Message   string
}

// RowsError is the error of a list with bad rows, or a bad header.
type RowsError struct {
	// Problems has the first 1,000, and Total counts them all.
	Problems []Problem
	Total    int
}

func (e *RowsError) Error() string {
	var lines []string
	for _, problem := range e.Problems[:min(len(e.Problems), maxProblems)] {
		lines = append(lines, fmt.Sprintf("line %d: %s", problem.Line, problem.Message))
	}
	if e.Total > maxProblems {
		lines = append(lines, fmt.Sprintf("and %d more", e.Total-maxProblems))
	}
	return strings.Join(lines, "\n")
}

func (e *RowsError) add(problem Problem) {
	if e.Total++; e.Total <= maxRows {
		e.Problems = append(e.Problems, problem)
	}
}

func badLine(line int, format string, args ...any) error {
	return &RowsError{Problems: []Problem{{Line: line, Message: fmt.Sprintf(format, args...)}}, Total: 1}
}

// Read returns every row, or a *RowsError with the bad ones. Rows that
// name no destination get the fallback.
func Read(r io.Reader, fallback string) ([]Row, error) {
	text, err := decode(r)
	if err != nil {
		return nil, err
	}
	records, err := split(text)
	if err != nil {
		return nil, err
	}
	layout, records, err := findColumns(records)
	if err != nil {
		return nil, err
	}
	if err := layout.check(fallback); err != nil {
		return nil, err
	}
	var rows []Row
	var bad RowsError
	lines := map[string]int{}
	for i, record := range records {
		if layout.header != nil && slices.Equal(record.cells, layout.header) {
			continue // Two files were joined.
		}
		row, err := layout.row(record, fallback)
		if first, twice := lines[row.Namespace]; err == nil && twice {
			err = fmt.Errorf("namespace %s is on line %d too: keep one", row.Namespace, first)
		}
		if i == 0 && layout.header == nil {
			row.Hint = headerHint(record)
		}
		if err != nil {
			bad.add(Problem{Line: record.line, Namespace: fmt.Sprintf("%.140s", record.cell(layout.namespace)), Message: strings.TrimSuffix(err.Error()+". "+row.Hint, ". ")})
			continue
		}
		rows, lines[row.Namespace] = append(rows, row), row.Line
	}
	switch {
	case bad.Total > 0:
		return nil, &bad
	case len(rows) == 0:
		return nil, errors.New("it has no rows: write one move on each line, such as acme,west")
	case len(rows) > maxRows:
		return nil, fmt.Errorf("it has %d rows, and the limit is %d: split it, or drain the node or cluster", len(rows), maxRows)
	}
	return rows, nil
}

func (c columns) row(r record, fallback string) (Row, error) {
	if numbered.MatchString(r.cell(0)) {
		return Row{}, fmt.Errorf("%.40q may be a row's number or the start of a comment: drop the #, or put a space after it", r.cell(0))
	}
	if len(r.cells) > c.width {
		return Row{}, fmt.Errorf("%.140q is in a column that has no meaning: write NAMESPACE,DESTINATION, or name the columns in a header", r.cells[len(r.cells)-1])
	}
	row := Row{Line: r.line, Namespace: r.cell(c.namespace)}
	if row.Namespace == "" {
		return row, errors.New("the namespace is missing")
	}
	if err := fleet.CheckNamespace(row.Namespace); err != nil {
		return row, err
	}
	destination, node := r.cell(c.destination), r.cell(c.node)
	if destination != "" && node != "" {
		destination += "/" + node
	}
	if row.Destination = cmp.Or(destination, node, fallback); row.Destination == "" {
		return row, fmt.Errorf("namespace %s has no destination: add one, or give --to", row.Namespace)
	}
	parts := strings.SplitN(row.Destination, "/", 2)
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
		if err := fleet.CheckName("destination", parts[i]); err != nil {
			return row, err
		}
	}
	row.Destination = strings.Join(parts, "/")
	return row, nil
}
