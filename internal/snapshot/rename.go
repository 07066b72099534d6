package snapshot

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/catalog"
)

// dataTypes finds a property's types in a definition. In a text, its quotes would be escaped.
var dataTypes = regexp.MustCompile(`"dataType":\[[^\]]*\]`)

// Renamed returns the snapshot as a new customer of another name would have it.
// DB users do not come, because a key belongs to one user. Files hold no
// namespace's name, and stay as they are.
func (m Manifest) Renamed(namespace string) Manifest {
	from := m.Catalog
	if namespace == from.Namespace {
		return m
	}
	r := renamer{from: from.Namespace + ":", to: namespace + ":"}
	to := catalog.Catalog{
		Namespace: namespace, State: from.State, OIDC: from.OIDC, Aliases: map[string]string{}, Assignments: map[string][]string{},
		Roles: map[string][]catalog.Permission{}, GlobalRoles: map[string][]catalog.Permission{},
	}
	for _, collection := range from.Collections {
		to.Collections = append(to.Collections, r.collection(collection))
	}
	for alias, collection := range from.Aliases {
		to.Aliases[r.name(alias)] = r.name(collection)
	}
	for role, permissions := range from.Roles {
		to.Roles[r.name(role)] = r.permissions(permissions)
	}
	for subject, roles := range from.Assignments {
		user, isOIDC := strings.CutPrefix(subject, "oidc:")
		if !isOIDC {
			continue
		}
		held := make([]string, len(roles))
		for i, role := range roles {
			held[i] = r.name(role)
			if permissions, global := from.GlobalRoles[role]; global {
				to.GlobalRoles[role] = permissions
			}
		}
		slices.Sort(held)
		to.Assignments["oidc:"+r.name(user)] = held
	}
	m.Catalog, m.Info.Namespace, m.Shards = to, namespace, slices.Clone(m.Shards)
	for i := range m.Shards {
		m.Shards[i].Shard.Collection = r.name(m.Shards[i].Shard.Collection)
	}
	return m
}

// renamer has two namespaces' names, each with its separator.
type renamer struct{ from, to string }

func (r renamer) name(qualified string) string {
	if short, ok := strings.CutPrefix(qualified, r.from); ok {
		return r.to + short
	}
	return qualified
}

// collection edits the JSON in place, because definitions are compared byte for byte.
func (r renamer) collection(c catalog.Collection) catalog.Collection {
	field := func(document json.RawMessage, key string) json.RawMessage {
		return bytes.Replace(document, []byte(`"`+key+`":"`+r.from), []byte(`"`+key+`":"`+r.to), 1)
	}
	c.Name = r.name(c.Name)
	c.Definition = dataTypes.ReplaceAllFunc(field(c.Definition, "class"), func(types []byte) []byte {
		return bytes.ReplaceAll(types, []byte(`"`+r.from), []byte(`"`+r.to))
	})
	if c.Sharding != nil {
		c.Sharding = field(c.Sharding, "indexID")
	}
	return c
}

// permissions renames the parts of each resource where the host puts a namespace.
func (r renamer) permissions(permissions []catalog.Permission) []catalog.Permission {
	renamed := slices.Clone(permissions)
	for i, p := range renamed {
		parts := strings.Split(p.Resource, "/")
		for n := 1; n < len(parts); n++ {
			if n == 1 && (parts[0] == "users" || parts[0] == "roles") || n == 2 && parts[1] == "collections" || n == 4 && parts[3] == "aliases" {
				parts[n] = r.name(parts[n])
			}
		}
		renamed[i].Resource = strings.Join(parts, "/")
	}
	slices.SortFunc(renamed, func(a, b catalog.Permission) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Verb, b.Verb), cmp.Compare(a.Domain, b.Domain))
	})
	return renamed
}

// UnfinishedReindexes names the shards in which the host has begun to rebuild an
// index and has not tidied up. Its record of that names the collection, so a node
// that starts with a renamed copy would take up that work on the original.
func (m Manifest) UnfinishedReindexes() (shards []string) {
	for _, image := range m.Shards {
		has := map[string]bool{}
		for _, file := range image.Files {
			has[file.Path] = true
		}
		for file := range has {
			if folder, name := path.Split(file); name == "payload.mig" && !has[folder+"tidied.mig"] {
				shards = append(shards, image.Shard.String())
				break
			}
		}
	}
	return shards
}
