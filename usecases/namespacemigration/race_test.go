//go:build race

package namespacemigration_test

// The race detector makes a run several times slower.
const defaultStride = 8
