package settings

import "time"

// The settings that messages mention.
const (
	nameEnabled         = "DROVER_ENABLED"
	nameCluster         = "DROVER_CLUSTER"
	nameListen          = "DROVER_PEER_LISTEN"
	namePeers           = "DROVER_PEERS"
	namePeersFile       = "DROVER_PEERS_FILE"
	nameSecret          = "DROVER_PEER_SECRET"
	nameAlternateSecret = "DROVER_PEER_SECRET_ALTERNATE"
	nameSecretFile      = "DROVER_PEER_SECRET_FILE"
	nameCertFile        = "DROVER_PEER_TLS_CERT_FILE"
	nameKeyFile         = "DROVER_PEER_TLS_KEY_FILE"
	nameCAFile          = "DROVER_PEER_TLS_CA_FILE"
	nameMutual          = "DROVER_PEER_TLS_MUTUAL"
	namePauseBudget     = "DROVER_PAUSE_BUDGET"
	nameStores          = "DROVER_STORES"
	nameSchedule        = "DROVER_SNAPSHOT_SCHEDULE"
	nameHoldTimeout     = "DROVER_HOLD_TIMEOUT"
)

type setting struct {
	name string
	// fallback is the default, written as an operator would write it.
	fallback string
	// proxy says whether the proxy reads it too.
	proxy bool
	parse func(text string) error
}

// table lists every setting, each parsing into d. A test holds
// docs/settings.md to it.
func table(d *draft) []setting {
	const day = 24 * time.Hour
	return []setting{
		{name: nameEnabled, fallback: "false", parse: flag(&d.Enabled)},
		{name: nameCluster, parse: clusterName(&d.Cluster)},
		{name: nameListen, parse: listenAddress(&d.Peer.Listen)},
		{name: namePeers, proxy: true, parse: addresses(&d.Peer.Addresses)},
		{name: namePeersFile, proxy: true, parse: verbatim(&d.peersFile)},

		{name: nameSecret, proxy: true, parse: secret(&d.secret)},
		{name: nameAlternateSecret, proxy: true, parse: secret(&d.alternateSecret)},
		{name: nameSecretFile, proxy: true, parse: verbatim(&d.secretFile)},
		{name: nameCertFile, proxy: true, parse: verbatim(&d.certFile)},
		{name: nameKeyFile, proxy: true, parse: verbatim(&d.keyFile)},
		{name: nameCAFile, proxy: true, parse: verbatim(&d.caFile)},
		{name: nameMutual, fallback: "false", parse: flag(&d.Peer.TLS.Mutual)},

		{name: namePauseBudget, fallback: "2s", parse: duration(&d.PauseBudget, time.Millisecond, 10*time.Minute)},
		{name: "DROVER_MAX_MIGRATIONS", fallback: "4", parse: count(&d.MaxMigrations, 256)},
		{name: "DROVER_MAX_HELD_MIGRATIONS", parse: count(&d.MaxHeldMigrations, 1000)},
		{name: "DROVER_NODE_MAX_BYTES_PER_SECOND", fallback: "0", parse: size(&d.NodeMaxBytesPerSecond, 0)},
		{name: "DROVER_STALL_TIMEOUT", fallback: "5m", parse: duration(&d.StallTimeout, time.Second, 30*day)},
		{name: "DROVER_RETENTION", fallback: "168h", parse: duration(&d.Retention, time.Second, 3650*day)},
		{name: "DROVER_OPERATOR_GROUPS", parse: names(&d.OperatorGroups, 256, 256)},

		{name: nameHoldTimeout, fallback: "10s", parse: duration(&d.HoldTimeout, time.Millisecond, time.Hour)},
		{name: "DROVER_HOLD_MAX_REQUESTS", fallback: "10000", parse: count(&d.HoldMaxRequests, 1_000_000)},
		{name: "DROVER_HOLD_MAX_BYTES", fallback: "256MiB", parse: size(&d.HoldMaxBytes, 1)},

		{name: "DROVER_DELETION_WORKERS", fallback: "8", parse: count(&d.DeletionWorkers, 256)},
		{name: "DROVER_DELETION_GRACE", fallback: "0", parse: duration(&d.DeletionGrace, 0, 30*day)},

		{name: nameStores, parse: storeList(&d.Stores)},
		{name: "DROVER_STORE_KEY_FILE", parse: verbatim(&d.StoreKeyFile)},
		{name: nameSchedule, parse: snapshotSchedule(&d.SnapshotSchedule)},
		{name: "DROVER_RECEIPT_RETENTION", fallback: "8760h", parse: duration(&d.ReceiptRetention, time.Second, 36500*day)},
		{name: "DROVER_KEEP_ORIGIN", fallback: "0", parse: duration(&d.KeepOrigin, 0, 3650*day)},
	}
}
