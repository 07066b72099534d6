// Package docker takes the place of the host's package of that name, from which
// its suite takes the names of its nodes.
package docker

// The nodes, as the harness names those of the cluster "weaviate".
const (
	Weaviate0 = "weaviate-0"
	Weaviate1 = "weaviate-1"
	Weaviate2 = "weaviate-2"
)
