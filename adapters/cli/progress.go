package cli

import (
	"fmt"
	"strings"
	"time"
)

const (
	barCells = 20
	// plainEvery is how often a log gets a line while only the numbers change.
	plainEvery = 5 * time.Second
	// rateWindow is how far back the rate looks.
	rateWindow = 5 * time.Second
)

// frame is the state of some work at one moment.
type frame struct {
	phase string
	// detail is numbers other than bytes.
	detail      string
	done, total int64
	// notices are printed once each, for as long as they last.
	notices []string
}

type sample struct {
	at   time.Time
	done int64
}

// progress shows frames: as a bar on a terminal, and as plain lines otherwise.
type progress struct {
	out printer
	// columns returns 0 where there is no terminal.
	columns func() int

	last    frame
	printed time.Time
	samples []sample
	drawn   bool
}

func (s *session) newProgress() *progress {
	if s.format == formatJSON {
		return &progress{out: s.errs, columns: func() int { return 0 }}
	}
	return &progress{out: s.out, columns: s.env.Columns}
}

func (p *progress) show(f frame, now time.Time) {
	text := p.describe(f, now)
	columns := p.columns()
	if columns == 0 && (f.phase != p.last.phase || now.Sub(p.printed) >= plainEvery) {
		p.out.line("%s", text)
		p.printed = now
	}
	for _, notice := range f.notices {
		if !strings.Contains(strings.Join(p.last.notices, "\n"), notice) {
			p.note(notice)
		}
	}
	p.last = f
	if columns == 0 {
		return
	}
	if f.total > 0 && columns >= 4*barCells {
		filled := int(barCells * f.fraction())
		text = "[" + strings.Repeat("=", filled) + strings.Repeat(" ", barCells-filled) + "] " + text
	}
	// A line that wrapped could not be drawn over.
	fmt.Fprintf(p.out.w, "\r\x1b[K%.*s", columns-1, clean(text))
	p.drawn = true
}

func (f frame) fraction() float64 { return min(max(float64(f.done)/float64(f.total), 0), 1) }

func (p *progress) describe(f frame, now time.Time) string {
	parts := []string{f.phase}
	if f.total > 0 {
		parts = append(parts, fmt.Sprintf("%d%%", int(100*f.fraction())), size(f.done)+"/"+size(f.total))
		if rate := p.rate(f.done, now); rate >= 1 && f.done < f.total {
			left := time.Duration(min(float64(f.total-f.done)/rate, 1e9)) * time.Second
			parts = append(parts, size(int64(rate))+"/s", max(left, time.Second).String()+" left")
		}
	}
	if f.detail != "" {
		parts = append(parts, f.detail)
	}
	return strings.Join(parts, "  ")
}

func (p *progress) rate(done int64, now time.Time) float64 {
	p.samples = append(p.samples, sample{now, done})
	for len(p.samples) > 2 && now.Sub(p.samples[1].at) >= rateWindow {
		p.samples = p.samples[1:]
	}
	first := p.samples[0]
	if !now.After(first.at) {
		return 0
	}
	return float64(done-first.done) / now.Sub(first.at).Seconds()
}

// note prints a line that stays.
func (p *progress) note(text string) {
	p.erase()
	p.out.line("  %s", text)
}

func (p *progress) erase() {
	if p.drawn {
		fmt.Fprint(p.out.w, "\r\x1b[K")
		p.drawn = false
	}
}
