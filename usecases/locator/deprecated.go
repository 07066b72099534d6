package locator

// Deprecated: Use LocalNode.
type Witness = LocalNode

// Deprecated: Use NewLocalNode.
func NewWitness(cluster string, registry Registry, host Host) *LocalNode {
	return NewLocalNode(cluster, registry, host)
}
