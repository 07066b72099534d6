package host

import (
	"context"
)

// NamespaceClaim returns the OIDC claim that names a token's namespace, or "" if
// OIDC is off. It can change at run time.
func (h *Host) NamespaceClaim() string {
	oidc := &h.state.ServerConfig.Config.Authentication.OIDC
	if !oidc.Enabled || oidc.NamespaceClaim == nil {
		return ""
	}
	return oidc.NamespaceClaim.Get()
}

// Credentials is the host's authentication as the gateway sees it.
type Credentials struct{ host *Host }

// Credentials returns the gateway's view of the host's authentication.
func (h *Host) Credentials() Credentials { return Credentials{host: h} }

// IssuesKeys reports whether DB users are on.
func (c Credentials) IssuesKeys() bool {
	return c.host.state.ServerConfig.Config.Authentication.DBUsers.Enabled
}

// NamespaceClaims returns the host's one claim, if OIDC is on.
func (c Credentials) NamespaceClaims() []string {
	if claim := c.host.NamespaceClaim(); claim != "" {
		return []string{claim}
	}
	return nil
}

// Screen authenticates a token, and returns the namespace that it is confined to.
func (c Credentials) Screen(token string) (namespace string, ok bool) {
	principal, err := c.host.Authenticate(token)
	if err != nil || principal == nil {
		return "", false
	}
	return principal.Namespace, true
}

// Confirm is always true: on a node only screened tokens meet conflicts.
func (Credentials) Confirm(context.Context, string) (bool, error) { return true, nil }

// CollectionNames returns the qualified name of every collection that this node
// has applied.
func (h *Host) CollectionNames() []string {
	return h.state.DB.ListClasses(context.Background())
}
