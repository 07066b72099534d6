package gateway

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

func readBackup(s *scope, b body) {
	request := decode[models.BackupCreateRequest](b)
	s.addSelection(request.Include)
	if len(request.IncludeUsers) > 0 {
		s.addSelection(request.IncludeUsers)
	}
	s.narrow = func(missing, collections []string) (_ []byte, err error) {
		if len(request.Include) > 0 {
			request.Include, err = includeOnly(request.Include, missing, collections)
		} else {
			// A pattern also covers the collections that arrive in the meantime.
			for _, namespace := range missing {
				request.Exclude = append(request.Exclude, namespace+":*")
			}
		}
		if err != nil {
			return nil, err
		}
		return json.Marshal(request)
	}
}

// readExport lists collections one by one, because an export takes no patterns.
func readExport(s *scope, b body) {
	request := decode[models.ExportCreateRequest](b)
	s.add(request.Include...)
	s.unbounded = len(request.Include) == 0
	s.narrow = func(missing, collections []string) ([]byte, error) {
		for _, collection := range collections {
			if within(missing, collection) {
				request.Exclude = append(request.Exclude, collection)
			}
		}
		return json.Marshal(request)
	}
}

func readRestore(s *scope, b body) {
	request := decode[models.BackupRestoreRequest](b)
	s.addSelection(request.Include)
	if config := request.Config; config != nil {
		// These replace the users or roles of every namespace.
		for _, option := range []*string{config.UsersOptions, config.RolesOptions} {
			s.unbounded = s.unbounded || option != nil && *option == models.RestoreConfigUsersOptionsAll
		}
	}
}

// addSelection notes a list of names and patterns, where none means everything.
func (s *scope) addSelection(selectors []string) {
	s.add(selectors...)
	s.unbounded = s.unbounded || len(selectors) == 0 || slices.ContainsFunc(selectors, func(selector string) bool {
		namespace, _, qualified := strings.Cut(selector, ":")
		return isPattern(selector) && (!qualified || fleet.CheckNamespace(namespace) != nil)
	})
}

// includeOnly expands the patterns as the host does, less the missing
// namespaces. The host does not take include and exclude together.
func includeOnly(include, missing, collections []string) ([]string, error) {
	var kept []string
	for _, selector := range include {
		if !isPattern(selector) {
			kept = append(kept, selector)
			continue
		}
		for _, collection := range collections {
			if matched, _ := path.Match(selector, collection); matched && !within(missing, collection) {
				kept = append(kept, collection)
			}
		}
	}
	if len(kept) == 0 {
		return nil, fault.Conflict.Errorf("'include' matches no collection that this cluster serves")
	}
	slices.Sort(kept)
	return slices.Compact(kept), nil
}

func isPattern(selector string) bool { return strings.ContainsAny(selector, "*?") }

func within(namespaces []string, collection string) bool {
	namespace, _, _ := strings.Cut(collection, ":")
	return slices.Contains(namespaces, namespace)
}
