package inventory

import (
	"context"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
)

// Namespace returns a census's entry for the copy that serves, without its holdings.
// With no cluster named, it also names those that did not answer and may have a twin.
func (i *Inventory) Namespace(ctx context.Context, cluster, name string) (_ Found[survey.Namespace], silent []string, err error) {
	clusters := i.Clusters()
	if cluster != "" {
		if err := fleet.CheckCluster(cluster, clusters); err != nil {
			return Found[survey.Namespace]{}, nil, err
		}
		clusters = []string{cluster}
	}
	var found Found[survey.Namespace]
	var holders []string
	handedOver := false
	for _, reply := range fanout.Ask(ctx, clusters, askLimit, i.Within(Scope{Namespaces: []string{name}}).census) {
		switch n := slices.IndexFunc(reply.Value.Namespaces, func(n survey.Namespace) bool { return n.Name == name }); {
		case reply.Err != nil:
			silent = append(silent, reply.From)
		case n < 0:
		case reply.Value.Namespaces[n].Shadow:
			handedOver = handedOver || reply.Value.Namespaces[n].Migration != ""
		default:
			found, holders = Found[survey.Namespace]{Cluster: reply.From, Value: reply.Value.Namespaces[n]}, append(holders, reply.From)
		}
	}
	switch {
	case len(holders) == 1:
		return found, silent, nil
	case len(holders) > 1:
		err = fault.Conflict.Errorf("clusters %s each have a namespace %s: name the cluster, with --cluster or ?cluster=", strings.Join(holders, " and "), name)
	case len(silent) > 0:
		err = fault.Unavailable.Errorf("found no namespace %s, but %s did not answer", name, strings.Join(silent, ", "))
	case cluster != "":
		err = fault.NotFound.Errorf("there is no namespace %s in cluster %s", name, cluster)
	case handedOver:
		err = fault.Unavailable.Errorf("namespace %s is being handed from one cluster to another: try again, or see `drover status %[1]s`", name)
	default:
		err = fault.NotFound.Errorf("there is no namespace %s", name)
	}
	return Found[survey.Namespace]{}, nil, err
}
