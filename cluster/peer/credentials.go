package peer

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"encoding/hex"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
)

// credentials prove that this process is a peer, and check that others are.
type credentials struct {
	secrets func() ([]string, error)
	tls     TLS
	logger  logrus.FieldLogger
	seldom  rate.Sometimes
}

func newCredentials(config Config) *credentials {
	return &credentials{secrets: config.Secrets, tls: config.TLS, logger: config.Logger, seldom: rate.Sometimes{Interval: time.Minute}}
}

// derive keeps the secret itself off the wire, and gives every token one
// length, so that comparing tokens does not leak the secret's.
func derive(secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("drover peer token"))
	return hex.EncodeToString(mac.Sum(nil))
}

func (c *credentials) token() string {
	secrets, err := c.secrets()
	c.report(err)
	if len(secrets) == 0 {
		return ""
	}
	return derive(secrets[0])
}

func (c *credentials) accepts(token string) bool {
	secrets, err := c.secrets()
	c.report(err)
	matches := 0
	for _, secret := range secrets {
		matches |= subtle.ConstantTimeCompare([]byte(token), []byte(derive(secret)))
	}
	return matches == 1
}

func (c *credentials) certificate() *tls.Certificate {
	if c.tls.Certificate == nil {
		return new(tls.Certificate)
	}
	certificate, err := c.tls.Certificate()
	c.report(err)
	return certificate
}

func (c *credentials) report(err error) {
	if err != nil {
		c.seldom.Do(func() {
			c.logger.WithError(err).Error("peer credentials have changed and cannot be used; keeping the last good ones")
		})
	}
}

func (c *credentials) clientTLS(host, protocol string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		ServerName: host,
		RootCAs:    c.tls.Authorities,
		NextProtos: []string{protocol},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return c.certificate(), nil
		},
	}
}

func (c *credentials) serverTLS() *tls.Config {
	config := &tls.Config{
		MinVersion:     tls.VersionTLS13,
		NextProtos:     []string{alpnHTTP2, alpnHTTP1},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.certificate(), nil },
	}
	if c.tls.Mutual {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, c.tls.Authorities
	}
	return config
}
