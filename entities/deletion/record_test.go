package deletion_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/deletion"
)

func assertRoundTrip[T any](t *testing.T, stored string) {
	t.Helper()
	var value T
	require.NoError(t, json.Unmarshal([]byte(stored), &value))
	again, err := json.Marshal(value)
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(again))
}

func TestWhatIsStoredAndSentKeepsItsReleasedNames(t *testing.T) {
	const failure = `{"step":"roles","error":"no","attempts":2,"next_retry":"2026-01-02T03:04:05Z"}`
	assertRoundTrip[deletion.Page](t, `{"number":1,"used":1,"nodes":["n1"],"lines":[
		{"namespace":"acme","index":7,"id":129,"reason":"moved","had":{"users":1},"nodes":1,"started":1,"finished":2,"setback":`+failure+`}]}`)
	assertRoundTrip[deletion.Confirmation](t, `{"node":"n1","through":130,"except":[129],"setbacks":{"129":`+failure+`}}`)
	assertRoundTrip[deletion.Status](t, `{"namespace":"acme","step":"sweep","reason":"deleted","remaining":{},"owing":["n1"],"setback":`+failure+`}`)
}
