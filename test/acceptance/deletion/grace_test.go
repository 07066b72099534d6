package deletion_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProtectionAndGraceNeedNoPeerListener(t *testing.T) {
	c := newCustomer(t, "careful", followerOf(t, trio()), 1, 1)
	const policy, namespace = "/v1/drover/namespaces/careful/policy", "/v1/namespaces/careful"
	for i, step := range []struct {
		method, path, body string
		status             int
	}{
		{http.MethodPatch, policy, `{"protected":true}`, http.StatusOK},
		{http.MethodDelete, namespace, "", http.StatusConflict},
		{http.MethodPatch, policy, `{"snapshots":{"every":"1h"}}`, http.StatusUnprocessableEntity},
		{http.MethodPatch, policy, `{"protected":false}`, http.StatusOK},
		{http.MethodDelete, namespace + "?grace=1h", "", http.StatusAccepted},
		{http.MethodPost, "/v1/drover/deletions/careful/undo", "", http.StatusOK},
	} {
		answer, err := trio().Nodes[i%3].Root().Send(t.Context(), step.method, step.path, []byte(step.body))
		require.NoError(t, err)
		require.Equal(t, step.status, answer.Status, "%v: %s", step, answer.Body)
	}
	for _, node := range trio().Nodes {
		await(t, "the key to work again", func() error { _, err := node.Client(c.key).Collections(t.Context()); return err })
	}
	c.requireIntact(t)

	require.NoError(t, c.home.Root().Do(t.Context(), http.MethodDelete, namespace+"?grace=1s", nil, nil))
	c.requireErased(t)
	c.requireReusable(t)
}
