package host

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
)

// GRPCDialer returns a function that connects to this node's own gRPC port,
// which listens on every interface. Whether or not the host serves it with
// TLS, the connection reads and writes plain HTTP/2.
func (h *Host) GRPCDialer() (func(context.Context) (net.Conn, error), error) {
	config := h.state.ServerConfig.Config.GRPC
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(config.Port))
	if config.CertFile == "" && config.KeyFile == "" {
		return func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) }, nil
	}
	// The host reads these files once, at its start, so they are read once here.
	own, err := tls.LoadX509KeyPair(config.CertFile, config.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("read GRPC_CERT_FILE and GRPC_KEY_FILE: %w", err)
	}
	dialer := &tls.Dialer{Config: &tls.Config{
		NextProtos: []string{"h2"},
		// The certificate names the public address, not loopback, so it is pinned.
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection does the check.
		VerifyConnection: func(state tls.ConnectionState) error {
			if !bytes.Equal(state.PeerCertificates[0].Raw, own.Certificate[0]) {
				return errors.New("its certificate is not the one in GRPC_CERT_FILE")
			}
			return nil
		},
	}}
	return func(ctx context.Context) (net.Conn, error) { return dialer.DialContext(ctx, "tcp", address) }, nil
}
