//go:build race

package namespacesnapshot_test

// The race detector makes a run several times slower.
const defaultStride = 8
