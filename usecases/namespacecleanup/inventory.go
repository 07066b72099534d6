package namespacecleanup

import (
	"fmt"

	"github.com/droverdb/drover/entities/deletion"
)

// Sources is where a namespace's belongings are listed. RBAC is nil when it is off.
type Sources struct {
	Namespaces Namespaces
	Schema     Schema
	Users      Users
	RBAC       RBAC
}

// inventory is what one namespace has.
type inventory struct {
	users       int
	aliases     []string
	collections []Collection
	grants      Grants
}

func (s Sources) grants() (map[string]Grants, error) {
	if s.RBAC == nil {
		return map[string]Grants{}, nil
	}
	grants, err := s.RBAC.Grants()
	if err != nil {
		return nil, fmt.Errorf("list roles and their assignments: %w", err)
	}
	return grants, nil
}

func (s Sources) inventory(namespace string, grants Grants) (inventory, error) {
	collections, err := s.Schema.Collections(namespace)
	if err != nil {
		return inventory{}, fmt.Errorf("list the collections of namespace %q: %w", namespace, err)
	}
	return inventory{
		users:       s.Users.CountUsers(namespace),
		aliases:     s.Schema.Aliases(namespace),
		collections: collections,
		grants:      grants,
	}, nil
}

// marked reports whether this very deletion is still under way.
func (s Sources) marked(mark deletion.Mark) bool {
	namespace, ok := s.Namespaces.Lookup(mark.Namespace)
	return ok && namespace.Mark == mark
}

func (i inventory) contents() deletion.Contents {
	contents := deletion.Contents{
		Users:       i.users,
		Aliases:     len(i.aliases),
		Collections: len(i.collections),
		Assignments: len(i.grants.Assignments),
		Roles:       len(i.grants.Roles),
	}
	for _, collection := range i.collections {
		contents.Tenants += collection.Tenants
		contents.OffloadedTenants += collection.Offloaded
	}
	return contents
}
