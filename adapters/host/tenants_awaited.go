package host

import (
	"bytes"

	"github.com/weaviate/weaviate/cluster/proto/api"
	"google.golang.org/protobuf/encoding/protowire"
)

// awaitedField is a field that the host's request does not have, and passes over.
const awaitedField = 0x0d20_7e00

func awaitedMark() []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, awaitedField, protowire.VarintType), 1)
}

// awaitedTenants adds tenants whose files are still to come. Making an empty shard
// for each, and dropping it again, would cost more than to copy a small one.
func awaitedTenants(tenants []*api.Tenant, node string) *api.AddTenantsRequest {
	request := &api.AddTenantsRequest{Tenants: tenants, ClusterNodes: []string{node}}
	request.ProtoReflect().SetUnknown(awaitedMark())
	return request
}

// AddTenants makes no shards for awaited tenants. The schema has them all the same,
// and a node that does make the shards drops them when their files arrive.
func (i indexer) AddTenants(class string, request *api.AddTenantsRequest) error {
	if bytes.Equal(request.ProtoReflect().GetUnknown(), awaitedMark()) {
		return nil
	}
	return i.Indexer.AddTenants(class, request)
}
