package gateway

import (
	"context"
	"encoding/base64"
	"strings"

	"github.com/golang-jwt/jwt/v5"
	"github.com/weaviate/weaviate/usecases/auth/authentication/apikey/keys"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/locator"
)

const bearerPrefix = "Bearer "

// Credentials is what a gateway can find out about tokens.
type Credentials interface {
	// IssuesKeys says whether the host takes a token in the form of a DB user's
	// key to be one.
	IssuesKeys() bool
	// NamespaceClaims are the OIDC claims that may name a token's namespace.
	NamespaceClaims() []string
	// Screen is false for a token that the host behind this gateway will refuse.
	// Otherwise it returns the token's namespace, if it knows of one.
	Screen(token string) (namespace string, ok bool)
	// Confirm is true for a token that a host accepts, and false for one that
	// requests of no namespace are refused with.
	Confirm(ctx context.Context, token string) (bool, error)
}

// identify finds whose token this is, for routing only. It is false if the host
// will refuse the token, so that the rest of the request need not be read.
func (g *Gateway) identify(token string) (locator.Subject, bool) {
	credentials := g.options.Credentials
	if _, identifier, err := keys.DecodeApiKey(token); err == nil && credentials.IssuesKeys() {
		return locator.Subject{Key: identifier}, true
	}
	if namespace := peekNamespace(token, credentials.NamespaceClaims()); namespace != "" {
		return locator.Subject{Namespace: namespace}, true
	}
	// The host reads some tokens that the peek cannot, so it has the last word.
	namespace, ok := credentials.Screen(token)
	return locator.Subject{Namespace: namespace}, ok
}

// peekNamespace does not verify the token: a former origin may be unable to.
func peekNamespace(token string, claimNames []string) string {
	if len(claimNames) == 0 || strings.Count(token, ".") != 2 {
		return ""
	}
	claims := jwt.MapClaims{}
	if _, _, err := jwt.NewParser().ParseUnverified(token, claims); err != nil {
		return ""
	}
	for _, name := range claimNames {
		if namespace, _ := claims[name].(string); fleet.CheckNamespace(namespace) == nil {
			return namespace
		}
	}
	return ""
}

// unknownKey is an Authorization value with a well-formed key. No user has it,
// because the host's identifiers are base64 and have no dots.
func unknownKey() string {
	identifier, secret := strings.Repeat(".", keys.UserIdentifierBytesBase64Length), strings.Repeat(".", keys.RandomBytesBase64Length)
	return bearerPrefix + base64.StdEncoding.EncodeToString([]byte(identifier+"_"+secret+"_"+keys.DynUserIdentifier))
}
