// Package settings reads Drover's environment variables. A bad value gives an
// error that names the setting, and no error ever repeats a secret.
package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
)

// Settings is everything that an operator can set. It is safe to print.
type Settings struct {
	Enabled bool
	// Cluster is empty on a node that only deletes.
	Cluster string
	Peer    Peer

	PauseBudget time.Duration
	// MaxMigrations counts the migrations that copy at once from one origin.
	MaxMigrations int
	// MaxHeldMigrations counts the held ones of one origin. It is 0 if it is not set.
	MaxHeldMigrations int
	// NodeMaxBytesPerSecond is 0 for no limit.
	NodeMaxBytesPerSecond int64
	StallTimeout          time.Duration
	Retention             time.Duration
	// OperatorGroups are OIDC groups that no namespace's users are in.
	OperatorGroups []string

	HoldTimeout     time.Duration
	HoldMaxRequests int
	HoldMaxBytes    int64

	DeletionWorkers int
	// DeletionGrace is the default of a deletion's grace.
	DeletionGrace time.Duration

	// Stores is the text of DROVER_STORES, which has no credentials.
	Stores       string
	StoreKeyFile string
	// ReceiptRetention is how long a store keeps a receipt.
	ReceiptRetention time.Duration
	// KeepOrigin is the default of a move's keep_origin.
	KeepOrigin time.Duration
	// SnapshotSchedule is for the namespaces that have none of their own.
	SnapshotSchedule fleet.Schedule
}

// Peer says how Drover's processes find and trust each other.
type Peer struct {
	// Listen is empty on a proxy, and on a node that only deletes.
	Listen string
	// Addresses are those at the start. File is nil unless they come from one.
	Addresses []peer.Address
	File      *PeersFile
	// Secrets is nil if there is neither a listener nor a list of peers.
	Secrets *Secrets
	TLS     peer.TLS
}

// Config returns all that a proxy's peer client needs. A node adds who it is.
func (p Peer) Config(logger logrus.FieldLogger) peer.Config {
	return peer.Config{Addresses: p.Addresses, Secrets: p.Secrets.Current, TLS: p.TLS, Logger: logger}
}

// Load reads a node's settings, and reports every bad one at once. With the
// plugin off it reads no other, so none can keep stock Weaviate from starting.
func Load(lookup func(string) (string, bool)) (Settings, error) {
	d, err := read(lookup, func(s setting) bool { return s.name == nameEnabled })
	if err != nil || !d.Enabled {
		return Settings{}, err
	}
	if d, err = read(lookup, func(setting) bool { return true }); err != nil {
		return Settings{}, err
	}
	if err := errors.Join(d.checkHold(), d.checkNode(), d.loadTLS()); err != nil {
		return Settings{}, err
	}
	return d.Settings, nil
}

// LoadProxy reads the settings that the proxy uses. It ignores the others, so
// that a proxy can share an environment with a node.
func LoadProxy(lookup func(string) (string, bool)) (Settings, error) {
	d, err := read(lookup, func(s setting) bool { return s.proxy })
	if err != nil {
		return Settings{}, err
	}
	noPeers := d.loadPeersFile("")
	if noPeers == nil && len(d.Peer.Addresses) == 0 {
		noPeers = fmt.Errorf("%s is not set, nor is %s: list the peer listeners of all nodes, such as %s", namePeers, namePeersFile, examplePeers)
	}
	if err := errors.Join(noPeers, d.loadSecrets(), d.loadTLS()); err != nil {
		return Settings{}, err
	}
	return d.Settings, nil
}

// Warnings names each DROVER_* variable in environ, which has the form of
// os.Environ, that Drover does not know. It is most likely a typing mistake.
func Warnings(environ []string) []string {
	var warnings []string
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		known := slices.ContainsFunc(table(new(draft)), func(s setting) bool { return s.name == name })
		if strings.HasPrefix(name, "DROVER_") && !strings.HasPrefix(name, "DROVER_TEST_") && !known {
			warnings = append(warnings, fmt.Sprintf("%.80q is not a setting of Drover and is ignored: check its spelling against docs/settings.md", name))
		}
	}
	slices.Sort(warnings)
	return warnings
}

// draft is the settings, with the values that are only read on the way to them.
type draft struct {
	Settings
	secret, alternateSecret, secretFile string
	peersFile                           string
	certFile, keyFile, caFile           string
}

// read parses the wanted settings. An empty variable counts as unset, because
// templates such as Helm's and Compose's produce them.
func read(lookup func(string) (string, bool), wanted func(setting) bool) (*draft, error) {
	d := new(draft)
	var errs []error
	for _, s := range table(d) {
		var text string
		if wanted(s) {
			text, _ = lookup(s.name)
		}
		if text = tidy(text); text == "" {
			text = s.fallback
		}
		if text == "" {
			continue
		}
		if err := s.parse(text); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.name, err))
		}
	}
	return d, errors.Join(errs...)
}

func (d *draft) checkHold() error {
	if d.HoldTimeout <= d.PauseBudget {
		return fmt.Errorf("%s (%s) must be longer than %s (%s), or requests would fail during a cutover that keeps its budget",
			nameHoldTimeout, d.HoldTimeout, namePauseBudget, d.PauseBudget)
	}
	return nil
}

func (d *draft) checkNode() error {
	if d.Peer.Listen == "" {
		if len(d.Peer.Addresses) > 0 {
			return fmt.Errorf("%s is set but %s is not: say where this node listens for its peers, such as 0.0.0.0:7210", namePeers, nameListen)
		}
		if d.peersFile != "" {
			return fmt.Errorf("%s is set but %s is not: say where this node listens for its peers, such as 0.0.0.0:7210", namePeersFile, nameListen)
		}
		if d.SnapshotSchedule.Every > 0 {
			return fmt.Errorf("%s is set but %s is not: snapshots need the settings that moves need", nameSchedule, nameListen)
		}
		if d.Stores != "" {
			return fmt.Errorf("%s is set but %s is not: snapshots need the settings that moves need", nameStores, nameListen)
		}
		return nil
	}
	return errors.Join(d.checkCluster(), d.loadSecrets())
}

func (d *draft) checkCluster() error {
	switch {
	case d.Cluster == "":
		return fmt.Errorf("%s is set but %s is not: give this cluster a name, such as east", nameListen, nameCluster)
	case d.peersFile != "":
		return d.loadPeersFile(d.Cluster)
	case len(d.Peer.Addresses) == 0:
		d.Peer.Addresses = []peer.Address{ownAddress(d.Cluster, d.Peer.Listen, d.certFile != "")}
	}
	return checkOwnCluster(namePeers, d.Peer.Addresses, d.Cluster)
}
