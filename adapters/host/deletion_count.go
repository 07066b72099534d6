package host

import (
	"slices"
	"strings"
	"sync"

	"github.com/weaviate/weaviate/usecases/auth/authorization"
	"github.com/weaviate/weaviate/usecases/auth/authorization/conv"
	"github.com/weaviate/weaviate/usecases/auth/authorization/rbac"
	"github.com/weaviate/weaviate/usecases/schema/namespacing"

	"github.com/droverdb/drover/entities/fault"
)

// grantCounter counts a namespace's roles and their holders when Raft applies the
// namespace's removal. The host's own count converts every permission in the
// cluster, which compiles patterns, and then uses only the roles' names.
//
// Stock nodes apply the same log, so the answer must be the host's in every state.
// That includes its failure on a permission that it cannot convert, whoever's it
// is. So the host converts one permission of each shape, and in any state that is
// not plainly sound it does the count itself.
type grantCounter struct {
	roles *rbac.Manager

	mu sync.Mutex
	// sound has the shapes that the last count met, all of which the host can convert.
	sound map[permissionShape]bool
}

// permissionShape is a permission with a stand-in for each plain name in its resource.
type permissionShape struct{ resource, verb, domain string }

// CountNamespaceLocalRBAC implements the host's namespaces.RBACNamespaceLister.
func (c *grantCounter) CountNamespaceLocalRBAC(namespace string) (int, error) {
	if count, ok := c.count(namespace); ok {
		return count, nil
	}
	return c.roles.CountNamespaceLocalRBAC(namespace)
}

func (c *grantCounter) count(namespace string) (count int, ok bool) {
	permissions, assignments, err := roleRows(c.roles)
	if err != nil || namespace == "" || !c.allConvert(permissions) {
		return 0, false
	}
	roles, holders := map[string]bool{}, map[string]bool{}
	note := func(role string) {
		if role = conv.TrimRoleNamePrefix(role); namespacing.NamespaceFromQualified(role) == namespace {
			roles[role] = true
		}
	}
	for _, row := range permissions {
		note(row[0])
	}
	for _, row := range assignments {
		of, err := subjectNamespace(row[0])
		if err != nil {
			return 0, false
		}
		if note(row[1]); of == namespace {
			holders[row[0]] = true
		}
	}
	return len(roles) + len(holders), true
}

func (c *grantCounter) allConvert(permissions [][]string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	met := make(map[permissionShape]bool, len(c.sound))
	for _, row := range permissions {
		// The host reads a built-in role's permissions from its code.
		if slices.Contains(authorization.BuiltInRoles, conv.TrimRoleNamePrefix(row[0])) {
			continue
		}
		shape := permissionShape{resource: withoutNames(row[1], row[3]), verb: row[2], domain: row[3]}
		if met[shape] {
			continue
		}
		if !c.sound[shape] && !converts(row) {
			return false
		}
		met[shape] = true
	}
	c.sound = met
	return true
}

func converts(row []string) bool {
	return fault.Contain(func() error {
		_, err := conv.CasbinPolicies(true, [][]string{row})
		return err
	}) == nil
}

// withoutNames replaces the plain names in a resource, since the host accepts all
// of them alike. A resource that is not of its own domain stays as it is.
func withoutNames(resource, domain string) string {
	var shape strings.Builder
	shape.Grow(len(resource))
	at := 0
	for segment := range strings.SplitSeq(resource, "/") {
		switch {
		case at == 0 && segment != domain:
			return resource
		case holdsName(domain, at) && isPlainName(segment):
			segment = "x"
		}
		if at > 0 {
			shape.WriteByte('/')
		}
		shape.WriteString(segment)
		at++
	}
	return shape.String()
}

// holdsName reports whether a segment of a domain's resources is one that users choose.
func holdsName(domain string, at int) bool {
	switch domain {
	case authorization.UsersDomain, authorization.RolesDomain, authorization.NamespacesDomain:
		return at == 1
	case authorization.GroupsDomain, authorization.BackupsDomain:
		return at == 2
	case authorization.NodesDomain:
		return at == 4
	case authorization.SchemaDomain, authorization.ReplicateDomain, authorization.AliasesDomain:
		return at == 2 || at == 4
	case authorization.DataDomain:
		return at == 2 || at == 4 || at == 6
	}
	return false
}

func isPlainName(name string) bool {
	for _, c := range []byte(name) {
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !letter && (c < '0' || c > '9') && strings.IndexByte("_-:.*@", c) < 0 {
			return false
		}
	}
	return name != ""
}
