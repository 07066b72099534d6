package host

import "github.com/weaviate/weaviate/usecases/file"

// HasHardLinks reports whether a hard link can be made in the data folder.
func (h *Host) HasHardLinks() bool { return file.ProbeHardlinkSupport(h.DataPath()) }
