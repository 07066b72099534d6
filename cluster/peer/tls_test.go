package peer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// selfSigned returns settings that present and trust one new certificate.
func selfSigned(t *testing.T) TLS {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"east.test"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	parsed, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(parsed)
	return TLS{Authorities: pool, Certificate: func() (*tls.Certificate, error) {
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, nil
	}}
}

func TestTLS(t *testing.T) {
	ours, theirs := selfSigned(t), selfSigned(t)
	mutual := ours
	mutual.Mutual = true
	trusting := TLS{Authorities: ours.Authorities}
	var records atomic.Pointer[[]netip.Addr]
	records.Store(ips("127.0.0.1"))

	for name, c := range map[string]struct {
		server, client TLS
		host           string
		plain          bool
		refused        string
	}{
		"the name is verified":            {server: ours, client: trusting, host: "east.test"},
		"mutual":                          {server: mutual, client: ours, host: "east.test"},
		"another name":                    {server: ours, client: trusting, host: "west.test", refused: "not west.test"},
		"another authority":               {server: theirs, client: trusting, host: "east.test", refused: "unknown authority"},
		"mutual with no certificate":      {server: mutual, client: trusting, host: "east.test", refused: "certificate"},
		"mutual with another certificate": {server: mutual, client: TLS{Authorities: ours.Authorities, Certificate: theirs.Certificate}, host: "east.test", refused: "certificate"},
		"plain text to TLS":               {server: ours, host: "east.test", plain: true, refused: "one without TLS?"},
		"TLS to plain text":               {client: trusting, host: "east.test", refused: "TLS handshake"},
	} {
		t.Run(name, func(t *testing.T) {
			n := serving("e1", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }, func(config *Config) { config.TLS = c.server })
			store.Handle(n.Server, digest)
			address := Address{Cluster: "east", TLS: !c.plain, Host: c.host, Port: n.start(t).address.Port}
			client := newTestClient(t, []Address{address}, resolving(&records), func(config *Config) { config.TLS = c.client })

			_, err := who.Call(t.Context(), client, Node(place("e1")), note{})
			if c.refused != "" {
				require.ErrorContains(t, err, c.refused)
				assert.Zero(t, n.runs.Load())
				return
			}
			require.NoError(t, err)
			body, err := forward(client, Node(place("e1")), newRequest(t.Context(), http.MethodPost, "/", strings.NewReader("body")))
			require.NoError(t, err)
			assert.Equal(t, "body", body)
			_, err = store.Call(t.Context(), client, Node(place("e1")), note{}, func(io.Writer) error { return nil })
			require.NoError(t, err)
		})
	}
}
