package settings

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
)

func (d *draft) loadTLS() error {
	switch {
	case (d.certFile == "") != (d.keyFile == ""):
		return fmt.Errorf("%s and %s must be set together", nameCertFile, nameKeyFile)
	case d.Peer.TLS.Mutual && (d.certFile == "" || d.caFile == ""):
		return fmt.Errorf("%s needs %s, %s and %s", nameMutual, nameCertFile, nameKeyFile, nameCAFile)
	}
	if d.caFile != "" {
		pem, err := readFile(nameCAFile, d.caFile)
		if err != nil {
			return err
		}
		d.Peer.TLS.Authorities = x509.NewCertPool()
		if !d.Peer.TLS.Authorities.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s: the file holds no PEM certificate", nameCAFile)
		}
	}
	if d.certFile != "" {
		source, err := newReloading(d.readCertificate)
		if err != nil {
			return err
		}
		d.Peer.TLS.Certificate = source.get
	}
	return nil
}

func (d *draft) readCertificate() (*tls.Certificate, error) {
	certPEM, err := readFile(nameCertFile, d.certFile)
	if err != nil {
		return nil, err
	}
	keyPEM, err := readFile(nameKeyFile, d.keyFile)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a PEM certificate and its key: %w", nameCertFile, nameKeyFile, err)
	}
	return &certificate, nil
}
