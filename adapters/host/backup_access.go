package host

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/weaviate/weaviate/usecases/auth/authentication/apikey"
	"github.com/weaviate/weaviate/usecases/auth/authorization"
	"github.com/weaviate/weaviate/usecases/auth/authorization/rbac"
	"github.com/weaviate/weaviate/usecases/schema/namespacing"

	"github.com/droverdb/drover/adapters/host/internal/backups"
	"github.com/droverdb/drover/entities/catalog"
)

// backupRoles is how the host writes its RBAC into a backup.
type backupRoles struct {
	Permissions [][]string `json:"roles_policies"`
	Assignments [][]string `json:"grouping_policies"`
	Version     int        `json:"version"`
}

// readBackupAccess gives a catalog its namespace's users and roles out of a
// backup, which may hold everybody's.
func (h *Host) readBackupAccess(found *backups.Backup, c *catalog.Catalog) error {
	users, roles := apikey.DBUserSnapshot{Version: apikey.SnapshotVersion}, backupRoles{Version: rbac.SnapshotVersionLatest}
	if err := errors.Join(unmarshalIfAny(found.Users, &users), unmarshalIfAny(found.Roles, &roles)); err != nil {
		return err
	}
	if users.Version != apikey.SnapshotVersion || roles.Version != rbac.SnapshotVersionLatest {
		return fmt.Errorf("they have formats %d and %d, which Drover does not read", users.Version, roles.Version)
	}
	keys := keyTable{lock: &sync.RWMutex{}, users: &users.Data.Users, hashes: &users.Data.SecureKeyStorageById, revoked: &users.Data.UserKeyRevoked}
	c.Users = keys.usersOf(c.Namespace, slices.Sorted(maps.Keys(users.Data.Users)))

	table, err := tableOf(roles.Permissions, roles.Assignments)
	if err != nil {
		return err
	}
	here, err := h.catalogs.rolesOf("")
	if err != nil {
		return err
	}
	// The host makes its own roles at each start, and a backup may leave out what they allow.
	for _, role := range authorization.BuiltInRoles {
		table.permissions[role] = here.permissions[role]
	}
	for subject, held := range table.held {
		// Roles that waited for a user who does not come would go to the next of that name.
		id, isDB := strings.CutPrefix(subject, "db:")
		_, comes := slices.BinarySearchFunc(c.Users, id, func(u catalog.User, id string) int { return strings.Compare(u.ID, id) })
		// Only a node's settings give the first two.
		held = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(held))), func(role string) bool {
			of := namespacing.NamespaceFromQualified(role)
			return role == authorization.Root || role == authorization.ReadOnly || of != "" && of != c.Namespace
		})
		table.held[subject] = held
		if of, err := subjectNamespace(subject); err != nil || of != c.Namespace || isDB && !comes || len(held) == 0 {
			delete(table.held, subject)
		}
	}
	return table.fill(c)
}
