package gateway

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/usecases/gate"
)

// What peers add to a client's request and to its answer, as REST headers and as
// gRPC metadata. Neither the host nor a client ever sees them.
const (
	// claimHeader has a value "namespace/epoch/incarnation" for each namespace.
	claimHeader = "Drover-Claim"
	claimKey    = "drover-claim"
	// tokenHeader proves that a peer sent the claims, where the peer listener cannot.
	tokenHeader = "Drover-Token"
	tokenKey    = "drover-token"
	// misdirectedHeader on an answer says that its sender is not the owner.
	misdirectedHeader = "Drover-Misdirected"
	misdirectedKey    = "drover-misdirected"
)

func encodeClaims(claims gate.Claims) []string {
	values := make([]string, 0, len(claims))
	for namespace, claim := range claims {
		values = append(values, fmt.Sprintf("%s/%d/%s", namespace, claim.Epoch, claim.Incarnation))
	}
	return values
}

// decodeClaims never returns nil, which would mean that no peer sent the request.
func decodeClaims(values []string) gate.Claims {
	claims := gate.Claims{}
	for _, value := range values {
		namespace, rest, _ := strings.Cut(value, "/")
		number, incarnation, _ := strings.Cut(rest, "/")
		if epoch, err := strconv.ParseUint(number, 10, 64); err == nil {
			claims[namespace] = custody.Claim{Incarnation: incarnation, Epoch: epoch}
		}
	}
	return claims
}
