package gateway

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"net/http"
	"path"
	"strings"

	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/droverdb/drover/entities/fault"
)

const (
	grpcWebPrefix = "/v1/grpc-web"
	// envelopeSize is a byte of flags and four of length. Other flags than
	// compressed mark an envelope that holds no message.
	envelopeSize = 5
	compressed   = 1
)

// isGRPCWeb reports whether the request can reach only the host's gRPC server.
// With grpc-web off, the host routes such a path as REST once it has cleaned it.
func isGRPCWeb(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, grpcWebPrefix+"/") && strings.HasPrefix(path.Clean(r.URL.EscapedPath()), grpcWebPrefix+"/")
}

// readGRPCWeb is a proxy's bodyReader for all that the host takes on that path:
// gRPC-web and Connect, as protobuf or JSON, plain or with gzip.
func (x *exchange) readGRPCWeb(s *scope, b body) {
	method, kind := strings.TrimPrefix(x.r.URL.Path, grpcWebPrefix), mediaType(x.r)
	unmarshal := proto.Unmarshal
	if strings.HasSuffix(kind, "json") {
		unmarshal = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal
	}
	// add reports whether the host will read on.
	add := func(content []byte, zipped bool) bool {
		if zipped {
			if content, s.unreadable = x.unzip(content); content == nil {
				return false
			}
		}
		message := newRequestOf(method)
		if message == nil || unmarshal(content, message) != nil {
			return false
		}
		s.addMessage(method, message)
		return true
	}
	if !strings.HasPrefix(kind, "application/grpc") && !strings.HasPrefix(kind, "application/connect") {
		add(b.bytes, x.r.Header.Get("Content-Encoding") == "gzip")
		return
	}
	for rest := b.bytes; len(rest) >= envelopeSize; {
		flags, size := rest[0], uint64(binary.BigEndian.Uint32(rest[1:]))
		rest = rest[envelopeSize:]
		if size > uint64(len(rest)) || flags > compressed || !add(rest[:size], flags == compressed) || method != pb.Weaviate_BatchStream_FullMethodName {
			return
		}
		rest = rest[size:]
	}
}

// unzip returns nothing for what the host will refuse too. As with bodies, much is
// read only once a cluster has accepted the token.
func (x *exchange) unzip(content []byte) ([]byte, error) {
	zipped, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, nil //nolint:nilerr // The host answers.
	}
	reader := budgetedReader{zipped, x}
	plain, err := io.ReadAll(io.LimitReader(reader, smallBody))
	if err == nil && len(plain) == smallBody {
		if good, err := x.options.Credentials.Confirm(x.r.Context(), x.token); err != nil || !good {
			return nil, err
		}
		if plain, err = io.ReadAll(io.MultiReader(bytes.NewReader(plain), io.LimitReader(reader, MaxBody))); len(plain) > MaxBody {
			return nil, &http.MaxBytesError{Limit: MaxBody}
		}
	}
	if fault.KindOf(err) != "" {
		return nil, err
	}
	return plain, nil
}
