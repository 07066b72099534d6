package settings

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/stores/location"
)

const byteOrderMark = '\uFEFF'

// blank is what editors and shells leave around a value.
func blank(r rune) bool { return unicode.IsSpace(r) || r == byteOrderMark }

func tidy(text string) string { return strings.TrimFunc(text, blank) }

func verbatim(into *string) func(string) error {
	return func(text string) error {
		*into = text
		return nil
	}
}

func clusterName(into *string) func(string) error {
	return func(text string) error {
		*into = text
		return fleet.CheckName("cluster name", text)
	}
}

// flag takes the words that the host takes for true. Unlike the host, it does
// not read every other word as false.
func flag(into *bool) func(string) error {
	return func(text string) error {
		switch strings.ToLower(text) {
		case "true", "on", "enabled", "1":
			*into = true
		case "false", "off", "disabled", "0":
			*into = false
		default:
			return fmt.Errorf("%.40q is neither true nor false", text)
		}
		return nil
	}
}

func duration(into *time.Duration, least, most time.Duration) func(string) error {
	return func(text string) (err error) {
		if *into, err = time.ParseDuration(text); err != nil {
			return fmt.Errorf("%.40q is not a duration: write a number and a unit, such as 500ms, 2s, 5m or 24h", text)
		}
		if *into < least || *into > most {
			return fmt.Errorf("%s is out of range: use %s to %s", *into, least, most)
		}
		return nil
	}
}

func count(into *int, most int) func(string) error {
	return func(text string) (err error) {
		if *into, err = strconv.Atoi(text); err != nil || *into < 1 || *into > most {
			return fmt.Errorf("%.40q is not a whole number from 1 to %d", text, most)
		}
		return nil
	}
}

// names splits at commas only, since a name may have spaces in it.
func names(into *[]string, most, mostBytes int) func(string) error {
	return func(text string) error {
		for name := range strings.SplitSeq(text, ",") {
			switch name = tidy(name); {
			case name == "":
			case len(name) > mostBytes:
				return fmt.Errorf("%.40q is longer than %d bytes: separate the names with commas", name, mostBytes)
			case len(*into) == most:
				return fmt.Errorf("it has more than %d names", most)
			default:
				*into = append(*into, name)
			}
		}
		return nil
	}
}

func size(into *int64, least int64) func(string) error {
	return func(text string) error {
		bytes, ok := ParseSize(text)
		if !ok || bytes < least {
			return fmt.Errorf("%.40q is not a size from %d to %s: write bytes, or a number and a unit, such as 64MiB", text, least, humanize.IBytes(maxSize))
		}
		*into = bytes
		return nil
	}
}

func storeList(into *string) func(string) error {
	return func(text string) error {
		if _, err := location.Parse(text); err != nil {
			return err
		}
		*into = text
		return nil
	}
}
