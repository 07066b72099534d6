package deletion

import (
	"cmp"
	"slices"
	"time"
)

// PageSize is how many deletions share one journal record.
const PageSize = 128

// Mark identifies one deletion: a name, and the index of the Raft entry that
// marked it. A name that is used and deleted again gets another index.
type Mark struct {
	Namespace string `json:"namespace"`
	Index     uint64 `json:"index"`
}

// Line is the durable trace of one deletion. It is written before anything is
// removed, so a namespace never vanishes without its sweep being owed.
type Line struct {
	Mark
	// ID rises in the order in which lines are written, and is never reused.
	ID       uint64   `json:"id"`
	Reason   Reason   `json:"reason"`
	Contents Contents `json:"had,omitzero"`
	// Nodes says how many of its page's nodes must sweep.
	Nodes int `json:"nodes"`
	// Started and Finished are Unix milliseconds. Finished is 0 until the
	// namespace's entry is known to be gone.
	Started  int64   `json:"started"`
	Finished int64   `json:"finished,omitempty"`
	Setback  Setback `json:"setback,omitzero"`
}

// Page is one journal record of lines.
type Page struct {
	Number uint64 `json:"number"`
	// Used counts the lines ever written here, expired ones included.
	Used int `json:"used"`
	// Nodes only grows, so that a line can name its nodes by a count.
	Nodes []string `json:"nodes,omitempty"`
	Lines []Line   `json:"lines,omitempty"`
}

// Full reports whether the next line belongs on the next page.
func (p Page) Full() bool { return p.Used >= PageSize }

// Add writes a line that these nodes must sweep, unless the page has its mark
// already or is full. It changes no slice that the page was read with.
func (p *Page) Add(line Line, nodes []string) {
	if p.Full() || p.Has(line.Mark) {
		return
	}
	for _, node := range nodes {
		if !slices.Contains(p.Nodes, node) {
			p.Nodes = append(slices.Clip(p.Nodes), node)
		}
	}
	p.Used++
	line.ID = p.Number*PageSize + uint64(p.Used)
	line.Nodes = len(p.Nodes)
	p.Lines = append(slices.Clip(p.Lines), line)
}

// Has reports whether the page has a line for this mark.
func (p Page) Has(mark Mark) bool {
	return slices.ContainsFunc(p.Lines, func(l Line) bool { return l.Mark == mark })
}

// Confirmation is one node's word on all its sweeps. Only that node writes it.
type Confirmation struct {
	Node string `json:"node"`
	// The node has swept for every line up to Through, apart from Except.
	Through uint64   `json:"through"`
	Except  []uint64 `json:"except,omitempty"`
	// Setbacks says, by line, why a sweep has not succeeded.
	Setbacks map[uint64]Setback `json:"setbacks,omitempty"`
}

// Covers reports whether the node has swept for this line.
func (c Confirmation) Covers(id uint64) bool {
	return id <= c.Through && !slices.Contains(c.Except, id)
}

// Account is a line, with what the nodes have said about it.
type Account struct {
	Line
	Confirmed []string
	// Owing leaves out nodes that are no longer members of the cluster.
	Owing []string
	// SweepSetback is that of the first owing node that has reported one.
	SweepSetback Setback
}

// Expiry is when the receipt of a finished deletion runs out.
func (a Account) Expiry(retention time.Duration) time.Time {
	return time.UnixMilli(a.Finished).Add(retention).UTC()
}

// Settled reports whether nothing is left to do for this deletion.
func (a Account) Settled() bool { return a.Finished != 0 && len(a.Owing) == 0 }

// Accounts joins pages and confirmations, oldest line first.
func Accounts(pages []Page, confirmations []Confirmation, members []string) []Account {
	said := make(map[string]Confirmation, len(confirmations))
	for _, c := range confirmations {
		said[c.Node] = c
	}
	var accounts []Account
	for _, page := range pages {
		for _, line := range page.Lines {
			account := Account{Line: line}
			for _, node := range page.Nodes[:min(max(line.Nodes, 0), len(page.Nodes))] {
				account.hear(node, said[node], slices.Contains(members, node))
			}
			accounts = append(accounts, account)
		}
	}
	slices.SortFunc(accounts, func(a, b Account) int { return cmp.Compare(a.ID, b.ID) })
	return accounts
}

func (a *Account) hear(node string, said Confirmation, member bool) {
	switch {
	case said.Covers(a.ID):
		a.Confirmed = append(a.Confirmed, node)
	case member:
		a.Owing = append(a.Owing, node)
		if setback, ok := said.Setbacks[a.ID]; ok && a.SweepSetback.Attempts == 0 {
			setback.Error = "node " + node + ": " + setback.Error
			a.SweepSetback = setback
		}
	}
}
