//go:build !linux

package shardfiles

import "os"

func freesInOneStep(string) bool { return false }

func orphaned(*os.File) (size int64, ours bool) { return 0, false }
