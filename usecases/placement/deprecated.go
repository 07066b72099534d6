package placement

type (
	// Deprecated: Use State.
	Book = State
	// Deprecated: Use LocalCluster.
	Ledger = LocalCluster
	// Deprecated: Use ClusterClient.
	Branch = ClusterClient
	// Deprecated: Use LastFailure.
	Setback = LastFailure
)

// Deprecated: Use NewLocalCluster.
func NewLedger(journal Journal, started func() bool) *LocalCluster {
	return NewLocalCluster(journal, started)
}
