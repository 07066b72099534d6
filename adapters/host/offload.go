package host

import (
	offload "github.com/weaviate/weaviate/modules/offload-s3"
)

// OffloadBucket returns where the host offloads tenants to, if that module is enabled.
func (h *Host) OffloadBucket() (endpoint, bucket string, enabled bool) {
	module, enabled := h.state.Modules.GetByName(offload.Name).(*offload.Module)
	if !enabled {
		return "", "", false
	}
	return module.Endpoint, module.Bucket, true
}
