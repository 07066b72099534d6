package peer

import "errors"

// WrongSecret reports whether the listener refused this process's secret.
func (n NodeInfo) WrongSecret() bool { return n.refusedFor(refusedSecret) }

// WrongCluster reports whether the listener is not in the cluster that the settings say.
func (n NodeInfo) WrongCluster() bool { return n.refusedFor(refusedWrongNode) }

func (n NodeInfo) refusedFor(why refusal) bool {
	f, ok := errors.AsType[*failure](n.Err)
	return ok && f.Refusal == why
}
