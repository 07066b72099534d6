package host

import (
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/adapters/handlers/rest/operations"
	schemaops "github.com/weaviate/weaviate/adapters/handlers/rest/operations/schema"
	"github.com/weaviate/weaviate/usecases/auth/authentication/apikey"
)

func TestTheSeamsFitThePinnedHost(t *testing.T) {
	require.NoError(t, checkSeams())
	require.NoError(t, addToEveryGRPCServer())
	require.NoError(t, addToEveryGRPCClient())
}

func TestEveryFieldIsCheckedAtTheStart(t *testing.T) {
	for file, check := range map[string]string{"seams.go": "checkSeams", "seams_shard.go": "checkShardSeams"} {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		_, checks, _ := strings.Cut(string(source), "func "+check+"()")
		checks, _, _ = strings.Cut(checks, "\n}\n")
		fields := regexp.MustCompile(`(?m)^\t(\w+) +field\[`).FindAllStringSubmatch(string(source), -1)
		require.NotEmpty(t, fields)
		for _, declared := range fields {
			assert.Contains(t, checks, declared[1]+".check()")
		}
	}
}

func TestAFieldThatHasChangedIsRefusedByName(t *testing.T) {
	for says, err := range map[string]error{
		"apikey.DBUser has no field mutex":                                  field[apikey.DBUser, *sync.RWMutex]("mutex").check(),
		"apikey.DBUser has no field data.People":                            field[apikey.DBUser, map[string]string]("data.People").check(),
		"apikey.DBUser has no field lock.w":                                 field[apikey.DBUser, sync.Mutex]("lock.w").check(),
		"field lock of apikey.DBUser is a *sync.RWMutex, not a *sync.Mutex": field[apikey.DBUser, *sync.Mutex]("lock").check(),
	} {
		assert.EqualError(t, err, says)
	}
}

func TestAFieldIsFoundInsideNestedStructs(t *testing.T) {
	type inner struct {
		before byte
		wanted int64
	}
	type outer struct {
		before string
		inner  inner
	}
	owner := outer{before: "a", inner: inner{before: 1, wanted: 7}}
	assert.Same(t, &owner.inner.wanted, field[outer, int64]("inner.wanted").in(&owner))
}

func TestTheStateIsNotTakenFromAnotherHandler(t *testing.T) {
	for _, handler := range []schemaops.SchemaObjectsIndexesGetHandler{
		nil,
		schemaops.SchemaObjectsIndexesGetHandlerFunc(schemaops.SchemaObjectsIndexesGetHandlerFunc(nil).Handle),
	} {
		_, err := stateOf(&operations.WeaviateAPI{SchemaSchemaObjectsIndexesGetHandler: handler})
		assert.ErrorContains(t, err, "the handler of GET /v1/schema/{className}/indexes is")
	}
}
