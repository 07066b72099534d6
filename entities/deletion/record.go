package deletion

import (
	"cmp"
	"slices"
	"time"
)

// PageSize is how many deletions share one journal entry.
const PageSize = 128

// Mark identifies one deletion: a name, and the index of the Raft entry that
// marked it. A name that is used and deleted again gets another index.
type Mark struct {
	Namespace string `json:"namespace"`
	Index     uint64 `json:"index"`
}

// Record is the durable trace of one deletion. It is written before anything is
// removed, so a namespace never vanishes without its sweep being owed.
type Record struct {
	Mark
	// ID rises in the order in which records are written, and is never reused.
	ID       uint64   `json:"id" journal:"id"`
	Reason   Reason   `json:"reason"`
	Contents Contents `json:"had,omitzero"`
	Request  Request  `json:"request,omitzero"`
	Size     Size     `json:"size,omitzero"`
	// Incarnation and Epoch tell the namespace from others of its name. One that has
	// never had a snapshot, a policy or a move between clusters has neither.
	Incarnation string `json:"incarnation,omitempty"`
	Epoch       uint64 `json:"epoch,omitempty"`
	// Nodes says how many of its page's nodes must sweep.
	Nodes int `json:"nodes"`
	// Started and Finished are Unix milliseconds. Finished is 0 until the
	// namespace's entry is known to be gone.
	Started  int64   `json:"started"`
	Finished int64   `json:"finished,omitempty"`
	Setback  Failure `json:"setback,omitzero"`
}

// Page holds many records in one journal entry.
type Page struct {
	Number uint64 `json:"number"`
	// Used counts the records ever written here, expired ones included.
	Used int `json:"used"`
	// Nodes only grows, so that a record can name its nodes by a count.
	Nodes []string `json:"nodes,omitempty"`
	Lines []Record `json:"lines,omitempty"`
}

// Full reports whether the next record belongs on the next page.
func (p Page) Full() bool { return p.Used >= PageSize }

// Add writes a record that these nodes must sweep, unless the page has its mark
// already or is full. It changes no slice that the page was read with.
func (p *Page) Add(record Record, nodes []string) {
	if p.Full() || p.Has(record.Mark) {
		return
	}
	for _, node := range nodes {
		if !slices.Contains(p.Nodes, node) {
			p.Nodes = append(slices.Clip(p.Nodes), node)
		}
	}
	p.Used++
	record.ID = p.Number*PageSize + uint64(p.Used)
	record.Nodes = len(p.Nodes)
	p.Lines = append(slices.Clip(p.Lines), record)
}

// Has reports whether the page has a record for this mark.
func (p Page) Has(mark Mark) bool {
	return slices.ContainsFunc(p.Lines, func(r Record) bool { return r.Mark == mark })
}

// Confirmation says which sweeps one node has done. Only that node writes it.
type Confirmation struct {
	Node string `json:"node"`
	// The node has swept for every record up to Through, apart from Except.
	Through uint64   `json:"through"`
	Except  []uint64 `json:"except,omitempty"`
	// Setbacks says, by record, why a sweep has not succeeded.
	Setbacks map[uint64]Failure `json:"setbacks,omitempty"`
}

// Covers reports whether the node has swept for this record.
func (c Confirmation) Covers(id uint64) bool {
	return id <= c.Through && !slices.Contains(c.Except, id)
}

// Progress is a deletion's record, with the state of each node's sweep.
type Progress struct {
	Line      // A Record, under the name that the field was released with.
	Confirmed []string
	// Owing leaves out nodes that are no longer members of the cluster.
	Owing []string
	// SweepSetback is that of the first owing node that has reported one.
	SweepSetback Failure
}

// Expiry is when the receipt of a finished deletion runs out.
func (p Progress) Expiry(retention time.Duration) time.Time {
	return time.UnixMilli(p.Finished).Add(retention).UTC()
}

// Complete reports whether nothing is left to do for this deletion.
func (p Progress) Complete() bool { return p.Finished != 0 && len(p.Owing) == 0 }

// Join returns the progress of every deletion on the pages, oldest record first.
func Join(pages []Page, confirmations []Confirmation, members []string) []Progress {
	confirmed := make(map[string]Confirmation, len(confirmations))
	for _, c := range confirmations {
		confirmed[c.Node] = c
	}
	var all []Progress
	for _, page := range pages {
		for _, record := range page.Lines {
			progress := Progress{Line: record}
			for _, node := range page.Nodes[:min(max(record.Nodes, 0), len(page.Nodes))] {
				progress.add(node, confirmed[node], slices.Contains(members, node))
			}
			all = append(all, progress)
		}
	}
	slices.SortFunc(all, func(a, b Progress) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

func (p *Progress) add(node string, confirmed Confirmation, member bool) {
	switch {
	case confirmed.Covers(p.ID):
		p.Confirmed = append(p.Confirmed, node)
	case member:
		p.Owing = append(p.Owing, node)
		if failure, ok := confirmed.Setbacks[p.ID]; ok && p.SweepSetback.Attempts == 0 {
			failure.Error = "node " + node + ": " + failure.Error
			p.SweepSetback = failure
		}
	}
}
