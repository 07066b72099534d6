package survey

// Check is one thing that was looked at across the fleet.
type Check struct {
	Name     string
	Summary  string
	Problems []Problem
}

// Problem is something wrong, with what to do about it.
type Problem struct {
	Message string
	Remedy  string
}

// Link is how one node finds one peer listener.
type Link struct {
	// Cluster and Address are from the node's settings.
	Cluster string `json:"cluster"`
	Address string `json:"address"`
	// Node is the name last heard there.
	Node string `json:"node,omitempty"`
	// Defect and Error are set if the listener cannot be used.
	Defect Defect `json:"defect,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Defect is why a link does not work.
type Defect string

// The defects.
const (
	// Unreachable is anything that is not one of the others.
	Unreachable Defect = "unreachable"
	// WrongSecret means that the listener refused the caller's secret.
	WrongSecret Defect = "wrong_secret"
	// WrongCluster means that it belongs to another cluster than the settings say.
	WrongCluster Defect = "wrong_cluster"
	// Unlisted means that namespaces have gone to a cluster that the settings lack.
	Unlisted Defect = "unlisted"
)
