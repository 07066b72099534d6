package gateway

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/fleet"
)

// scope is what a global principal's request touches.
type scope struct {
	namespaces map[string]bool
	// unbounded says that it may touch namespaces that it does not name.
	unbounded bool
	// readOnly says that the body makes a read of an endpoint that can write.
	readOnly bool
	// unreadable is why a body that the host may accept could not be read here.
	unreadable error
	// narrow returns the body without some namespaces, given all collections.
	narrow func(missing, collections []string) ([]byte, error)
}

// add notes the namespace of a qualified name. As in the host, it is all that
// comes before the first colon, and its case matters.
func (s *scope) add(names ...string) {
	for _, name := range names {
		if namespace, _, qualified := strings.Cut(name, ":"); qualified {
			s.addNamespace(namespace)
		}
	}
}

func (s *scope) addNamespace(namespace string) {
	if s.namespaces[namespace] || fleet.CheckNamespace(namespace) != nil {
		return
	}
	if s.namespaces == nil {
		s.namespaces = map[string]bool{}
	}
	s.namespaces[namespace] = true
}

func (s *scope) list() []string { return slices.Sorted(maps.Keys(s.namespaces)) }

func (s *scope) addURL(r *http.Request, e endpoint, segments []string) {
	for i, segment := range segments {
		if plain, err := url.PathUnescape(segment); err == nil {
			segment = plain
		}
		if e.is(bare) && i == 1 {
			s.addNamespace(segment)
		} else if !e.is(opaque) {
			s.add(segment)
		}
	}
	if e.query != "" {
		s.add(r.URL.Query()[e.query]...)
	}
}

// A bodyReader adds the names in a body to a scope. It decodes with the host's
// own decoder into the same field names, so both take one body the same way. What
// it cannot decode, the host refuses too, and in its own words.
type bodyReader func(s *scope, b body)

type classBody struct{ Class string }

func readClass(s *scope, b body) { s.add(decode[classBody](b).Class) }

func readBatch(s *scope, b body) {
	for _, object := range decode[struct{ Objects []*classBody }](b).Objects {
		if object != nil {
			s.add(object.Class)
		}
	}
}

func readBatchDelete(s *scope, b body) {
	if match := decode[struct{ Match *classBody }](b).Match; match != nil {
		s.add(match.Class)
	}
}

func readBatchReferences(s *scope, b body) {
	for _, reference := range decode[[]struct{ From string }](b) {
		if source, err := url.Parse(reference.From); err == nil {
			s.add(strings.Split(source.Path, "/")...)
		}
	}
}

func readAlias(s *scope, b body) {
	alias := decode[struct{ Alias, Class string }](b)
	s.add(alias.Alias, alias.Class)
}

func readRole(s *scope, b body) { s.add(decode[struct{ Name string }](b).Name) }

func readRoles(s *scope, b body) { s.add(decode[struct{ Roles []string }](b).Roles...) }

func readCollection(s *scope, b body) { s.add(decode[struct{ Collection string }](b).Collection) }

// readToolCall takes the collection under every spelling that the host's
// case-blind decoder might pick.
func readToolCall(s *scope, b body) {
	type params struct {
		Name      string
		Arguments map[string]json.RawMessage
	}
	b.yaml = false
	call := decode[struct{ Params params }](b).Params
	s.readOnly = !strings.Contains(call.Name, "upsert")
	for name, value := range call.Arguments {
		if strings.EqualFold(name, "collection_name") {
			s.add(decode[string](body{bytes: value}))
		}
	}
}
