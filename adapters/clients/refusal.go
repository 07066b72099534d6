package clients

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/fault"
)

// Refusal is an answer other than success. Its text is the server's, so clean
// it before it reaches a terminal.
type Refusal struct { //nolint:errname // It has the name of its body in the API.
	Status int
	payload.Refusal
}

func (r *Refusal) Error() string {
	messages := make([]string, len(r.Refusal.Error))
	for i, entry := range r.Refusal.Error {
		messages[i] = entry.Message
	}
	return strings.Join(messages, "; ")
}

// StatusOf returns the HTTP status behind an error, or 0.
func StatusOf(err error) int {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r.Status
	}
	return 0
}

// Passing reports whether the same call may well succeed a little later.
func Passing(err error) bool {
	status := StatusOf(err)
	return fault.KindOf(err) == fault.Unavailable || status == http.StatusTooManyRequests ||
		status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}

func refusal(status int, body []byte) error {
	r := &Refusal{Status: status}
	if json.Unmarshal(body, &r.Refusal) == nil && len(r.Refusal.Error) > 0 {
		return r
	}
	// Weaviate's router answers in a shape of its own, and so does whatever stands in front of it.
	var routed payload.Message
	message := fmt.Sprintf("the server answered %d %s", status, http.StatusText(status))
	if json.Unmarshal(body, &routed) == nil && routed.Message != "" {
		message = routed.Message
	}
	if status == http.StatusNotFound && !strings.Contains(string(body), `"error"`) {
		r.Status = http.StatusNotImplemented
		message = "this server has no Drover routes: point the URL at weaviate-drover, started with DROVER_ENABLED=true"
	}
	r.Refusal = payload.Refusal{Error: []payload.Message{{Message: message}}}
	return r
}
