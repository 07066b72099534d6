package grace

import (
	"net/url"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
)

// Options are what a DELETE may say beside the name.
type Options struct {
	// Grace is nil if it is not given.
	Grace *time.Duration
	Erase bool
}

// NamesOption reports whether a parameter looks meant as grace or erase.
func NamesOption(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "grace") || strings.Contains(name, "erase") || strings.Contains(name, "erasure")
}

// ParseOptions reads a query. It refuses whatever looks like an option and is not
// one, because a request that lost its grace would destroy what it meant to keep.
func ParseOptions(query string) (Options, error) {
	given := map[string]string{}
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name, value = unescape(name), unescape(value)
		before, repeated := given[name]
		switch {
		case name != "grace" && name != "erase":
			if NamesOption(name) || hidesOption(value) {
				return Options{}, fault.Invalid.Errorf("the parameter %.60q is not read as it is written, and nothing was changed: write ?grace=72h or ?erase=true, with & between parameters", name)
			}
		case repeated && before != value:
			return Options{}, fault.Invalid.Errorf("%s is both %.40q and %.40q, and nothing was changed: give one", name, before, value)
		default:
			given[name] = value
		}
	}
	return optionsOf(given)
}

// hidesOption finds one that a wrong separator has made part of another's value.
func hidesOption(value string) bool {
	name, _, found := strings.Cut(value, "=")
	return found && strings.ContainsAny(name, "?;&, ") && NamesOption(name)
}

func optionsOf(given map[string]string) (o Options, err error) {
	if text, ok := given["grace"]; ok {
		period, err := time.ParseDuration(text)
		if err != nil || period < 0 || period > deletion.MaxGrace {
			return Options{}, fault.Invalid.Errorf("grace is %.40q, and nothing was changed: write a number and a unit, such as 90m or 72h, from 0 to 720h (30 days)", text)
		}
		o.Grace = &period
	}
	if text, ok := given["erase"]; ok {
		if o.Erase = strings.EqualFold(text, "true"); !o.Erase && !strings.EqualFold(text, "false") {
			return Options{}, fault.Invalid.Errorf("erase is %.40q, and nothing was changed: write true or false", text)
		}
	}
	if o.Erase && o.asksForGrace() {
		return Options{}, fault.Invalid.Errorf("an erasure has no grace period, and nothing was changed: leave out grace or erase")
	}
	return o, nil
}

func (o Options) asksForGrace() bool { return o.Grace != nil && *o.Grace > 0 }

// Plain reports whether a node that ignores the options still does what they ask.
func (o Options) Plain() bool { return !o.Erase && !o.asksForGrace() }

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}
