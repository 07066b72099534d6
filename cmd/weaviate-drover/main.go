// Command weaviate-drover is Weaviate with the Drover plugin linked in. It
// takes Weaviate's flags, settings and data folder, and with the plugin off it
// is stock Weaviate.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/droverdb/drover/adapters/host"
	"github.com/droverdb/drover/adapters/settings"
)

func main() {
	err := run(os.Args[1:])
	if err == nil || errors.Is(err, host.ErrHelp) {
		return
	}
	if !errors.Is(err, host.ErrUsage) {
		fmt.Fprintln(os.Stderr, "weaviate-drover:", err)
	}
	os.Exit(1)
}

func run(args []string) error {
	server, err := host.NewServer(args)
	if err != nil {
		return err
	}
	config, err := settings.Load(func(name string) (string, bool) {
		if name == "DROVER_ENABLED" && server.DroverFlag() {
			return "true", true
		}
		return os.LookupEnv(name)
	})
	if err != nil {
		return err
	}
	if !config.Enabled {
		if err := server.RefuseIfMoving(); err != nil {
			return err
		}
		server.StartStock()
		return server.Serve()
	}
	if err := startPlugin(server, config); err != nil {
		return err
	}
	return server.Serve()
}
