package movelist

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// longestHeading bounds the text that is compared with the known headings.
const longestHeading = 40

// misspelt returns the heading that an unknown cell is a slip of the hand away from, or "".
func misspelt(cell string) string {
	letters := lettersOf(cell)
	if meaningOf(cell) != unknown || len(letters) > longestHeading {
		return ""
	}
	for _, heading := range []string{"namespace", "destination", "destination cluster", "destination node", "target", "target cluster", "target node"} {
		// Two slips turn a short word into another, such as target into market.
		known, slips := lettersOf(heading), 1
		if len(known) >= len("namespace") {
			slips = 2
		}
		if smetrics.WagnerFischer(letters, known, 1, 1, 1) <= slips {
			return heading
		}
	}
	return ""
}

// check refuses a header by which rows could go elsewhere than was meant.
func (c columns) check(fallback string) error {
	lacking := c.destination < 0 && c.node < 0
	var others []string
	for _, cell := range c.header {
		heading := misspelt(cell)
		if heading == "" && (lacking || c.bare) && strings.Contains(lettersOf(cell), "destination") {
			heading = "destination"
		}
		meant := meaningOf(heading)
		if meant == destination && (c.destination < 0 || c.bare) || meant == destinationNode && (c.node < 0 || c.bare) {
			return badLine(c.headerLine, "the column %.40q is not recognised. Did you mean %q? If not, give it a name that is less like that", cell, heading)
		}
		if cell != "" && meaningOf(cell) == unknown && len(others) < maxProblems {
			others = append(others, fmt.Sprintf("%.40q", cell))
		}
	}
	switch {
	case lacking && fallback == "" && len(others) > 0:
		return badLine(c.headerLine, `the header has no column "destination". Did you mean %s as that? Rename it, add one, or give --to`, strings.Join(others, " or "))
	case lacking && fallback == "":
		return badLine(c.headerLine, `the header has no column "destination": add one, or give --to`)
	case c.bare && fallback != "":
		return badLine(c.headerLine, `with --to, a column "cluster" or "node" may be where a namespace is or where it goes: call it "current cluster" or "destination cluster", and likewise for a node`)
	}
	return nil
}

// headerHint says how to write a header, if a first row looks like one. The row is
// still read as a move, since a namespace may be named customer, and a cluster target.
func headerHint(r record) string {
	standsForNamespace := func(cell string) bool {
		noun := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(lettersOf(cell), "name"), "id"), "s")
		return misspelt(cell) == "namespace" || slices.Contains([]string{"name", "ns"}, lettersOf(cell)) ||
			slices.Contains([]string{"customer", "tenant", "client", "account", "namespace"}, noun)
	}
	if i := slices.IndexFunc(r.cells, standsForNamespace); i >= 0 {
		return fmt.Sprintf(`If this line is a header, it is not recognised: did you mean "namespace" for %.40q? Write it as namespace,destination`, r.cells[i])
	}
	if slices.ContainsFunc(r.cells, func(cell string) bool { return meaningOf(cmp.Or(misspelt(cell), cell)) != unknown }) {
		return `If this line is a header, it is not recognised: it needs a column "namespace", as in namespace,destination`
	}
	return ""
}
