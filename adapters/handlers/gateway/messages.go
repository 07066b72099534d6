package gateway

import (
	"strings"

	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"
)

// service prefixes the methods that clients call.
const service = "/weaviate.v1.Weaviate/"

// frame carries any message undecoded: all its fields are unknown ones, which
// protobuf keeps byte for byte.
type frame = emptypb.Empty

// addMessage notes the collections that a request works on. A test holds it to
// the host's service descriptor.
func (s *scope) addMessage(method string, message proto.Message) {
	switch m := message.(type) {
	case *frame:
		s.addMessage(method, decodeFrame(method, m))
	case *pb.BatchObjectsRequest:
		s.addBatch(m.GetObjects(), nil)
	case *pb.BatchReferencesRequest:
		s.addBatch(nil, m.GetReferences())
	case *pb.BatchStreamRequest:
		s.addBatch(m.GetData().GetObjects().GetValues(), m.GetData().GetReferences().GetValues())
	case interface{ GetCollection() string }:
		s.add(m.GetCollection())
	}
}

func (s *scope) addBatch(objects []*pb.BatchObject, references []*pb.BatchReference) {
	for _, object := range objects {
		s.add(object.GetCollection())
	}
	for _, reference := range references {
		s.add(reference.GetFromCollection())
	}
}

// decodeFrame returns nil for what the host will refuse too.
func decodeFrame(method string, f *frame) proto.Message {
	message := newRequestOf(method)
	if message == nil || proto.Unmarshal(f.ProtoReflect().GetUnknown(), message) != nil {
		return nil
	}
	return message
}

// newRequestOf returns an empty request of a method, or nil if there is no such method.
func newRequestOf(method string) proto.Message {
	descriptor := pb.File_v1_weaviate_proto.Services().ByName("Weaviate").Methods().ByName(protoreflect.Name(strings.TrimPrefix(method, service)))
	if descriptor == nil {
		return nil
	}
	kind, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.Input().FullName())
	if err != nil {
		return nil
	}
	return kind.New().Interface()
}
