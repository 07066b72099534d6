package host

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	"github.com/go-openapi/loads"
	flags "github.com/jessevdk/go-flags"
	"github.com/weaviate/weaviate/adapters/handlers/rest"
	"github.com/weaviate/weaviate/adapters/handlers/rest/operations"
	"github.com/weaviate/weaviate/cluster"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/droverdb/drover/adapters/host/internal/leaderquery"
)

// clientService prefixes the gRPC methods that clients call. The interceptors
// reach every gRPC server in the process, Raft's too, and leave those alone.
const clientService = "/weaviate.v1.Weaviate/"

// ErrUsage means that the command line was wrong and the parser has said why.
var ErrUsage = errors.New("bad command line")

// ErrHelp means that help was asked for and has been printed.
var ErrHelp = errors.New("help printed")

// Server is the host's process, from its command line to its shutdown.
type Server struct {
	api    *operations.WeaviateAPI
	server *rest.Server
	flags  struct {
		Drover bool `long:"drover" description:"turn the Drover plugin on, as DROVER_ENABLED=true does"`
	}

	unary   grpc.UnaryServerInterceptor
	stream  grpc.StreamServerInterceptor
	serving chan struct{}
	cleanup hostCleanup
	lists   *taskLists
	cluster atomic.Pointer[cluster.Service]
}

// NewServer parses the host's command line, with --drover added.
func NewServer(args []string) (*Server, error) {
	spec, err := loads.Embedded(rest.SwaggerJSON, rest.FlatSwaggerJSON)
	if err != nil {
		return nil, fmt.Errorf("load Weaviate's API: %w", err)
	}
	s := &Server{api: operations.NewWeaviateAPI(spec), serving: make(chan struct{}), lists: new(taskLists)}
	s.server = rest.NewServer(s.api)
	s.server.ConfigureFlags()

	parser := flags.NewParser(s.server, flags.Default)
	parser.ShortDescription = "Weaviate with the Drover plugin"
	for _, group := range s.api.CommandLineOptionsGroups {
		if _, err := parser.AddGroup(group.ShortDescription, group.LongDescription, group.Options); err != nil {
			return nil, err
		}
	}
	if _, err := parser.AddGroup("Drover", "", &s.flags); err != nil {
		return nil, err
	}
	if _, err := parser.ParseArgs(args); flags.WroteHelp(err) {
		return nil, ErrHelp
	} else if err != nil {
		return nil, ErrUsage
	}
	return s, nil
}

// DroverFlag reports whether --drover was given.
func (s *Server) DroverFlag() bool { return s.flags.Drover }

// StartStock starts the host untouched.
func (s *Server) StartStock() { s.server.ConfigureAPI() }

// Start starts the host and reaches into it. Its gRPC port opens at once, so
// calls wait there until Serve.
func (s *Server) Start() (*Host, error) {
	err := errors.Join(checkSeams(), addToEveryGRPCServer(grpc.ChainUnaryInterceptor(s.interceptUnary, s.lists.answer), grpc.ChainStreamInterceptor(s.interceptStream)),
		addToEveryGRPCClient(grpc.WithChainUnaryInterceptor(leaderquery.Interceptor(s.startedCluster), askForTasks)))
	if err != nil {
		return nil, unsupported(err)
	}
	if err := errors.Join(s.cleanup.beforeStart(), keepReindexOn(s.api)); err != nil {
		return nil, err
	}
	s.server.ConfigureAPI()
	st, err := stateOf(s.api)
	if err != nil {
		return nil, unsupported(err)
	}
	if !st.ServerConfig.Config.Namespaces.Enabled {
		return nil, errors.New("NAMESPACES_ENABLED is not true, and Drover works on namespaces: turn them on, or start without DROVER_ENABLED and --drover")
	}
	if err := s.cleanup.afterStart(st); err != nil {
		return nil, unsupported(err)
	}
	migrator, err := migratorOf(st)
	if err != nil {
		return nil, unsupported(err)
	}
	s.cluster.Store(st.ClusterService)
	h := newHost(st, migrator)
	// Before anything that waits, because Raft may be replaying removals.
	if err := replaceGrantCounter(h.store); err != nil {
		return nil, unsupported(err)
	}
	if err := errors.Join(h.wrapIndexer(), s.lists.serve(s.api, h)); err != nil {
		return nil, unsupported(err)
	}
	return h, nil
}

// startedCluster is nil until the host has started.
func (s *Server) startedCluster() leaderquery.Cluster {
	if c := s.cluster.Load(); c != nil {
		return c.Raft
	}
	return nil
}

func unsupported(err error) error {
	return fmt.Errorf("this build of Weaviate is not the one that Drover was written for, so build with the versions in Drover's go.mod: %w", err)
}

// DataPath returns the data folder that the host will use, before it starts.
func (s *Server) DataPath() string {
	return configuredDataPath(s.api, os.Getenv("PERSISTENCE_DATA_PATH"))
}

// Handler returns the REST handler with all that has been wrapped around it.
func (s *Server) Handler() http.Handler { return s.server.GetHandler() }

// WrapREST puts a middleware outside the REST handler.
func (s *Server) WrapREST(wrap func(http.Handler) http.Handler) {
	s.server.SetHandler(wrap(s.server.GetHandler()))
}

// InterceptGRPC puts interceptors outside the host's own, on the clients' service.
func (s *Server) InterceptGRPC(unary grpc.UnaryServerInterceptor, stream grpc.StreamServerInterceptor) {
	s.unary, s.stream = unary, stream
}

// BeforeShutdown runs stop when REST has drained, before the host closes Raft
// and its shards.
func (s *Server) BeforeShutdown(stop func()) {
	hosts := s.api.ServerShutdown
	s.api.ServerShutdown = func() {
		stop()
		hosts()
	}
}

// Serve serves until the process is told to stop.
func (s *Server) Serve() error {
	close(s.serving)
	return errors.Join(s.server.Serve(), s.server.Shutdown())
}

func (s *Server) awaitServing(ctx context.Context) error {
	select {
	case <-s.serving:
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

func (s *Server) interceptUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if !strings.HasPrefix(info.FullMethod, clientService) {
		return handler(ctx, request)
	}
	if err := s.awaitServing(ctx); err != nil {
		return nil, err
	}
	if s.unary == nil {
		return handler(ctx, request)
	}
	return s.unary(ctx, request, info, handler)
}

func (s *Server) interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if !strings.HasPrefix(info.FullMethod, clientService) {
		return handler(service, stream)
	}
	if err := s.awaitServing(stream.Context()); err != nil {
		return err
	}
	if s.stream == nil {
		return handler(service, stream)
	}
	return s.stream(service, stream, info, handler)
}
