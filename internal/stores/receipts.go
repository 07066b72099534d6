package stores

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/receipt"
	"github.com/droverdb/drover/internal/stores/location"
)

const (
	receiptsPrefix = "receipts/"
	// maxReceiptBytes bounds one receipt, and maxReceiptsRead those of one name that are read.
	maxReceiptBytes = 4 << 20
	maxReceiptsRead = 2000
)

// OpenVaults is Open for erasures and receipts.
func OpenVaults(locations []location.Location, keyFile string) (map[string]receipt.Vault, error) {
	return openAs(locations, keyFile, func(r *remote) receipt.Vault { return r })
}

// sealedReceipt is a receipt's object.
type sealedReceipt struct {
	Format int    `json:"format"`
	Key    string `json:"key,omitempty"`
	Digest string `json:"digest"`
	Sealed []byte `json:"sealed"`
}

// receiptsOf has a digest of the name, so that an erased customer's is in no key.
func receiptsOf(namespace string) string {
	return receiptsPrefix + plainDigest([]byte(namespace))[:32] + "/"
}

func labelName(l receipt.Label) string {
	return l.Name + "=" + l.Stage + "=" + strconv.FormatInt(l.Until.Unix(), 10)
}

func parseLabel(key string) (receipt.Label, bool) {
	parts := strings.Split(path.Base(key), "=")
	if len(parts) != 3 {
		return receipt.Label{}, false
	}
	until, err := strconv.ParseInt(parts[2], 10, 64)
	return receipt.Label{Name: parts[0], Stage: parts[1], Until: time.Unix(until, 0).UTC()}, err == nil
}

// PutReceipt implements receipt.Vault.
func (r *remote) PutReceipt(ctx context.Context, namespace string, label receipt.Label, content []byte) error {
	if err := errors.Join(fleet.CheckNamespace(namespace), fleet.CheckName("receipt", label.Name), fleet.CheckName("stage", label.Stage)); err != nil {
		return err
	}
	if len(content) > maxReceiptBytes {
		return fault.Permanent.Errorf("receipt %s has %d bytes, and the limit is %d", label.Name, len(content), maxReceiptBytes)
	}
	return named(r.name, r.putReceipt(ctx, receiptsOf(namespace), label, content))
}

func (r *remote) putReceipt(ctx context.Context, prefix string, label receipt.Label, content []byte) error {
	if _, err := r.identify(ctx, true); err != nil {
		return err
	}
	k := r.keys.writing()
	sealed, err := k.seal(content, new(scratch))
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(sealedReceipt{Format: receipt.Format, Key: k.id, Digest: k.digest(content), Sealed: sealed})
	if err != nil {
		return err
	}
	// Listed first, so that two writers at once cannot each remove the other's.
	own := prefix + labelName(label)
	earlier, err := r.keysBelow(ctx, prefix, func(o object) bool { return o.key != own && strings.HasPrefix(o.key, prefix+label.Name+"=") })
	if err == nil {
		err = r.bucket.put(ctx, own, encoded, replace)
	}
	for _, key := range earlier {
		if err == nil {
			err = r.bucket.remove(ctx, key)
		}
	}
	return err
}

// Receipts implements receipt.Vault. Of too many, it reads those that are kept longest.
func (r *remote) Receipts(ctx context.Context, namespace string) (found []receipt.Stored, unreadable, _ error) {
	const tries = 3
	for try := 1; ; try++ {
		found, unreadable, err := r.readReceipts(ctx, receiptsOf(namespace))
		// One that has gone since it was listed has been replaced.
		if fault.KindOf(err) != fault.NotFound || try == tries {
			return found, named(r.name, unreadable), named(r.name, err)
		}
	}
}

func (r *remote) readReceipts(ctx context.Context, prefix string) (found []receipt.Stored, unreadable, _ error) {
	objects, err := r.bucket.list(ctx, prefix)
	if err != nil {
		return nil, nil, err
	}
	var labels []receipt.Label
	for _, o := range objects {
		if label, ok := parseLabel(o.key); ok && label.Until.After(r.now()) {
			labels = append(labels, label)
		}
	}
	slices.SortFunc(labels, func(a, b receipt.Label) int { return b.Until.Compare(a.Until) })
	if len(labels) > maxReceiptsRead {
		labels, unreadable = labels[:maxReceiptsRead], fmt.Errorf("it has %d receipts under this name, and only the latest %d were read", len(labels), maxReceiptsRead)
	}
	for some := range slices.Chunk(labels, parallelCalls) {
		for _, reply := range fanout.Ask(ctx, some, 0, func(ctx context.Context, label receipt.Label) ([]byte, error) {
			return r.readReceipt(ctx, prefix+labelName(label))
		}) {
			switch {
			case reply.Err == nil:
				found = append(found, receipt.Stored{Label: reply.From, Content: reply.Value})
			case fault.KindOf(reply.Err) != fault.Permanent:
				return nil, nil, reply.Err
			case unreadable == nil:
				unreadable = fmt.Errorf("receipt %.140s: %w", reply.From.Name, reply.Err)
			}
		}
	}
	return found, unreadable, nil
}

func (r *remote) readReceipt(ctx context.Context, key string) ([]byte, error) {
	var encoded bytes.Buffer
	if err := r.bucket.get(ctx, key, 2*sealedLimit(maxReceiptBytes), &encoded); err != nil {
		return nil, err
	}
	var stored sealedReceipt
	if err := json.Unmarshal(encoded.Bytes(), &stored); stored.Format > receipt.Format {
		return nil, fault.Permanent.Errorf("it has format %d, and needs a newer Drover", stored.Format)
	} else if err != nil || stored.Format != receipt.Format {
		return nil, fault.Permanent.Errorf("it is damaged")
	}
	k, err := r.keys.reading(stored.Key)
	if err != nil {
		return nil, err
	}
	var s scratch
	s.stored.Write(stored.Sealed)
	content, err := k.unseal(&s, stored.Digest, maxReceiptBytes)
	if err != nil {
		return nil, fault.Permanent.Errorf("it is damaged: it %w", err)
	}
	return content, nil
}

// ExpireReceipts implements receipt.Vault. It leaves alone what it does not know.
func (r *remote) ExpireReceipts(ctx context.Context) (kept []receipt.Label, _ error) {
	objects, err := r.bucket.list(ctx, receiptsPrefix)
	for _, o := range objects {
		if label, ok := parseLabel(o.key); ok && label.Until.After(r.now()) {
			kept = append(kept, label)
		} else if ok && err == nil {
			err = r.bucket.remove(ctx, o.key)
		}
	}
	return kept, named(r.name, err)
}
