package shard

// Deprecated: Use [Checksum].
type Tally = Checksum

// Deprecated: Use [ChecksumOf].
func TallyOf(stored []byte) Checksum { return ChecksumOf(stored) }

// Deprecated: Use [Scan].
type Survey = Scan
