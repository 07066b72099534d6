package gateway

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARequestIsDescribedWithoutTheClientsText(t *testing.T) {
	for _, c := range [][3]string{
		{"put", "/v1/objects/Private/%1b%5b2J?access_token=" + userKey(), "PUT /v1/objects/{className}/{id} from 192.0.2.1:1234"},
		{"SECRET", "/v1/private", "a REST request from 192.0.2.1:1234"},
	} {
		s := &stage{}
		host := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
		s.gateway(t).REST(host).ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), c[0], c[1], nil))
		assert.Equal(t, c[2], s.calls[0].Describe())
	}
}
