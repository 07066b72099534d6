package gate

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/droverdb/drover/test/harness"
)

// limit is the number of objects that a search asks for, and must get.
const limit = 10

// request sends the nth request of its kind.
type request func(ctx context.Context, client *harness.Client, n int) error

type kind struct {
	name string
	// search says that the target for the gate applies.
	search bool
	ask    request
}

func (s *stage) kinds() []kind {
	return []kind{
		{name: "gRPC search", search: true, ask: s.searchGRPC},
		{name: "REST search", search: true, ask: searchREST},
		// The cheapest request, in which a fixed cost shows most.
		{name: "REST read by id", ask: s.read},
	}
}

func (s *stage) searchGRPC(ctx context.Context, client *harness.Client, n int) error {
	ids, err := client.Nearest(ctx, collection, "", s.queries[n%queryCount], limit)
	if err != nil {
		return err
	}
	return checkFound(len(ids))
}

func searchREST(ctx context.Context, client *harness.Client, n int) error {
	query := struct {
		Query []string `json:"query"`
		Limit int      `json:"limit"`
	}{[]string{strconv.Itoa(n)}, limit}
	var answer struct{ Results []json.RawMessage }
	if err := client.Do(ctx, http.MethodPost, "/v1/search/"+collection+"/near-text", query, &answer); err != nil {
		return err
	}
	return checkFound(len(answer.Results))
}

func checkFound(found int) error {
	if found != limit {
		return fmt.Errorf("the search found %d objects, and not %d", found, limit)
	}
	return nil
}

func (s *stage) read(ctx context.Context, client *harness.Client, n int) error {
	return client.Do(ctx, http.MethodGet, "/v1/objects/"+collection+"/"+harness.ID(n%s.objects), nil, nil)
}
