package gateway

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/protobuf/proto"

	"github.com/droverdb/drover/entities/fleet"
)

func TestProxyFindsTheNamespaceInEveryFormOfAGRPCWebCall(t *testing.T) {
	encode := func(message proto.Message) string {
		content, err := proto.Marshal(message)
		require.NoError(t, err)
		return string(content)
	}
	zip := func(plain string) string {
		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		_, err := writer.Write([]byte(plain))
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		return zipped.String()
	}
	envelope := func(flags byte, content string) string {
		return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(content)))) + content
	}
	search := encode(&pb.SearchRequest{Collection: "acme:Doc"})
	large := encode(&pb.SearchRequest{Collection: "acme:Doc", After: strings.Repeat("x", 2*smallBody)})
	for name, c := range map[string]struct {
		method, kind, encoding, body, want string
		refusing                           bool
	}{
		"gRPC-web":                 {"Search", "application/grpc-web+proto", "", envelope(0, search), "acme", false},
		"compressed":               {"Search", "application/grpc-web", "", envelope(1, zip(large)), "acme", false},
		"of a stranger":            {"Search", "application/grpc-web", "", envelope(1, zip(large)), "", true},
		"as JSON":                  {"Search", "application/grpc-web+json", "", envelope(0, `{"collection":"acme:Doc"}`), "acme", false},
		"Connect":                  {"Search", "application/proto", "gzip", zip(search), "acme", false},
		"a stream":                 {"BatchStream", "application/connect+proto", "", envelope(0, encode(start())) + envelope(0, encode(data("acme:Doc", "1"))), "acme", false},
		"cut short":                {"Search", "application/grpc-web", "", envelope(0, search)[:8], "", false},
		"of no method of Weaviate": {"Nothing", "application/grpc-web", "", envelope(0, search), "", false},
	} {
		s := &stage{route: always(forwardTo("west")), refusing: c.refusing}
		s.carry = func(_ fleet.Place, r *http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: r.Body}, nil
		}
		r := newRequest(t, "POST "+grpcWebPrefix+service+c.method, rootKey, c.body)
		r.Header.Set("Content-Type", c.kind)
		r.Header.Set("Content-Encoding", c.encoding)
		assert.Equal(t, c.body, pass(s.gateway(t).REST(nil), r).Body.String(), name)
		assert.Equal(t, c.want, strings.Join(s.calls[0].Namespaces, " "), name)
	}
}
