package params_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/adapters/handlers/internal/params"
)

func inQuery(query string) params.Found {
	return params.InURL(&http.Request{URL: &url.URL{RawQuery: query}})
}

func TestDryRunIsFoundInAnySpellingAndPlace(t *testing.T) {
	for query, want := range map[string]bool{
		"dry_run=true": true, "dryRun=All": true, "dry-run": true, "DRY%5FRUN=": true, "a=%zz;dry_run=1": true, "a=1?dry_run=1": true,
		"dry_run=true&dry_run=false": true, "dry_run=False": false, "dry_run=0": false, "tenant=dry_run": false, "": false,
	} {
		assert.Equal(t, want, inQuery(query).DryRun, query)
	}
	for body, want := range map[string]bool{
		`{"dry_run":true}`: true, `{"dryRun":true,"dryRun":false}`: true, `{"match":{"dry-run":"yes"}}`: true, `[{"dry_run":1}]`: true,
		`{"a":{"b":{"c":[1]}},"dry_run":true}`: true, "dry_run: true\n": true, "dry_run=true": true, "\uFEFF" + `{"dry_run":true}`: true,
		`{"dry_run":false}`: false, `{"dry_run":null}`: false, `["dry_run"]`: false, `{"a":{"b":{"dry_run":true}}}`: false,
		`{"vectorConfig":{"dry_run":{"x":1}}}`: false, `{"name":"a&dry_run=true"}`: false, strings.Repeat("[", 1<<16): false,
	} {
		assert.Equal(t, want, params.InBody([]byte(body)).DryRun, "%.80s", body)
	}
	assert.True(t, params.InURL(&http.Request{URL: new(url.URL), Header: http.Header{"X-Dry-Run": {"true"}}}).DryRun)
}

func TestClusterIsNamedOnceOrRefused(t *testing.T) {
	for query, want := range map[string]string{"": "", "cluster=west": "west", "Cluster=w%65st;x": "west", "cluster=west&cluster[]=west": "west"} {
		cluster, err := inQuery(query).Cluster()
		assert.NoError(t, err, query)
		assert.Equal(t, want, cluster, query)
	}
	for _, query := range []string{"cluster", "cluster=", "cluster=west&cluster=east", "cluster=west&cluster="} {
		_, err := inQuery(query).Cluster()
		assert.Error(t, err, query)
	}
}

func TestAnotherWordForClusterIsRefusedUnlessItAgrees(t *testing.T) {
	for _, name := range []string{"origin_cluster", "clusterName", "cluster-id", "clusters", "cluser", "from", "Origin"} {
		assert.ErrorContains(t, inQuery(name+"=west").CheckSpelling(""), name)
		assert.Error(t, inQuery(name+"=west&"+name+"=east").CheckSpelling("west"), name)
		assert.NoError(t, inQuery(name+"=west").CheckSpelling("west"), name)
	}
	assert.NoError(t, inQuery("tenant=cluster&include=vector&targetNode=a&cluster=west").CheckSpelling(""))
	for name, refused := range map[string]bool{
		"Cluster": true, "X-Drover-Cluster": true, "x-origin-cluster": true, "X-Cluster-Name": true,
		"X-Weaviate-Cluster-Url": false, "X-Cluster-Client-Ip": false, "x-envoy-downstream-service-cluster": false, "Origin": false,
	} {
		assert.Equal(t, refused, params.InHeaders(http.Header{name: {"west"}}).CheckSpelling("") != nil, name)
	}
}

func TestWatchedBodyEndsEarlyOnlyForADryRunAtItsTop(t *testing.T) {
	for body, want := range map[string]bool{
		`{"dry_run":true}`: true, ` { "a" : "\\\"}" , "b":[{"c":1}], "dryRun" : "yes" , "d":1}`: true, `{"a":"\\","DRY-RUN":1}`: true,
		`{"dry_run":false}`: false, `{"dry_run": null}`: false, `{"properties":{"a":1,"dry_run":true}}`: false, `{"id":"a,dry_run:1"}`: false,
		`[{"dry_run":true}]`: false, `{"a":1}{"dry_run":true}`: false, `text: {dry_run: true}`: false, ``: false,
	} {
		for _, reader := range []io.Reader{strings.NewReader(body), iotest.OneByteReader(strings.NewReader(body))} {
			watched := params.WatchedBody{ReadCloser: io.NopCloser(reader)}
			read, err := io.ReadAll(&watched)
			assert.Equal(t, want, watched.DryRun(), body)
			assert.Equal(t, want, err != nil, body)
			assert.Equal(t, want, string(read) != body, body)
		}
	}
}
