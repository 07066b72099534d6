package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Commands, settings and metrics are read from the manual's reference pages.
// Tests hold each of those to the programs, in the release and in the checkout.
var (
	commandHeading = regexp.MustCompile(`^## (drover [a-z-]+|Flags of every command)`)
	flagLine       = regexp.MustCompile(`^  (?:(-\w), |    )(--[a-z-]+)( \w+)?  (?:.*\(default ("[^"]*"|[\w.]+)\)$)?`)
	settingRow     = regexp.MustCompile("(?m)^\\| `(DROVER_\\w+)` \\|([^|]*)\\|([^|]*)\\|")
	metricRow      = regexp.MustCompile("(?m)^\\| `(drover_\\w+)` \\|([^|]*)\\|([^|]*)\\|")
)

func page(folder, name string) (string, error) {
	text, err := os.ReadFile(filepath.Join(folder, "docs", name))
	return string(text), err
}

func commandPromises(folder string) (promises []string, err error) {
	text, err := page(folder, "commands.md")
	command := ""
	for line := range strings.SplitSeq(text, "\n") {
		if heading := commandHeading.FindStringSubmatch(line); heading != nil {
			command = heading[1]
			promises = append(promises, command)
		} else if flag := flagLine.FindStringSubmatch(line); flag != nil {
			promises = append(promises, fmt.Sprintf("%s: %s, with a value: %t, by default [%s]", command, flag[2], flag[3] != "", flag[4]))
			if flag[1] != "" {
				promises = append(promises, fmt.Sprintf("%s: %s is %s", command, flag[1], flag[2]))
			}
		}
	}
	return promises, err
}

func settingPromises(folder string) ([]string, error) {
	return rowPromises(folder, "settings.md", settingRow, "by default")
}

func metricPromises(folder string) ([]string, error) {
	return rowPromises(folder, "metrics.md", metricRow, "with the labels")
}

// rowPromises reads rows of a name, a detail, and whether a proxy has it too.
func rowPromises(folder, name string, row *regexp.Regexp, detail string) (promises []string, err error) {
	text, err := page(folder, name)
	for _, cells := range row.FindAllStringSubmatch(text, -1) {
		promises = append(promises, fmt.Sprintf("%s, %s [%s]", cells[1], detail, strings.TrimSpace(cells[2])))
		if strings.TrimSpace(cells[3]) == "yes" {
			promises = append(promises, cells[1]+" on a proxy")
		}
	}
	return promises, err
}
