package gateway

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-openapi/runtime"
	"github.com/weaviate/weaviate/entities/models"
)

// readUserImport takes the one namespace that the host creates all the users in.
// It ignores the namespaces that they were exported from.
func readUserImport(s *scope, b body) {
	s.addNamespace(decode[struct{ Namespace string }](b).Namespace)
}

// exportUsersWithout leaves out the users of copies that this cluster does not
// serve. The route takes no selection, so it is the answer that is narrowed.
func (x *exchange) exportUsersWithout(missing []string) error {
	x.r.Header.Set("Accept", runtime.JSONMime)
	answer := bufferedAnswer{header: x.w.Header(), status: http.StatusOK}
	x.host.ServeHTTP(&answer, x.r)
	content := answer.body.Bytes()
	if answer.status == http.StatusOK {
		var export models.UserExportResponse
		err := json.Unmarshal(content, &export)
		if err == nil {
			export.Users = slices.DeleteFunc(export.Users, func(user *models.DBUserCredential) bool {
				return user != nil && slices.Contains(missing, user.Namespace)
			})
			content, err = json.Marshal(export)
		}
		if err != nil {
			return fmt.Errorf("leave the users of moving namespaces out of the export: %w", err)
		}
	}
	x.w.Header().Del("Content-Length")
	x.w.WriteHeader(answer.status)
	_, _ = x.w.Write(content) // It fails only if the client has left.
	return nil
}

// bufferedAnswer keeps an answer that the host has built in memory anyway.
type bufferedAnswer struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (a *bufferedAnswer) Header() http.Header         { return a.header }
func (a *bufferedAnswer) WriteHeader(status int)      { a.status = status }
func (a *bufferedAnswer) Write(p []byte) (int, error) { return a.body.Write(p) }
