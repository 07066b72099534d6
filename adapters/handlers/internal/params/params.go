// Package params finds the parameters dry_run and cluster wherever a caller may
// have put them, and however they are spelled. The routers ignore what they do
// not know, and a request that loses one of these does what it was told not to.
package params

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-openapi/runtime/yamlpc"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/grace"
)

// maxDepth is how many objects deep a body is searched. Users' own keys lie deeper.
const maxDepth = 2

// Found is what a caller has said.
type Found struct {
	// DryRun is true if any spelling has any value but a plain no.
	DryRun bool
	// Clusters has each different value once.
	Clusters []string
	// DeletionOption is true if anything looks meant as a DELETE's grace or erase.
	DeletionOption bool
	// misspelled has up to two parameters, of different values, that look as if they named a cluster.
	misspelled []parameter
}

type parameter struct{ name, value string }

// clusterHeader is narrow, because clients and load balancers add headers with
// the word of their own accord, such as X-Weaviate-Cluster-Url.
var clusterHeader = regexp.MustCompile(`^(origin|source|from|destination|target|to)?cluster(s|name|id)?$`)

// InURL searches the query, and for dry_run the headers too.
func InURL(r *http.Request) (found Found) {
	found.addQuery(r.URL.RawQuery)
	found.DryRun = found.DryRun || InHeaders(r.Header).DryRun
	return found
}

// InHeaders searches HTTP headers or gRPC metadata. No cluster is read from them.
func InHeaders(headers map[string][]string) (found Found) {
	for name, values := range headers {
		// This spares ordinary requests the rest. Only a word's first letter can be a capital.
		if !strings.Contains(name, "ry") && !strings.Contains(name, "luster") {
			continue
		}
		word := plain(name)
		for _, prefix := range []string{"x", "drover", "weaviate"} {
			word = strings.TrimPrefix(word, prefix)
		}
		for _, value := range values {
			if word == "dryrun" {
				found.add(word, value)
			} else if clusterHeader.MatchString(word) {
				found.addMisspelled(name, value)
			}
		}
	}
	return found
}

// InBody searches JSON, YAML or a form, whatever the content type says.
func InBody(content []byte) (found Found) {
	content = bytes.TrimSpace(bytes.TrimPrefix(content, []byte("\uFEFF")))
	if len(content) == 0 || found.addJSON(json.NewDecoder(bytes.NewReader(content)), "", 0) == nil {
		return found
	}
	var document any // YAML has no tokens to walk.
	if yamlpc.YAMLConsumer().Consume(bytes.NewReader(content), &document) == nil {
		if encoded, err := json.Marshal(document); err == nil {
			_ = found.addJSON(json.NewDecoder(bytes.NewReader(encoded)), "", 0) // It has just been encoded.
		}
	}
	found.addQuery(string(content))
	return found
}

// Cluster returns the one cluster that is named, or "" if the parameter is absent.
func (f Found) Cluster() (string, error) {
	switch {
	case len(f.Clusters) == 0:
		return "", nil
	case len(f.Clusters) > 1:
		return "", fault.Invalid.Errorf("cluster is both %.140q and %.140q: name one", f.Clusters[0], f.Clusters[1])
	case f.Clusters[0] == "":
		return "", fault.Invalid.Errorf("cluster is empty: name one, or leave the parameter out")
	}
	return f.Clusters[0], nil
}

// CheckSpelling fails if another word than cluster names a cluster, unless that
// is the one which the request goes to anyway.
func (f Found) CheckSpelling(cluster string) error {
	for _, p := range f.misspelled {
		if cluster == "" || p.value != cluster {
			return fault.Invalid.Errorf("%.60q is not read here, and nothing was changed: a cluster is named in the query, as ?cluster=NAME", p.name)
		}
	}
	return nil
}

// addQuery also takes the pairs that url.ParseQuery drops as malformed.
func (f *Found) addQuery(query string) {
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' || r == '?' }) {
		name, value, _ := strings.Cut(pair, "=")
		f.add(unescape(name), unescape(value))
	}
}

// addJSON reads one value. Unlike a decoder of structs, it sees a repeated key each time.
func (f *Found) addJSON(decoder *json.Decoder, name string, depth int) error {
	if depth > 2*maxDepth {
		return decoder.Decode(new(json.RawMessage))
	}
	token, err := decoder.Token()
	if err != nil {
		return err
	}
	opening, nested := token.(json.Delim)
	if !nested {
		if name != "" && token != nil {
			f.add(name, fmt.Sprint(token))
		}
		return nil
	}
	for decoder.More() {
		inner := depth + 1 // A list counts half, so that nested ones end too.
		if opening == '{' {
			if token, err = decoder.Token(); err != nil {
				return err
			}
			name, inner = fmt.Sprint(token), depth+2
		}
		if err := f.addJSON(decoder, name, inner); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

func (f *Found) add(name, value string) {
	switch word := plain(name); {
	case word == "dryrun":
		f.DryRun = f.DryRun || !slices.Contains([]string{"false", "0", "no", "off"}, strings.ToLower(value))
	case grace.NamesOption(word):
		f.DeletionOption = true
	case word == "cluster":
		if len(f.Clusters) < 2 && !slices.Contains(f.Clusters, value) {
			f.Clusters = append(f.Clusters, value)
		}
	case strings.Contains(word, "cluster"), strings.HasPrefix(word, "clus"),
		slices.Contains([]string{"origin", "source", "from", "destination", "target", "to"}, word):
		f.addMisspelled(name, value)
	}
}

func (f *Found) addMisspelled(name, value string) {
	if len(f.misspelled) == 0 || len(f.misspelled) == 1 && f.misspelled[0].value != value {
		f.misspelled = append(f.misspelled, parameter{name, value})
	}
}

func plain(name string) string { return strings.Map(withoutPunctuation, strings.ToLower(name)) }

func withoutPunctuation(r rune) rune {
	if strings.ContainsRune("_-. []", r) {
		return -1
	}
	return r
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}
