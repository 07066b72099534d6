package shardfiles

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFailedSyncEndsTheStream(t *testing.T) {
	// It takes every write, and cannot be synced.
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer null.Close()
	var w syncingWriter
	w.open(null, 0)

	_, err = w.Write(bytes.Repeat([]byte{1}, syncBytes))
	require.NoError(t, err, "the sync runs beside the stream")
	_, err = w.Write(bytes.Repeat([]byte{1}, unsyncedLimit))

	assert.ErrorContains(t, err, "sync")
	assert.Error(t, w.wait())
}
