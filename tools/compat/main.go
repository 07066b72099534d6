// Command compat fails if the checkout breaks what a release promised: its
// exported Go API, its routes and JSON fields, its commands and flags, its
// settings and its metrics. Its argument is a folder with the release's source.
//
// Each side is reduced to a set of one-line promises, and every promise of the
// release must still be made.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: compat RELEASE-FOLDER")
		os.Exit(2)
	}
	if err := run(os.Args[1], "."); err != nil {
		fmt.Fprintln(os.Stderr, "compat:", err)
		os.Exit(1)
	}
}

func run(release, checkout string) error {
	var failed error
	for _, part := range []struct {
		name    string
		compare func(release, checkout string) (before, after []string, err error)
	}{
		{"the Go API", goPromises},
		{"the OpenAPI file", onBoth(routePromises)},
		{"commands and flags", onBoth(commandPromises)},
		{"settings", onBoth(settingPromises)},
		{"metrics", onBoth(metricPromises)},
	} {
		before, after, err := part.compare(release, checkout)
		if err == nil && len(before) == 0 {
			err = errors.New("the release promises nothing, so the check no longer reads it")
		}
		if lost := broken(before, after); err == nil && len(lost) > 0 {
			err = fmt.Errorf("these no longer hold:\n\t%s", strings.Join(lost, "\n\t"))
		}
		if err != nil {
			failed = errors.Join(failed, fmt.Errorf("%s: %w", part.name, err))
			continue
		}
		fmt.Printf("%s: all %d promises of the release hold\n", part.name, len(before))
	}
	return failed
}

func onBoth(read func(folder string) ([]string, error)) func(release, checkout string) ([]string, []string, error) {
	return func(release, checkout string) ([]string, []string, error) {
		before, beforeErr := read(release)
		after, afterErr := read(checkout)
		return before, after, errors.Join(beforeErr, afterErr)
	}
}

// broken returns the promises that were made before and are not made after.
func broken(before, after []string) []string {
	after = slices.Sorted(slices.Values(after))
	return slices.DeleteFunc(slices.Sorted(slices.Values(before)), func(promise string) bool {
		_, kept := slices.BinarySearch(after, promise)
		return kept
	})
}
