package movelist

import (
	"slices"
	"strings"
	"unicode"

	"github.com/droverdb/drover/entities/fleet"
)

// columns says which cell holds what; -1 is none.
type columns struct {
	namespace, destination, node int
	width                        int
	header                       []string
	headerLine                   int
	// bare says that the header does not tell where namespaces go from where they are.
	bare bool
}

// meaning is what a header's cell says of its column.
type meaning int

const (
	unknown meaning = iota
	namespace
	destination
	destinationNode
	// A bare "cluster" or "node" is the destination, unless another column says so too.
	bareCluster
	bareNode
)

func lettersOf(cell string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, cell)
}

func meaningOf(cell string) meaning {
	letters := lettersOf(cell)
	switch letters {
	case "namespace", "namespaces", "namespacename":
		return namespace
	case "cluster":
		return bareCluster
	case "node":
		return bareNode
	}
	for _, word := range []string{"destination", "dest", "target", "moveto", "to", "new"} {
		switch letters {
		case word + "cluster":
			return destination
		case word + "node":
			return destinationNode
		case word:
			if word != "new" {
				return destination
			}
		}
	}
	return unknown
}

func isHeader(r record) bool {
	return slices.ContainsFunc(r.cells, func(cell string) bool { return meaningOf(cell) == namespace })
}

// isMove reports a record that may be meant as a move, and so must not be passed over.
func isMove(r record) bool {
	if fleet.CheckNamespace(r.cell(0)) == nil {
		return true
	}
	cluster, _, _ := strings.Cut(r.cell(1), "/")
	return fleet.CheckName("", r.cell(0)) == nil && fleet.CheckName("", cluster) == nil && unicode.IsLetter(rune(cluster[0]))
}

// findColumns returns the records below the header. A title above it is passed over.
func findColumns(records []record) (columns, []record, error) {
	h := slices.IndexFunc(records, isHeader)
	if h < 0 || slices.ContainsFunc(records[:h], isMove) {
		return columns{namespace: 0, destination: 1, node: 2, width: 3}, records, nil
	}
	header := records[h]
	at := map[meaning]int{}
	for i, cell := range header.cells {
		m := meaningOf(cell)
		if first, twice := at[m]; twice && m != unknown {
			return columns{}, nil, badLine(header.line, "the columns %.40q and %.40q mean the same: keep one", header.cells[first], cell)
		}
		at[m] = i
	}
	find := func(meanings ...meaning) int {
		for _, m := range meanings {
			if i, ok := at[m]; ok {
				return i
			}
		}
		return -1
	}
	c := columns{namespace: at[namespace], destination: find(destination), node: find(destinationNode), width: len(header.cells), header: header.cells, headerLine: header.line}
	if c.destination < 0 && c.node < 0 {
		c.destination, c.node = find(bareCluster), find(bareNode)
		c.bare = c.destination >= 0 || c.node >= 0
	} else if bare := find(bareNode); bare >= 0 && c.node < 0 {
		return c, nil, badLine(header.line, `the column %.40q may be where the namespace is or where it goes: call it "destination node" or "current node"`, header.cells[bare])
	}
	return c, records[h+1:], nil
}
