// Package spec carries the OpenAPI file that the REST server routes by.
package spec

import _ "embed"

//go:embed drover.yaml
var document string

// Document returns the OpenAPI file.
func Document() []byte { return []byte(document) }
