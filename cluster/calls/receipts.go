package calls

import "github.com/droverdb/drover/internal/receipt"

// Receipts has the server answer with the handlers, and returns the way to those of any node.
func (w Wire) Receipts(h receipt.Calls) receipt.Calls {
	return receipt.Calls{
		Known:    declare(w, toAnyThenLeader, "receipt.known", listBytes, h.Known),
		Cluster:  declare(w, toAnyThenLeader, "receipt.cluster", listBytes, h.Cluster),
		Mentions: declare(w, toAnyThenLeader, "receipt.mentions", recordBytes, h.Mentions),
		Begin:    declare(w, toLeader, "receipt.erase", recordBytes, h.Begin),
		Node:     declare(w, toNode, "receipt.node", recordBytes, h.Node),
		Store:    declare(w, toNode, "receipt.store", recordBytes, h.Store),
	}
}
