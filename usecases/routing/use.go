package routing

import (
	"time"

	"github.com/droverdb/drover/usecases/gate"
)

// noteUse counts a call that is served here, for each of its namespaces.
func (n *Node) noteUse(namespaces []string, decision gate.Decision) {
	if n.ports.Used == nil || decision.Action != gate.Serve || decision.Ticket == nil {
		return
	}
	for _, namespace := range namespaces {
		n.ports.Used(namespace, decision.Ticket.Issued())
	}
}

// Continue counts a further message of a stream, which may last for days on one
// decision. The call has the namespaces that the message names.
func (n *Node) Continue(call Call, decision gate.Decision) {
	if decision.Action == gate.Forward {
		n.noteOldAddress(call, decision.Claims)
	}
	if n.ports.Used == nil || decision.Action != gate.Serve {
		return
	}
	if own := call.Caller.Namespace; call.Caller.Key != "" {
		own, _ = n.ports.Keys.NamespaceOfKey(call.Caller.Key)
		call.Namespaces = []string{own}
	} else if own != "" {
		call.Namespaces = []string{own}
	}
	for _, namespace := range call.Namespaces {
		n.ports.Used(namespace, time.Now())
	}
}

// noteOldAddress passes over what a peer has relayed, which no client sent here.
func (n *Node) noteOldAddress(call Call, claims gate.Claims) {
	for namespace, claim := range claims {
		if _, left := n.ports.Registry.Get(namespace).Pointer(claim.Incarnation); left && call.Claims == nil {
			n.ports.OldAddressUsed(namespace)
		}
	}
}
