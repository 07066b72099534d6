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
	"slices"
	"strings"

	"github.com/go-openapi/runtime/yamlpc"

	"github.com/droverdb/drover/entities/fault"
)

// maxDepth is how many objects deep a body is searched. Users' own keys lie deeper.
const maxDepth = 2

// Found is what a caller has said.
type Found struct {
	// DryRun is true if any spelling has any value but a plain no.
	DryRun bool
	// Clusters has each different value once.
	Clusters []string
}

// InURL searches the query, and for dry_run the headers too.
func InURL(r *http.Request) (found Found) {
	found.addQuery(r.URL.RawQuery)
	for name, values := range r.Header {
		if name = strings.TrimPrefix(name, "X-"); len(values) > 0 && strings.HasPrefix(name, "Dry") {
			found.add(name, values[0])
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
	switch strings.Map(withoutPunctuation, strings.ToLower(name)) {
	case "dryrun":
		f.DryRun = f.DryRun || !slices.Contains([]string{"false", "0", "no", "off"}, strings.ToLower(value))
	case "cluster":
		if len(f.Clusters) < 2 && !slices.Contains(f.Clusters, value) {
			f.Clusters = append(f.Clusters, value)
		}
	}
}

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
