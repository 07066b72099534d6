package stores

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/stores/location"
)

// Offload is the bucket that the host offloads tenants to. It is only ever listed.
type Offload struct {
	name   string
	bucket *s3
	// unusable does not keep a node from starting, since the host may well take the address.
	unusable error
}

// NewOffload asks the bucket nothing. The endpoint is empty for AWS.
func NewOffload(endpoint, name string) Offload {
	// The host's module, too, takes the machine's role if it is given no keys.
	bucket, err := newS3(location.S3{Bucket: name, Endpoint: cmp.Or(endpoint, "s3.amazonaws.com"), Role: os.Getenv("AWS_ACCESS_KEY_ID") == ""})
	return Offload{name: name, bucket: bucket, unusable: err}
}

// Count implements receipt.Offload. The host's keys start with a collection's
// qualified name, so the separator keeps acme from finding acme2.
func (o Offload) Count(ctx context.Context, namespace string) (objects int, where string, _ error) {
	if err := cmp.Or(fleet.CheckNamespace(namespace), o.unusable); err != nil {
		return 0, "", err
	}
	prefix := namespace + ":"
	where = fmt.Sprintf("s3://%s/%s", o.name, prefix)
	found, err := o.bucket.list(ctx, prefix)
	if err != nil {
		return 0, where, fmt.Errorf("list %s: %w", where, err)
	}
	return len(found), where, nil
}
