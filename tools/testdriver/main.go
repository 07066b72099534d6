// Command testdriver says how the acceptance tests will run their nodes, which
// `go test` shows only for a package that fails.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/droverdb/drover/test/harness"
)

func main() {
	driver, err := harness.DefaultDriver(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, "testdriver:", err)
		os.Exit(1)
	}
	fmt.Println("acceptance tests, with the nodes as", driver)
}
