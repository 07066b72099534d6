package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/go-openapi/runtime/middleware"
	"github.com/sirupsen/logrus"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/lostdisk"
	"github.com/droverdb/drover/internal/schedule"
)

// policies reads and changes the policy of any cluster's namespace.
type policies interface {
	Apply(ctx context.Context, change schedule.Change) (schedule.Policy, error)
}

// losses takes an operator's word that a namespace may stay without what a disk has lost.
type losses interface {
	Accept(ctx context.Context, namespace, cluster string) (lostdisk.Loss, error)
}

func (a *API) routePolicies(api *routes.DroverAPI) {
	api.GetPolicyHandler = routes.GetPolicyHandlerFunc(a.getPolicy)
	api.ChangePolicyHandler = routes.ChangePolicyHandlerFunc(a.changePolicy)
	api.UndoDeletionHandler = routes.UndoDeletionHandlerFunc(a.undoDeletion)
	api.AcceptLossHandler = routes.AcceptLossHandlerFunc(a.acceptLoss)
}

func (a *API) getPolicy(p routes.GetPolicyParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	if err := c.mayNamed(a.Access, verbRead, p.Name); err != nil {
		return a.refuse(err)
	}
	policy, err := a.Policies.Apply(c.Context(), schedule.Change{Namespace: p.Name, Cluster: value(p.Cluster)})
	return a.answerOrRefuse(err, answer(http.StatusOK, policyPayload(policy)))
}

func (a *API) changePolicy(p routes.ChangePolicyParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	change, invalid := c.changeOf(p.Name, p.Body)
	err := cmp.Or(c.mayNamed(a.Access, verbUpdate, p.Name), invalid)
	if p.Body.Snapshots != nil {
		err = cmp.Or(err, a.canSnapshot())
	}
	fields := logrus.Fields{"namespace": p.Name, "cluster": change.Cluster}
	var policy schedule.Policy
	if err == nil {
		if policy, err = a.Policies.Apply(c.Context(), change); err == nil {
			fields["schedule"] = fmt.Sprintf("%+v", policy.Own)
			fields["protected"], fields["allowed_clusters"] = policy.Protected, string(policy.AllowedClusters)
		}
	}
	c.audit(a.Logger, "policy", fields, statusAfter(err, http.StatusOK))
	return a.answerOrRefuse(err, answer(http.StatusOK, policyPayload(policy)))
}

func (c caller) changeOf(namespace string, body *payload.PolicyRequest) (change schedule.Change, err error) {
	change = schedule.Change{Namespace: namespace, Cluster: body.Cluster, Protected: body.Protected}
	if body.AllowedClusters != nil {
		change.AllowedClusters = new(fleet.ClusterSet)
		if *change.AllowedClusters, err = fleet.NewClusterSet(body.AllowedClusters); err != nil {
			return change, fmt.Errorf("allowed_clusters: %w", err)
		}
	}
	s := body.Snapshots
	if s == nil {
		change.Clear, err = c.givesSnapshots()
		return change, err
	}
	var every, keepFor error
	change.Store = s.Store
	change.Every, every = givenDuration("every", s.Every)
	change.KeepFor, keepFor = givenDuration("keep_for", s.KeepFor)
	return change, cmp.Or(every, keepFor)
}

// givesSnapshots tells null from a field that is left out, which the payload cannot.
func (c caller) givesSnapshots() (bool, error) {
	body, err := c.GetBody()
	if err != nil {
		return false, err
	}
	defer body.Close()
	var given struct {
		Snapshots json.RawMessage `json:"snapshots"`
	}
	err = json.NewDecoder(body).Decode(&given)
	return given.Snapshots != nil, err
}

func givenDuration(field string, text *string) (given *time.Duration, err error) {
	if text != nil {
		given = new(time.Duration)
		*given, err = optionalDuration(field, *text)
	}
	return given, err
}

func policyPayload(p schedule.Policy) payload.Policy {
	return payload.Policy{Protected: p.Protected, AllowedClusters: p.AllowedClusters.Names(), Snapshots: schedulePayload(p.Own), DefaultSnapshots: schedulePayload(p.Default)}
}

func schedulePayload(s fleet.Schedule) *payload.Schedule {
	if s == (fleet.Schedule{}) {
		return nil
	}
	keepFor := ""
	if s.KeepFor > 0 {
		keepFor = schedule.FormatDuration(s.KeepFor)
	}
	return &payload.Schedule{Store: &s.Store, Every: new(schedule.FormatDuration(s.Every)), KeepFor: &keepFor}
}

func (a *API) acceptLoss(p routes.AcceptLossParams, who *models.Principal) middleware.Responder {
	c, cluster := caller{p.HTTPRequest, who}, value(p.Body).Cluster
	err := cmp.Or(c.mayNamed(a.Access, verbUpdate, p.Name), a.canSnapshot())
	var loss lostdisk.Loss
	if err == nil {
		loss, err = a.Losses.Accept(c.Context(), p.Name, cluster)
	}
	c.audit(a.Logger, "accept-loss", logrus.Fields{"namespace": p.Name, "cluster": cluster}, statusAfter(err, http.StatusOK))
	return a.answerOrRefuse(err, answer(http.StatusOK, payload.Loss{Namespace: loss.Namespace, Nodes: list(loss.Nodes)}))
}
