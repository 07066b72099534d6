package host

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weaviate/weaviate/usecases/auth/authentication"
	"github.com/weaviate/weaviate/usecases/auth/authorization/conv"
	"github.com/weaviate/weaviate/usecases/auth/authorization/rbac"
	"github.com/weaviate/weaviate/usecases/schema/namespacing"

	"github.com/droverdb/drover/entities/catalog"
)

// roleTable is all of the cluster's RBAC.
type roleTable struct {
	// permissions has an entry for every role, also one that allows nothing.
	permissions map[string][]catalog.Permission
	// held maps a subject to its roles.
	held map[string][]string
}

// roleRows returns the rows of the host's RBAC, which must not be changed. A
// permission is a role, a resource, a verb and a domain, and an assignment is a
// subject and a role. The host's own getters compile patterns for every row.
func roleRows(roles *rbac.Manager) (permissions, assignments [][]string, err error) {
	if roles == nil || *rolesEnforcer.in(roles) == nil {
		return nil, nil, nil
	}
	restoring, enforcer := rolesRestoring.in(roles), *rolesEnforcer.in(roles)
	restoring.RLock()
	defer restoring.RUnlock()
	// The enforcer's getters return its own lists, which it changes in place.
	enforcer.GetLock().RLock()
	defer enforcer.GetLock().RUnlock()
	permissions, permissionsErr := enforcer.Enforcer.GetPolicy()
	assignments, assignmentsErr := enforcer.Enforcer.GetGroupingPolicy()
	if err := checkRows(permissions, assignments); err != nil {
		return nil, nil, err
	}
	return slices.Clone(permissions), slices.Clone(assignments), errors.Join(permissionsErr, assignmentsErr)
}

func checkRows(permissions, assignments [][]string) error {
	if slices.ContainsFunc(permissions, func(row []string) bool { return len(row) < 4 }) ||
		slices.ContainsFunc(assignments, func(row []string) bool { return len(row) < 2 }) {
		return errors.New("a row of the host's RBAC is too short")
	}
	return nil
}

func (h *Host) readRoles() (roleTable, error) {
	permissions, assignments, err := roleRows(h.state.RBAC)
	if err != nil {
		return roleTable{}, fmt.Errorf("read the roles: %w", err)
	}
	return tableOf(permissions, assignments)
}

func tableOf(permissions, assignments [][]string) (roleTable, error) {
	table := roleTable{permissions: map[string][]catalog.Permission{}, held: map[string][]string{}}
	if err := checkRows(permissions, assignments); err != nil {
		return table, err
	}
	// Every role is held by this subject, which is how an empty one exists.
	placeholder := conv.UserNameWithTypeFromId(conv.InternalPlaceHolder, authentication.AuthTypeDb)
	for _, row := range assignments {
		subject, role := row[0], strings.TrimPrefix(row[1], conv.ROLE_NAME_PREFIX)
		table.permissions[role] = []catalog.Permission{}
		if subject != placeholder {
			table.held[subject] = append(table.held[subject], role)
		}
	}
	for _, row := range permissions {
		role := strings.TrimPrefix(row[0], conv.ROLE_NAME_PREFIX)
		table.permissions[role] = append(table.permissions[role], catalog.Permission{Resource: row[1], Verb: row[2], Domain: row[3]})
	}
	return table, nil
}

// role returns a role's permissions, sorted.
func (t roleTable) role(name string) ([]catalog.Permission, bool) {
	permissions, ok := t.permissions[name]
	slices.SortFunc(permissions, func(a, b catalog.Permission) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Verb, b.Verb), cmp.Compare(a.Domain, b.Domain))
	})
	return permissions, ok
}

// subjectNamespace returns "" for a subject that belongs to no namespace.
func subjectNamespace(subject string) (string, error) {
	_, _, namespace, err := conv.SubjectNamespace(subject)
	if err != nil {
		return "", fmt.Errorf("read the roles of %q: %w", subject, err)
	}
	return namespace, nil
}

// fill sets a catalog's roles and assignments.
func (t roleTable) fill(c *catalog.Catalog) error {
	own := func(role string) bool { return namespacing.NamespaceFromQualified(role) == c.Namespace }
	c.Roles, c.GlobalRoles, c.Assignments, c.Outsiders = map[string][]catalog.Permission{}, map[string][]catalog.Permission{}, map[string][]string{}, nil
	for role := range t.permissions {
		if own(role) {
			c.Roles[role], _ = t.role(role)
		}
	}
	for subject, roles := range t.held {
		namespace, err := subjectNamespace(subject)
		if err != nil {
			return err
		}
		if namespace != c.Namespace {
			if slices.ContainsFunc(roles, own) {
				c.Outsiders = append(c.Outsiders, subject)
			}
			continue
		}
		c.Assignments[subject] = slices.Sorted(slices.Values(roles))
		for _, role := range roles {
			if !own(role) {
				c.GlobalRoles[role], _ = t.role(role)
			}
		}
	}
	slices.Sort(c.Outsiders)
	return nil
}
