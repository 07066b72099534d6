// Command drover is the operator's command line, and the front proxy.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/droverdb/drover/adapters/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Run(ctx, cli.Process(), proxyCommand())
	stop()
	os.Exit(code)
}
