package gateway

import (
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-openapi/loads"
	"github.com/go-openapi/spec"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

func hostSpec(t *testing.T) *loads.Document {
	t.Helper()
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/weaviate/weaviate").Output()
	require.NoError(t, err)
	document, err := loads.JSONSpec(filepath.Join(strings.TrimSpace(string(dir)), "openapi-specs", "schema.json"))
	require.NoError(t, err)
	return document
}

func TestTableHasExactlyTheHostsOperations(t *testing.T) {
	var ours, hosts []string
	for _, d := range hostEndpoints() {
		for method := range strings.FieldsSeq(d.methods) {
			ours = append(ours, method+" "+d.pattern)
		}
	}
	variable := regexp.MustCompile(`\{\w+\}`)
	for method, paths := range hostSpec(t).Analyzer.Operations() {
		for path := range paths {
			hosts = append(hosts, method+" "+path)
			found, _ := newEndpoints().find(httptest.NewRequestWithContext(t.Context(), method, "/v1"+variable.ReplaceAllString(path, "x"), nil))
			assert.Equal(t, path, found.pattern, "%s %s is taken for another endpoint", method, path)
		}
	}
	assert.ElementsMatch(t, hosts, ours)
}

func TestEveryParameterThatNamesACollectionIsRead(t *testing.T) {
	document := hostSpec(t)
	naming := []string{"class", "collection", "alias", "include", "match", "objects", "from", "roles", "namespace"}
	var namesOne func(*spec.Schema) bool
	namesOne = func(schema *spec.Schema) bool {
		if ref := schema.Ref.String(); ref != "" {
			name := strings.TrimPrefix(ref, "#/definitions/")
			// A reference's class is its target's, which the host keeps in the source's namespace.
			// A permission only mentions names: the role in the path is what is worked on.
			return name != "SingleRef" && name != "Permission" && namesOne(new(document.Spec().Definitions[name]))
		}
		if schema.Items != nil {
			return namesOne(schema.Items.Schema)
		}
		return slices.ContainsFunc(naming, func(name string) bool { _, has := schema.Properties[name]; return has })
	}
	checked := 0
	for _, d := range hostEndpoints() {
		for method := range strings.FieldsSeq(d.methods) {
			for _, parameter := range document.Analyzer.ParamsFor(method, d.pattern) {
				switch {
				case parameter.In == "query" && (parameter.Name == "class" || parameter.Name == "collection"):
					checked++
					assert.Equal(t, parameter.Name, d.query, "%s %s", method, d.pattern)
				case parameter.In == "body" && namesOne(parameter.Schema):
					checked++
					assert.NotNil(t, d.body, "%s %s", method, d.pattern)
				}
			}
		}
	}
	assert.Greater(t, checked, 25)
}

func TestEveryGRPCMethodGivesUpItsCollections(t *testing.T) {
	methods := pb.File_v1_weaviate_proto.Services().ByName("Weaviate").Methods()
	require.Equal(t, len(pb.Weaviate_ServiceDesc.Methods)+len(pb.Weaviate_ServiceDesc.Streams), methods.Len())
	for i := range methods.Len() {
		method := methods.Get(i)
		name := service + string(method.Name())
		assert.Equal(t, name == pb.Weaviate_BatchStream_FullMethodName, method.IsStreamingClient() || method.IsStreamingServer(), name)

		probes := probe(method.Input(), 4)
		require.NotEmpty(t, probes, "%s has no collection field that this test knows", name)
		for _, message := range probes {
			encoded, err := proto.Marshal(message)
			require.NoError(t, err)
			undecoded := new(frame)
			require.NoError(t, proto.Unmarshal(encoded, undecoded))
			var s scope
			s.addMessage(name, undecoded)
			assert.Equal(t, []string{"acme"}, s.list(), "%s %v", name, message)
		}
	}
}

// probe returns one message for each field that names the collection worked on,
// with only that field set. Nothing below a message that has one is looked at.
func probe(kind protoreflect.MessageDescriptor, depth int) []proto.Message {
	fields := kind.Fields()
	for _, name := range []protoreflect.Name{"collection", "from_collection"} {
		if field := fields.ByName(name); field != nil {
			message := dynamicpb.NewMessage(kind)
			message.Set(field, protoreflect.ValueOfString("acme:Doc"))
			return []proto.Message{message}
		}
	}
	var probes []proto.Message
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.Message() == nil || depth == 0 {
			continue
		}
		for _, inner := range probe(field.Message(), depth-1) {
			message, value := dynamicpb.NewMessage(kind), protoreflect.ValueOfMessage(inner.ProtoReflect())
			if field.IsList() {
				message.Mutable(field).List().Append(value)
			} else {
				message.Set(field, value)
			}
			probes = append(probes, message)
		}
	}
	return probes
}
