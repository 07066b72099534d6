package settings

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
)

const (
	examplePeers = "east=http://10.0.0.1:7210,west=https://west.internal:7210"
	maxAddresses = 1024
)

var (
	spacedEquals = regexp.MustCompile(`\s*=\s*`)
	hostName     = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9._-]{0,252})$`)
)

func addresses(into *[]peer.Address) func(string) error {
	return func(text string) error {
		// An env file hands its quotes over as part of the value.
		text = spacedEquals.ReplaceAllString(strings.Trim(text, `"'`), "=")
		entries := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || blank(r) })
		if len(entries) > maxAddresses {
			return fmt.Errorf("%d entries are more than the limit of %d: use a DNS name for each cluster", len(entries), maxAddresses)
		}
		for i, entry := range entries {
			address, err := parseAddress(entry)
			if err != nil {
				return fmt.Errorf("entry %d%s: %w; a list looks like %s", i+1, quoteEntry(entry), err, examplePeers)
			}
			earlier := slices.IndexFunc(*into, func(a peer.Address) bool { return a.Host == address.Host && a.Port == address.Port })
			if earlier < 0 {
				*into = append(*into, address)
			} else if (*into)[earlier] != address {
				return fmt.Errorf("entry %d%s: the same listener is listed earlier with another cluster or scheme", i+1, quoteEntry(entry))
			}
		}
		return nil
	}
}

// quoteEntry shows an entry unless it might hold a password or a token.
func quoteEntry(entry string) string {
	if strings.ContainsAny(entry, "@?#") || !strings.Contains(entry, ":") {
		return ""
	}
	return fmt.Sprintf(" (%.120q)", entry)
}

func parseAddress(entry string) (peer.Address, error) {
	cluster, location, found := strings.Cut(entry, "=")
	if !found || fleet.CheckName("cluster name", cluster) != nil {
		return peer.Address{}, errors.New("it must start with a cluster's name (letters, digits, dots, dashes, underscores) and =")
	}
	u, err := url.Parse(strings.TrimRight(location, "/"))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return peer.Address{}, errors.New("the name must be followed by http://host:port or https://host:port")
	case u.User != nil || u.Path != "" || u.RawQuery != "" || u.Fragment != "":
		return peer.Address{}, errors.New("the URL must have no user, password, path or query")
	}
	address := peer.Address{Cluster: cluster, TLS: u.Scheme == "https", Host: strings.ToLower(u.Hostname()), Port: 80}
	if err := checkHost(address.Host); err != nil {
		return peer.Address{}, err
	}
	if u.Port() != "" {
		address.Port, err = parsePort(u.Port())
	} else if address.TLS {
		address.Port = 443
	}
	return address, err
}

func checkHost(host string) error {
	if ip, err := netip.ParseAddr(host); (err != nil || ip.Zone() != "") && !hostName.MatchString(host) {
		return errors.New("the host must be an IP address or a DNS name")
	}
	return nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("the port must be a number from 1 to 65535")
	}
	return uint16(port), nil
}

func listenAddress(into *string) func(string) error {
	return func(text string) error {
		host, port, err := net.SplitHostPort(text)
		if err == nil {
			_, err = parsePort(port)
		}
		if err != nil || host != "" && checkHost(host) != nil {
			return fmt.Errorf("%.80q is not a host and a port from 1 to 65535, such as 0.0.0.0:7210", text)
		}
		*into = text
		return nil
	}
}

// ownAddress is where a node with no list of peers reaches itself. listen has
// passed listenAddress.
func ownAddress(cluster, listen string, withTLS bool) peer.Address {
	host, portText, _ := net.SplitHostPort(listen)
	port, _ := parsePort(portText)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return peer.Address{Cluster: cluster, TLS: withTLS, Host: host, Port: port}
}
