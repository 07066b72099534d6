package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/grpc/peer"
)

// describeREST names a request by its route. Its own path, query and headers are
// the client's text, and can hold a key.
func describeREST(r *http.Request, e endpoint) func() string {
	method, pattern, address := r.Method, e.pattern, r.RemoteAddr
	return func() string {
		if pattern == "" {
			return "a REST request from " + address
		}
		return fmt.Sprintf("%s /v1%s from %s", strings.ToUpper(method), pattern, address)
	}
}

// describeRPC is asked only on a node, whose server has refused any method but the host's.
func describeRPC(ctx context.Context, method string) func() string {
	return func() string {
		if client, ok := peer.FromContext(ctx); ok && client.Addr != nil {
			return fmt.Sprintf("gRPC %s from %s", method, client.Addr)
		}
		return "gRPC " + method
	}
}
