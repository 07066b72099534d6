package host

import (
	"maps"
	"slices"
	"strings"

	"github.com/weaviate/weaviate/usecases/auth/authentication"
	"github.com/weaviate/weaviate/usecases/auth/authorization/conv"
	"github.com/weaviate/weaviate/usecases/schema/namespacing"

	"github.com/droverdb/drover/entities/catalog"
)

// SetOperatorGroups names the OIDC groups that no namespace's users are in, so that
// a destination need not give them the same access. Call it before any catalog is read.
func (h *Host) SetOperatorGroups(groups []string) { h.operatorGroups = groups }

// readOIDC returns how this node admits a namespace's OIDC users, or nil if it admits none.
func (h *Host) readOIDC(table roleTable) *catalog.OIDC {
	settings := &h.state.ServerConfig.Config
	oidc := settings.Authentication.OIDC
	if !oidc.Enabled {
		return nil
	}
	out := &catalog.OIDC{
		Issuer: oidc.Issuer.Get(), UsernameClaim: oidc.UsernameClaim.Get(), NamespaceClaim: oidc.NamespaceClaim.Get(), GroupsClaim: oidc.GroupsClaim.Get(),
		Groups: map[string][]catalog.Permission{},
	}
	if !oidc.SkipClientIDCheck.Get() {
		out.ClientID = oidc.ClientID.Get()
	}
	for subject, roles := range table.held {
		group, isGroup := strings.CutPrefix(subject, conv.OIDC_GROUP_NAME_PREFIX)
		// The host refuses a namespace's user who is in a root group.
		if !isGroup || out.GroupsClaim == "" || slices.Contains(settings.Authorization.Rbac.RootGroups, group) {
			continue
		}
		for _, role := range roles {
			if permissions := table.permissions[role]; len(permissions) > 0 && namespacing.NamespaceFromQualified(role) == "" {
				out.Groups[group] = append(out.Groups[group], permissions...)
			}
		}
	}
	return out
}

// checkAccess finds what an OIDC user of the namespace could do on the origin
// and could not here. Only tokens say who is in a group, so every group counts
// that the origin has sent.
func (c Catalogs) checkAccess(b *blockers, want catalog.Catalog) {
	there := want.OIDC
	if there == nil || there.NamespaceClaim == "" {
		return
	}
	groups := slices.Sorted(maps.Keys(there.Groups))
	var users string
	if len(groups) > 0 {
		users = "group " + groups[0]
	}
	for _, subject := range slices.Backward(slices.Sorted(maps.Keys(want.Assignments))) {
		if user, kind, _, _ := conv.SubjectNamespace(subject); kind == authentication.AuthTypeOIDC {
			users = "user " + user
		}
	}
	if users == "" {
		return
	}
	table, err := c.host.catalogs.rolesOf("")
	if err != nil {
		b.add("roles_unreadable", "see the destination's log", "%v", err)
		return
	}
	here := c.host.readOIDC(table)
	if here == nil {
		b.add("oidc_differs", "set OIDC up there as on the origin", "OIDC %.200q would lose access: AUTHENTICATION_OIDC_ENABLED is off on the destination", users)
		return
	}
	compare := func(setting, origin, destination string) {
		if origin != destination {
			b.add("oidc_differs", "give both the same", "OIDC %.200q would lose access: %s is %.200q on the origin and %.200q on the destination", users, setting, origin, destination)
		}
	}
	compare("AUTHENTICATION_OIDC_ISSUER", there.Issuer, here.Issuer)
	compare("AUTHENTICATION_OIDC_USERNAME_CLAIM", there.UsernameClaim, here.UsernameClaim)
	compare("AUTHENTICATION_OIDC_NAMESPACE_CLAIM", there.NamespaceClaim, here.NamespaceClaim)
	if here.ClientID != "" {
		compare("AUTHENTICATION_OIDC_CLIENT_ID", there.ClientID, here.ClientID)
	}
	if len(groups) > 0 {
		users = "group " + groups[0]
		compare("AUTHENTICATION_OIDC_GROUPS_CLAIM", there.GroupsClaim, here.GroupsClaim)
	}
	const orExempt = "; if no namespace's users are in it, add it to DROVER_OPERATOR_GROUPS on the origin"
	for _, group := range groups {
		switch {
		case slices.Contains(c.host.state.ServerConfig.Config.Authorization.Rbac.RootGroups, group):
			b.add("group_access", "take it out there, or revoke its roles on the origin"+orExempt,
				"the destination has OIDC group %.200q in AUTHORIZATION_RBAC_ROOT_GROUPS, and so refuses a namespace's users who are in it", group)
		case slices.ContainsFunc(there.Groups[group], func(p catalog.Permission) bool { return !slices.Contains(here.Groups[group], p) }):
			b.add("group_access", "give it the same roles there, by assignment or in AUTHORIZATION_RBAC_READONLY_GROUPS, or revoke them on the origin"+orExempt,
				"OIDC group %.200q has permissions on the origin that it lacks on the destination, and users of the namespace may be in it", group)
		}
	}
}
