//go:build !race

package namespacemigration_test

const defaultStride = 1
