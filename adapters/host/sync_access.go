package host

import (
	"context"
	"fmt"
	"slices"

	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/usecases/auth/authorization"

	"github.com/droverdb/drover/entities/catalog"
)

// syncUsers deletes and creates a user that differs in anything. Creating over
// the old one would leave the host's cache of its key, and lock it out.
func (c Catalogs) syncUsers(ctx context.Context, have, want catalog.Catalog) error {
	missing := make(map[string]catalog.User, len(want.Users))
	for _, user := range want.Users {
		missing[user.ID] = user
	}
	for _, user := range have.Users {
		if missing[user.ID].Equal(user) {
			delete(missing, user.ID)
		} else if err := applyJSON(ctx, c.host, api.ApplyRequest_TYPE_DELETE_USER, "", &api.DeleteUsersRequest{UserId: user.ID, Version: api.DynUserLatestCommandPolicyVersion}); err != nil {
			return fmt.Errorf("delete user %s: %w", user.ID, err)
		}
	}
	for _, user := range missing {
		if err := c.createUser(ctx, want.Namespace, user); err != nil {
			return fmt.Errorf("copy user %s: %w", user.ID, err)
		}
	}
	return nil
}

func (c Catalogs) createUser(ctx context.Context, namespace string, user catalog.User) error {
	const version = api.DynUserLatestCommandPolicyVersion
	err := applyJSON(ctx, c.host, api.ApplyRequest_TYPE_UPSERT_USER, "", &api.CreateUsersRequest{
		UserId: user.ID, SecureHash: user.Hash, UserIdentifier: user.Identifier, ApiKeyFirstLetters: user.KeyPrefix,
		CreatedAt: user.CreatedAt, Namespace: namespace, Version: version,
	})
	if err == nil && (user.Revoked || !user.Active) {
		err = applyJSON(ctx, c.host, api.ApplyRequest_TYPE_SUSPEND_USER, "", &api.SuspendUserRequest{UserId: user.ID, RevokeKey: user.Revoked, Version: version})
	}
	if err == nil && user.Revoked && user.Active {
		err = applyJSON(ctx, c.host, api.ApplyRequest_TYPE_ACTIVATE_USER, "", &api.ActivateUsersRequest{UserId: user.ID, Version: version})
	}
	return err
}

// syncRoles deletes and creates a role that differs, since the host's update
// only adds. Deleting takes the role's assignments with it.
func (c Catalogs) syncRoles(ctx context.Context, have, want catalog.Catalog) error {
	var stale []string
	for role, permissions := range have.Roles {
		if wanted, ok := want.Roles[role]; !ok || !slices.Equal(permissions, wanted) {
			stale = append(stale, role)
		}
	}
	if len(stale) > 0 {
		if err := applyJSON(ctx, c.host, api.ApplyRequest_TYPE_DELETE_ROLES, "", &api.DeleteRolesRequest{Roles: stale}); err != nil {
			return fmt.Errorf("delete roles: %w", err)
		}
	}
	fresh := map[string][]authorization.Policy{}
	for role, permissions := range want.Roles {
		if _, ok := have.Roles[role]; ok && !slices.Contains(stale, role) {
			continue
		}
		fresh[role] = make([]authorization.Policy, len(permissions))
		for i, p := range permissions {
			fresh[role][i] = authorization.Policy{Resource: p.Resource, Verb: p.Verb, Domain: p.Domain}
		}
	}
	if len(fresh) > 0 {
		if err := applyJSON(ctx, c.host, api.ApplyRequest_TYPE_UPSERT_ROLES_PERMISSIONS, "", &api.CreateRolesRequest{Roles: fresh, Version: api.RBACLatestCommandPolicyVersion}); err != nil {
			return fmt.Errorf("copy roles: %w", err)
		}
	}
	held := make(map[string][]string, len(have.Assignments))
	for subject, roles := range have.Assignments {
		held[subject] = except(roles, stale)
	}
	return c.syncAssignments(ctx, held, want.Assignments)
}

func (c Catalogs) syncAssignments(ctx context.Context, have, want map[string][]string) error {
	const version = api.RBACAssignRevokeLatestCommandPolicyVersion
	for subject, roles := range have {
		if extra := except(roles, want[subject]); len(extra) > 0 {
			if err := applyJSON(ctx, c.host, api.ApplyRequest_TYPE_REVOKE_ROLES_FOR_USER, "", &api.RevokeRolesForUserRequest{User: subject, Roles: extra, Version: version}); err != nil {
				return fmt.Errorf("revoke roles from %q: %w", subject, err)
			}
		}
	}
	for subject, roles := range want {
		if missing := except(roles, have[subject]); len(missing) > 0 {
			if err := applyJSON(ctx, c.host, api.ApplyRequest_TYPE_ADD_ROLES_FOR_USER, "", &api.AddRolesForUsersRequest{User: subject, Roles: missing, Version: version}); err != nil {
				return fmt.Errorf("assign roles to %q: %w", subject, err)
			}
		}
	}
	return nil
}

func except(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}
