package stores

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/receipt"
)

func storedReceipt(name, stage string, year int) receipt.Stored {
	return receipt.Stored{Label: receipt.Label{Name: name, Stage: stage, Until: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)}, Content: []byte("receipt of acme, " + name + stage)}
}

func TestAReceiptReplacesItsEarlierStageAndExpires(t *testing.T) {
	onEachBucket(t, func(t *testing.T, b bucket) {
		ctx, store := t.Context(), newRemote("vault", b, keyring{newKey(t)})
		last, similar := storedReceipt("a", "done", 2300), storedReceipt("ab", "done", 2200)
		for _, r := range []receipt.Stored{storedReceipt("a", "owing", 2299), similar, last} {
			require.NoError(t, store.PutReceipt(ctx, "acme", r.Label, r.Content))
		}
		require.NoError(t, store.PutReceipt(ctx, "acme2", similar.Label, []byte("another")))
		found, unreadable, err := store.Receipts(ctx, "acme")
		require.NoError(t, errors.Join(unreadable, err))
		assert.Equal(t, []receipt.Stored{last, similar}, found)

		store.now = func() time.Time { return similar.Until }
		kept, err := store.ExpireReceipts(ctx)
		require.NoError(t, err)
		assert.Equal(t, []receipt.Label{last.Label}, kept)
		objects, err := b.list(ctx, receiptsPrefix)
		require.NoError(t, err)
		assert.Len(t, objects, 1)
		assert.Equal(t, fault.Permanent, fault.KindOf(store.PutReceipt(ctx, "acme", last.Label, make([]byte, maxReceiptBytes+1))))
	})
}

func TestAReceiptThatCannotBeReadIsReported(t *testing.T) {
	ctx, folder, r := t.Context(), t.TempDir(), storedReceipt("a", "done", 2300)
	store := newRemote("vault", newFolder(folder), keyring{newKey(t)})
	require.NoError(t, store.PutReceipt(ctx, "acme", r.Label, r.Content))
	path := filesIn(t, filepath.Join(folder, receiptsPrefix))[0]
	assert.NotContains(t, path[len(folder):], "acme")
	found, unreadable, err := newRemote("vault", store.bucket, nil).Receipts(ctx, "acme")
	require.NoError(t, err)
	assert.Empty(t, found)
	assert.ErrorContains(t, unreadable, "it is encrypted")

	for content, want := range map[string]string{`{"format":2}`: "needs a newer Drover", `{"format":1,"sealed":"AAAA"}`: "damaged", `{`: "damaged"} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, unreadable, _ = store.Receipts(ctx, "acme")
		assert.ErrorContains(t, unreadable, want)
	}
}

// A folder of testdata never changes: it stands for what operators have stored.
func TestEveryFormatOfReceiptsIsStillRead(t *testing.T) {
	k, ok := parseKey(fixtureKey)
	require.True(t, ok)
	want := []receipt.Stored{storedReceipt("clear", "done", 2300), storedReceipt("encrypted", "done", 2200)}
	for format := 1; format <= receipt.Format; format++ {
		folder := filepath.Join("testdata", fmt.Sprint("receipts-", format))
		if _, err := os.Stat(folder); *writeFormat && format == receipt.Format && err != nil {
			require.NoError(t, os.MkdirAll(folder, 0o750))
			for i, keys := range []keyring{nil, {k}} {
				require.NoError(t, newRemote("vault", newFolder(folder), keys).PutReceipt(t.Context(), "acme", want[i].Label, want[i].Content))
			}
		}
		found, unreadable, err := newRemote("vault", newFolder(folder), keyring{k}).Receipts(t.Context(), "acme")
		require.NoError(t, errors.Join(unreadable, err))
		assert.Equal(t, want, found)
	}
}
