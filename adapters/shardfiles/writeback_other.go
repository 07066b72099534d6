//go:build !linux

package shardfiles

import "os"

// startWriteback has no call to make on this system, and leaves all to Sync.
func startWriteback(*os.File, int64, int64) {}

func uncache(*os.File, int64) {}
