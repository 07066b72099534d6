package proxy_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/droverdb/drover/adapters/handlers/proxy"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/locator"
)

// oneCluster answers REST requests when it is told to.
type oneCluster struct {
	down             atomic.Bool
	arrived, proceed chan struct{}
}

func (*oneCluster) Clusters() []string                           { return []string{"east"} }
func (*oneCluster) Token() string                                { return "" }
func (*oneCluster) Accepts(string) bool                          { return false }
func (c *oneCluster) RoundTripper(fleet.Place) http.RoundTripper { return c }

func (*oneCluster) DialGRPC(context.Context, fleet.Place) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}

func (c *oneCluster) Ask(context.Context, string, locator.Question) (locator.Answer, error) {
	if c.down.Load() {
		return locator.Answer{}, errors.New("down")
	}
	return locator.Answer{}, nil
}

func (c *oneCluster) RoundTrip(r *http.Request) (*http.Response, error) {
	close(c.arrived)
	select {
	case <-c.proceed:
		return &http.Response{StatusCode: http.StatusTeapot, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(""))}, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

func selfSigned(t *testing.T) (server, client *tls.Config) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})...)
	file := filepath.Join(t.TempDir(), "proxy.pem")
	require.NoError(t, os.WriteFile(file, both, 0o600))
	server, err = proxy.LoadTLS(file, file, logrus.New())
	require.NoError(t, err)
	client = &tls.Config{RootCAs: x509.NewCertPool()}
	require.True(t, client.RootCAs.AppendCertsFromPEM(both))
	return server, client
}

// running is a proxy with TLS on.
type running struct {
	cluster *oneCluster
	stop    context.CancelFunc
	ended   chan error
	// get returns a status, or 0 for no answer.
	get    func(path string) int
	health func() grpc_health_v1.HealthCheckResponse_ServingStatus
}

func run(t *testing.T, down bool, shutdownTimeout time.Duration) running {
	t.Helper()
	r := running{cluster: &oneCluster{arrived: make(chan struct{}), proceed: make(chan struct{})}, ended: make(chan error, 1)}
	r.cluster.down.Store(down)
	listen := func() net.Listener {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		return listener
	}
	listeners := proxy.Listeners{REST: listen(), GRPC: listen()}
	serverTLS, clientTLS := selfSigned(t)
	var ctx context.Context
	ctx, r.stop = context.WithCancel(t.Context())
	go func() {
		r.ended <- proxy.Serve(ctx, proxy.Config{
			Fleet: r.cluster, DefaultCluster: "east", TLS: serverTLS, ShutdownTimeout: shutdownTimeout,
			Metrics: prometheus.NewRegistry(), Logger: &logrus.Logger{Out: io.Discard},
		}, listeners)
	}()

	web := &http.Client{Transport: &http.Transport{TLSClientConfig: clientTLS.Clone(), DisableKeepAlives: true}}
	r.get = func(path string) int {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+listeners.REST.Addr().String()+path, nil)
		response, err := web.Do(request)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	conn, err := grpc.NewClient(listeners.GRPC.Addr().String(), grpc.WithTransportCredentials(credentials.NewTLS(clientTLS)), grpc.WithNoProxy())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	r.health = func() grpc_health_v1.HealthCheckResponse_ServingStatus {
		reply, _ := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		return reply.GetStatus()
	}
	return r
}

func TestProxyIsLiveAtOnceAndReadyWhenAClusterAnswers(t *testing.T) {
	t.Parallel()
	r := run(t, true, time.Minute)
	assert.Equal(t, http.StatusOK, r.get("/v1/.well-known/live"))
	assert.Equal(t, http.StatusServiceUnavailable, r.get("/v1/.well-known/ready"))
	assert.Equal(t, grpc_health_v1.HealthCheckResponse_NOT_SERVING, r.health())

	r.cluster.down.Store(false)
	require.Eventually(t, func() bool { return r.health() == grpc_health_v1.HealthCheckResponse_SERVING }, time.Minute, 20*time.Millisecond)
	assert.Equal(t, http.StatusOK, r.get("/v1/.well-known/ready"))
}

func TestShutdownLetsARequestInFlightFinish(t *testing.T) {
	t.Parallel()
	r, answered := run(t, false, time.Minute), make(chan int)
	go func() { answered <- r.get("/v1/schema") }()
	<-r.cluster.arrived
	r.stop()
	require.Eventually(t, func() bool { return r.get("/v1/.well-known/live") == 0 }, time.Minute, 5*time.Millisecond)
	require.Empty(t, r.ended)

	close(r.cluster.proceed)
	assert.Equal(t, http.StatusTeapot, <-answered)
	assert.NoError(t, <-r.ended)
}

func TestShutdownCutsOffWhatOutlastsItsTimeout(t *testing.T) {
	t.Parallel()
	r, answered := run(t, false, time.Millisecond), make(chan int)
	go func() { answered <- r.get("/v1/schema") }()
	<-r.cluster.arrived
	r.stop()
	require.ErrorContains(t, <-r.ended, "--shutdown-timeout")
	assert.Zero(t, <-answered)
}
