package proxy

import (
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
)

// rereadEvery is how soon a renewed certificate is used.
const rereadEvery = 10 * time.Second

// LoadTLS returns a server's configuration that follows its files, so that a
// certificate can be renewed without a restart.
func LoadTLS(certFile, keyFile string, logger logrus.FieldLogger) (*tls.Config, error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("read a PEM certificate and its key: %w", err)
	}
	var mu sync.Mutex
	current, read := &first, time.Now()
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(read) >= rereadEvery {
			read = time.Now()
			if renewed, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil {
				current = &renewed
			} else {
				logger.WithError(err).Warn("the proxy's certificate cannot be read again, so the last good one stays")
			}
		}
		return current, nil
	}}, nil
}
