package proxy

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/usecases/locator"
	"github.com/droverdb/drover/usecases/placement"
)

// changingFleet notes which of its clusters are asked.
type changingFleet struct {
	Fleet
	mu            sync.Mutex
	listed, asked []string
	report        locator.Question
}

func (f *changingFleet) Clusters() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.listed
}

// list replaces the clusters, and returns those that were asked since it last did.
func (f *changingFleet) list(clusters ...string) (asked []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	asked, f.asked, f.listed = slices.Compact(slices.Sorted(slices.Values(f.asked))), nil, clusters
	return asked
}

func (f *changingFleet) Ask(_ context.Context, cluster string, question locator.Question) (locator.Answer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asked, f.report = append(f.asked, cluster), question
	return locator.Answer{NamespaceClaim: "claim-of-" + cluster}, nil
}

func (f *changingFleet) Operations(ctx context.Context, cluster string) ([]placement.Operation, error) {
	_, err := f.Ask(ctx, cluster, locator.Question{})
	return nil, err
}

func TestTheSurveyAndTheDefaultClusterFollowTheList(t *testing.T) {
	for preferred, defaults := range map[string][]string{"": {"east", "west", "west"}, "east": {"east", "east", "west"}} {
		fleet := &changingFleet{listed: []string{"east"}}
		logger, _ := test.NewNullLogger()
		s := newSurvey(Config{Fleet: fleet, DefaultCluster: preferred, Logger: logger}, new(net.TCPAddr))
		for i, listed := range [][]string{{"east"}, {"west", "east"}, {"west"}} {
			fleet.list(listed...)
			assert.Equal(t, defaults[i], s.DefaultCluster())
			s.take(t.Context())
			assert.ElementsMatch(t, listed, fleet.list())
		}
		assert.Equal(t, "west", fleet.report.Asked)
		assert.Equal(t, preferred, fleet.report.Default)
		assert.Equal(t, []string{"claim-of-west"}, s.NamespaceClaims())
	}
}

func TestDrainsAreWatchedInTheClustersThatAreListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := &changingFleet{}
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- watchDrains(ctx, fleet.Clusters, fleet, nil) }()
		for _, listed := range [][]string{{"east"}, {"east", "west"}, {"west"}} {
			fleet.list(listed...)
			time.Sleep(time.Second)
			fleet.list(listed...)
			time.Sleep(time.Second)
			assert.Equal(t, listed, fleet.list(listed...))
		}
		stop()
		assert.NoError(t, <-ended)
	})
}
