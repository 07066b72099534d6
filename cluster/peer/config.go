package peer

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"strconv"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/fleet"
)

// Config is what a client and a server are built from.
type Config struct {
	// Self is zero on a proxy.
	Self fleet.Place
	// Version is Drover's, for messages.
	Version string
	// Addresses are the only places that a client dials, until Client.SetAddresses.
	Addresses []Address
	// Secrets returns the secret to send, then the others to accept. It is
	// asked for every request. An error is logged, and the secrets still used.
	Secrets func() ([]string, error)
	TLS     TLS
	Logger  logrus.FieldLogger
	// Observer may be nil.
	Observer Observer

	// Tests replace these.
	waits  waits
	lookup lookupFunc
}

// Address is where a cluster has a peer listener.
type Address struct {
	Cluster string
	TLS     bool
	// Host is an IP address, or a name that stands for all its addresses.
	Host string
	Port uint16
}

func (a Address) String() string {
	if a.TLS {
		return "https://" + a.hostPort()
	}
	return "http://" + a.hostPort()
}

func (a Address) hostPort() string { return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port))) }

// TLS is what secures the traffic between peers.
type TLS struct {
	// Certificate is nil if there is none; a server then speaks plain text. It
	// is asked at every handshake. An error is logged, and the certificate
	// still used.
	Certificate func() (*tls.Certificate, error)
	// Authorities sign the peers' certificates; nil means the system's.
	Authorities *x509.CertPool
	// Mutual makes the listener demand a certificate of every caller.
	Mutual bool
}

// Observer is told what happens, from many goroutines, and must not block.
// Every string that it gets comes from the settings or from the code.
type Observer interface {
	// Called reports a finished Method, Upload, forward or tunnel set-up.
	Called(cluster, method string, took time.Duration, err error)
	// Uploaded and Received report the bytes of uploads as they pass.
	Uploaded(cluster string, bytes int)
	Received(bytes int)
	// Refused reports a request or a connection that the listener turned away.
	Refused(reason string)
	// Panicked reports a contained panic.
	Panicked()
}

type unobserved struct{}

func (unobserved) Called(string, string, time.Duration, error) {}
func (unobserved) Uploaded(string, int)                        {}
func (unobserved) Received(int)                                {}
func (unobserved) Refused(string)                              {}
func (unobserved) Panicked()                                   {}

func (c Config) withDefaults() Config {
	c.Logger = c.Logger.WithField("action", "drover_peer")
	if c.Observer == nil {
		c.Observer = unobserved{}
	}
	if c.waits == (waits{}) {
		c.waits = defaultWaits()
	}
	if c.lookup == nil {
		c.lookup = net.DefaultResolver.LookupNetIP
	}
	return c
}
