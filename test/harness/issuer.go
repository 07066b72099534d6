package harness

import (
	"context"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/weaviate/mockoidc"
)

// Issuer is an OIDC provider that runs in this program.
type Issuer struct{ server *mockoidc.MockOIDC }

// StartIssuer serves until the fleet closes. Call it in Spec.Prepare, and return its Env.
func (f *Fleet) StartIssuer(ctx context.Context) (*Issuer, error) {
	server, err := mockoidc.NewServer(nil)
	if err != nil {
		return nil, fmt.Errorf("making an OIDC issuer: %w", err)
	}
	listener, err := f.Listen(ctx)
	if err != nil {
		return nil, err
	}
	if err := server.Start(listener, nil); err != nil {
		return nil, fmt.Errorf("starting an OIDC issuer: %w", err)
	}
	f.mocks = append(f.mocks, server.Server)
	return &Issuer{server}, nil
}

// Env holds the settings that make a node trust the issuer.
func (i *Issuer) Env() Env {
	return Env{
		"AUTHENTICATION_OIDC_ENABLED":                "true",
		"AUTHENTICATION_OIDC_ISSUER":                 i.server.Issuer(),
		"AUTHENTICATION_OIDC_CLIENT_ID":              i.server.ClientID,
		"AUTHENTICATION_OIDC_USERNAME_CLAIM":         "sub",
		"AUTHENTICATION_OIDC_NAMESPACE_CLAIM":        "namespace",
		"AUTHENTICATION_OIDC_GLOBAL_PRINCIPAL_CLAIM": "global",
	}
}

// Token returns a token for a subject of a namespace, to use as a client's key.
func (i *Issuer) Token(namespace, subject string) (string, error) {
	return i.server.Keypair.SignJWT(struct {
		jwt.RegisteredClaims
		Namespace string `json:"namespace"`
	}{jwt.RegisteredClaims{
		Issuer: i.server.Issuer(), Subject: subject, Audience: jwt.ClaimStrings{i.server.ClientID},
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour)),
	}, namespace})
}
