package harness

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// Metrics holds a scrape's values by series, written as name{label="value"}.
type Metrics map[string]float64

// Metrics scrapes the node, whose ClusterSpec must have Metrics set.
func (n *Node) Metrics(ctx context.Context) (Metrics, error) {
	answer, err := n.send(ctx, http.MethodGet, "http://"+n.seat.address(metricsPort)+"/metrics", "", nil)
	if err != nil {
		return nil, err
	}
	if err := answer.decode(nil); err != nil {
		return nil, err
	}
	metrics := Metrics{}
	for line := range strings.Lines(string(answer.Body)) {
		gap := strings.LastIndexByte(line, ' ')
		if gap < 0 || line[0] == '#' {
			continue
		}
		if metrics[line[:gap]], err = strconv.ParseFloat(strings.TrimSpace(line[gap:]), 64); err != nil {
			return nil, fmt.Errorf("reading the metrics of %s: %w", n.Name, err)
		}
	}
	return metrics, nil
}

// Sum adds up the series of a metric that have all the labels, each written as label="value".
func (m Metrics) Sum(name string, labels ...string) float64 {
	var sum float64
	for series, value := range m {
		metric, have, _ := strings.Cut(series, "{")
		matches := metric == name
		for _, label := range labels {
			matches = matches && strings.Contains(","+have, ","+label)
		}
		if matches {
			sum += value
		}
	}
	return sum
}
