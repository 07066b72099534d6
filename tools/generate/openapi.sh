#!/usr/bin/env bash
# Writes the REST server, its payloads and the client's calls from openapi-specs/drover.yaml.
set -euo pipefail
cd "$(dirname "$0")/../.."

version=v0.33.1
swagger=(go run "github.com/go-swagger/go-swagger/cmd/swagger@$version")
if [[ $(swagger version 2>/dev/null) == *"$version"* ]]; then swagger=(swagger); fi

rm -rf adapters/generated && mkdir adapters/generated
"${swagger[@]}" generate server --quiet --name drover --spec openapi-specs/drover.yaml --keep-spec-order \
  --config-file tools/generate/layout.yaml --target adapters/generated \
  --model-package payload --server-package server --api-package routes \
  --principal github.com/weaviate/weaviate/entities/models.Principal
