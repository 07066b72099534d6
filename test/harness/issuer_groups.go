package harness

import (
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// TokenInGroups is Token for a member of groups, which it lists in the claim
// "groups". Nodes read that only if AUTHENTICATION_OIDC_GROUPS_CLAIM names it.
func (i *Issuer) TokenInGroups(namespace, subject string, groups ...string) (string, error) {
	return i.server.Keypair.SignJWT(struct {
		jwt.RegisteredClaims
		Namespace string   `json:"namespace"`
		Groups    []string `json:"groups"`
	}{jwt.RegisteredClaims{
		Issuer: i.server.Issuer(), Subject: subject, Audience: jwt.ClaimStrings{i.server.ClientID},
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour)),
	}, namespace, groups})
}
