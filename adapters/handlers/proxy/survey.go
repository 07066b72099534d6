package proxy

import (
	"context"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/locator"
)

const (
	surveyEvery   = 2 * time.Second
	surveyTimeout = 3 * time.Second
)

// survey is what the proxy learns by asking the clusters now and then: whether
// they answer, and how their OIDC tokens name a namespace.
type survey struct {
	fleet Fleet
	// preferred is the default cluster that was asked for, if any.
	preferred string
	// name stands for this proxy in the doctor's findings.
	name      string
	peersFile interface{ Problem() string }
	logger    logrus.FieldLogger

	// clusters and lastDefault belong to take, which runs once at a time.
	clusters    []surveyed
	lastDefault string
	answers     atomic.Bool
	claims      atomic.Pointer[[]string]
}

type surveyed struct {
	name   string
	silent bool
	// claim outlasts an outage, so that the cluster's users get 503 and not 401.
	claim string
}

func newSurvey(config Config, address net.Addr) *survey {
	machine, _ := os.Hostname() // The address alone will do.
	s := &survey{
		fleet: config.Fleet, preferred: config.DefaultCluster, name: strings.TrimSpace(machine + " " + address.String()),
		peersFile: config.PeersFile, logger: config.Logger,
	}
	s.lastDefault = s.DefaultCluster()
	s.claims.Store(new([]string))
	return s
}

// DefaultCluster is the one that was asked for while it is listed, and otherwise the first.
func (s *survey) DefaultCluster() string {
	listed := s.fleet.Clusters()
	if len(listed) == 0 || slices.Contains(listed, s.preferred) {
		return s.preferred
	}
	return listed[0]
}

// followList keeps what is known of the clusters that are still listed, and returns
// the question that tells them of this proxy's list.
func (s *survey) followList() locator.Question {
	listed, known := s.fleet.Clusters(), s.clusters
	s.clusters = make([]surveyed, len(listed))
	for i, name := range listed {
		s.clusters[i].name = name
		if k := slices.IndexFunc(known, func(c surveyed) bool { return c.name == name }); k >= 0 {
			s.clusters[i] = known[k]
		}
	}
	if now := s.DefaultCluster(); now != s.lastDefault {
		s.lastDefault = now
		if logger := s.logger.WithField("default_cluster", now); s.preferred == "" || s.preferred == now {
			logger.Info("the default cluster has changed with the list of peers")
		} else {
			logger.Warn("the cluster of --default-cluster is no longer listed, so the first stands in: change the flag, or the proxy will not start again")
		}
	}
	report := locator.Question{Proxy: s.name, Asked: strings.Join(listed, ","), Default: s.preferred}
	if s.peersFile != nil {
		report.PeersFileProblem = s.peersFile.Problem()
	}
	return report
}

func (s *survey) take(ctx context.Context) {
	report := s.followList()
	replies := fanout.Ask(ctx, s.clusters, surveyTimeout, func(ctx context.Context, cluster surveyed) (locator.Answer, error) {
		return s.fleet.Ask(ctx, cluster.name, report)
	})
	var claims []string
	for i, reply := range replies {
		cluster := &s.clusters[i]
		switch logger := s.logger.WithField("cluster", cluster.name); {
		case ctx.Err() != nil:
		case reply.Err != nil && !cluster.silent:
			logger.WithError(reply.Err).Warn("a cluster does not answer")
		case reply.Err == nil && cluster.silent:
			logger.Info("a cluster answers again")
		}
		if cluster.silent = reply.Err != nil; !cluster.silent {
			cluster.claim = reply.Value.NamespaceClaim
		}
		if cluster.claim != "" && !slices.Contains(claims, cluster.claim) {
			claims = append(claims, cluster.claim)
		}
	}
	s.claims.Store(&claims)
	s.answers.Store(slices.ContainsFunc(s.clusters, func(c surveyed) bool { return !c.silent }))
}

func (s *survey) anyAnswers() bool { return s.answers.Load() }

// IssuesKeys is true, because a key that no cluster knows still reaches the
// default one.
func (*survey) IssuesKeys() bool { return true }

// NamespaceClaims returns the claims of all clusters.
func (s *survey) NamespaceClaims() []string { return *s.claims.Load() }

// Screen passes every token but the empty one: the owner checks them.
func (*survey) Screen(token string) (namespace string, ok bool) { return "", token != "" }

// Confirm asks the clusters whether they accept the token.
func (s *survey) Confirm(ctx context.Context, token string) (bool, error) {
	refusedByDefault := false
	for _, cluster := range s.fleet.Clusters() {
		switch s.ownInfo(ctx, cluster, token) {
		case http.StatusOK:
			return true, nil
		case http.StatusUnauthorized:
			refusedByDefault = refusedByDefault || cluster == s.DefaultCluster()
		}
	}
	if !refusedByDefault {
		return false, fault.Unavailable.Errorf("the cluster that serves this request cannot be reached; nothing was applied, so send it again")
	}
	return false, nil
}

// ownInfo returns the status of the host's "who am I", or 0 for no answer.
func (s *survey) ownInfo(ctx context.Context, cluster, token string) int {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://drover.invalid/v1/users/own-info", nil)
	if err != nil {
		return 0
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := s.fleet.RoundTripper(fleet.Place{Cluster: cluster}).RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
