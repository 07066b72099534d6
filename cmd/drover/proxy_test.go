package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/adapters/cli"
)

func TestTheProxysWrongArgumentsHaveTheDocumentedExitCode(t *testing.T) {
	const listeners = "proxy --listen 127.0.0.1:0 --grpc-listen 127.0.0.1:0 "
	for line, says := range map[string]string{
		"proxy":                             "--listen",
		listeners + "--tls-cert-file c.pem": "--tls-key-file",
		listeners + "--shutdown-timeout 0s": "--shutdown-timeout",
		listeners + "--log-level loud":      "--log-level",
		listeners + "--metrics-listen 2112": "HOST:PORT",
		listeners:                           "DROVER_PEERS",
	} {
		t.Setenv("DROVER_PEERS", "")
		var stderr strings.Builder
		env := cli.Environment{Args: strings.Fields(line), Getenv: func(string) string { return "" }, Stdout: io.Discard, Stderr: &stderr, Columns: func() int { return 0 }}
		assert.Equal(t, 2, cli.Run(t.Context(), env, proxyCommand()), line)
		assert.Contains(t, stderr.String(), says)
	}
}
