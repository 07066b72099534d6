package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/adapters/handlers/proxy"
	"github.com/droverdb/drover/adapters/metrics"
	"github.com/droverdb/drover/adapters/settings"
	"github.com/droverdb/drover/cluster/calls"
	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fault"
)

type proxyFlags struct {
	listen, grpcListen, metricsListen string
	defaultCluster                    string
	certFile, keyFile                 string
	logLevel                          string
	shutdownDelay, shutdownTimeout    time.Duration
}

func proxyCommand() *cobra.Command {
	var f proxyFlags
	command := &cobra.Command{
		Use:   "proxy --listen ADDR --grpc-listen ADDR",
		Short: "Serve every cluster's namespaces at one address",
		Long: "Send each REST and gRPC request to the cluster that owns its namespace.\n" +
			"It keeps no state, and reads DROVER_PEERS or DROVER_PEERS_FILE,\nDROVER_PEER_SECRET and GRPC_MAX_MESSAGE_SIZE.",
		Example: "  drover proxy --listen :8080 --grpc-listen :50051",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	flags := command.Flags()
	flags.StringVar(&f.listen, "listen", "", "address for REST")
	flags.StringVar(&f.grpcListen, "grpc-listen", "", "address for gRPC")
	flags.StringVar(&f.metricsListen, "metrics-listen", "", "address for /metrics (default: the REST address)")
	flags.StringVar(&f.defaultCluster, "default-cluster", "", "cluster for requests of no namespace (default: the first in the list of peers)")
	flags.StringVar(&f.certFile, "tls-cert-file", "", "PEM certificate that turns TLS on for clients")
	flags.StringVar(&f.keyFile, "tls-key-file", "", "PEM key of that certificate")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warning or error")
	flags.DurationVar(&f.shutdownDelay, "shutdown-delay", 0, "how long to go on accepting after readiness has turned to 503")
	flags.DurationVar(&f.shutdownTimeout, "shutdown-timeout", 25*time.Second, "how long to wait for requests in flight")
	return command
}

func (f proxyFlags) check() error {
	switch {
	case f.listen == "" || f.grpcListen == "":
		return fault.Invalid.Errorf("give --listen and --grpc-listen, such as --listen :8080 --grpc-listen :50051")
	case (f.certFile == "") != (f.keyFile == ""):
		return fault.Invalid.Errorf("--tls-cert-file and --tls-key-file must be given together")
	case f.shutdownDelay < 0 || f.shutdownTimeout <= 0:
		return fault.Invalid.Errorf("--shutdown-delay must not be negative, and --shutdown-timeout must be positive")
	}
	for _, address := range []string{f.listen, f.grpcListen, cmp.Or(f.metricsListen, f.listen)} {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fault.Invalid.Errorf("%.140q is no address to listen on: write HOST:PORT or :PORT", address)
		}
	}
	return nil
}

func (f proxyFlags) run(command *cobra.Command) error {
	if err := f.check(); err != nil {
		return err
	}
	level, err := logrus.ParseLevel(f.logLevel)
	if err != nil {
		return fault.Invalid.Errorf("--log-level: %w", err)
	}
	logger := &logrus.Logger{Out: command.ErrOrStderr(), Formatter: new(logrus.JSONFormatter), Level: level}
	for _, warning := range settings.Warnings(os.Environ()) {
		logger.Warn(warning)
	}
	loaded, err := settings.LoadProxy(os.LookupEnv)
	if err != nil {
		return fault.Invalid.Errorf("%w", err)
	}

	config := proxy.Config{ShutdownDelay: f.shutdownDelay, ShutdownTimeout: f.shutdownTimeout, Metrics: prometheus.NewRegistry(), Logger: logger}
	if config.MaxMessageBytes, err = maxMessageBytes(os.Getenv(maxMessageSetting)); err != nil {
		return err
	}
	config.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	config.Panics = metrics.NewPanics(config.Metrics)
	if f.certFile != "" {
		if config.TLS, err = proxy.LoadTLS(f.certFile, f.keyFile, logger); err != nil {
			return fault.Invalid.Errorf("--tls-cert-file and --tls-key-file: %w", err)
		}
	}
	peerConfig := loaded.Peer.Config(logger)
	observer := metrics.NewPeer(config.Metrics, config.Panics)
	peerConfig.Observer = observer
	peers := peer.NewClient(peerConfig)
	defer peers.Close()
	config.Fleet, config.DefaultCluster = calls.Wire{Client: peers}.Fleet(), f.defaultCluster
	config.Drains, config.PeersFile = calls.Wire{Client: peers}.Fleet(), loaded.Peer.File
	metrics.WatchPeersFile(config.Metrics, loaded.Peer.File.Problem)
	if f.defaultCluster != "" && !slices.Contains(peers.Clusters(), f.defaultCluster) {
		return fault.Invalid.Errorf("--default-cluster: DROVER_PEERS has no cluster %.140q: it has %s", f.defaultCluster, strings.Join(peers.Clusters(), ", "))
	}

	listeners, err := f.open(command.Context())
	if err != nil {
		return err
	}
	logger.WithFields(logrus.Fields{
		"rest": listeners.REST.Addr().String(), "grpc": listeners.GRPC.Addr().String(), "default_cluster": cmp.Or(f.defaultCluster, peers.Clusters()[0]),
	}).Info("the proxy is listening")
	group, ctx := errgroup.WithContext(command.Context())
	group.Go(func() error {
		return loaded.Peer.File.Follow(ctx, logger, func(list []peer.Address) { observer.Forget(peers.SetAddresses(list)) })
	})
	group.Go(func() error { return proxy.Serve(ctx, config, listeners) })
	return group.Wait()
}

// maxMessageSetting is the host's, so that a proxy can share a node's environment.
const maxMessageSetting = "GRPC_MAX_MESSAGE_SIZE"

func maxMessageBytes(text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	size, err := strconv.Atoi(text)
	if err != nil || size < 1 {
		return 0, fault.Invalid.Errorf("%s is %.40q: give a positive number of bytes, as on the nodes", maxMessageSetting, text)
	}
	return size, nil
}

// open leaves what it has opened to the process's exit if it fails.
func (f proxyFlags) open(ctx context.Context) (listeners proxy.Listeners, err error) {
	listen := func(flag, address string) net.Listener {
		listener, failure := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", flag, failure))
		}
		return listener
	}
	listeners.REST, listeners.GRPC = listen("--listen", f.listen), listen("--grpc-listen", f.grpcListen)
	if f.metricsListen != "" {
		listeners.Metrics = listen("--metrics-listen", f.metricsListen)
	}
	return listeners, err
}
