package inventory

type (
	// Deprecated: Use Node.
	Witness = Node
	// Deprecated: Use LocalNode.
	Clerk = LocalNode
)
