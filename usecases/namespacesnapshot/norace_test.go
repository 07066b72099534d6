//go:build !race

package namespacesnapshot_test

const defaultStride = 1
