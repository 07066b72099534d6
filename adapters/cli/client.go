package cli

import (
	"context"
	"net/http"
	"strings"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
)

// client makes up for what a node of the first release lacks. Such a node says of
// finished work only what was true when it ended, so the client adds what is true now.
type client struct{ *clients.Client }

func (c client) CreateMigration(ctx context.Context, request payload.MigrationRequest) (*payload.MigrationPlan, *payload.Migration, error) {
	plan, m, err := c.Client.CreateMigration(ctx, request)
	c.locateMigrations(ctx, m)
	return plan, m, unknownFlag(err, "moves", map[string]string{"origin_cluster": "--cluster", "keep_origin": "--keep-origin", "cutover_at": "--at"})
}

// unknownFlag explains an older node's refusal of a request's field, given the flags that set the newer fields.
func unknownFlag(err error, work string, flags map[string]string) error {
	for field, flag := range flags {
		if clients.StatusOf(err) == http.StatusUnprocessableEntity && strings.Contains(err.Error(), `unknown field "`+field+`"`) {
			return olderNode("whose " + work + " take no " + flag + ", so nothing was started")
		}
	}
	return err
}

func olderNode(lacking string) error {
	return exitf(exitRefused, "the node that was asked runs an older Drover, %s", lacking).
		and("Upgrade it, or point --url at a node that has been upgraded. See them with: drover version")
}

func (c client) GetMigration(ctx context.Context, name string) (*payload.Migration, error) {
	m, err := c.Client.GetMigration(ctx, name)
	c.locateMigrations(ctx, m)
	return m, err
}

func (c client) CutOverMigration(ctx context.Context, name string) (*payload.Migration, error) {
	m, err := c.Client.CutOverMigration(ctx, name)
	return c.amended(ctx, name, m, err)
}

func (c client) CancelMigration(ctx context.Context, name string) (*payload.Migration, error) {
	m, err := c.Client.CancelMigration(ctx, name)
	return c.amended(ctx, name, m, err)
}

func (c client) LimitMigration(ctx context.Context, name string, request payload.RateRequest) (*payload.Migration, error) {
	m, err := c.Client.LimitMigration(ctx, name, request)
	return c.amended(ctx, name, m, err)
}

func (c client) DeclareNodeDown(ctx context.Context, name string, request payload.DeclareDownRequest) (*payload.Migration, error) {
	m, err := c.Client.DeclareNodeDown(ctx, name, request)
	return c.amended(ctx, name, m, err)
}

func (c client) SettleMigration(ctx context.Context, name string, request payload.SettleRequest) (*payload.Migration, error) {
	m, err := c.Client.SettleMigration(ctx, name, request)
	return c.amended(ctx, name, m, err)
}

// amended also rewords a refusal that would name a place which the namespace has left.
func (c client) amended(ctx context.Context, name string, m *payload.Migration, err error) (*payload.Migration, error) {
	if clients.StatusOf(err) == http.StatusConflict {
		if found, _ := c.GetMigration(ctx, name); found != nil && movedSince(found) {
			return nil, exitf(exitRefused, "migration %s has ended as %s, and %s", name, found.Phase, whereNow(found.Namespace, found.Location))
		}
	}
	c.locateMigrations(ctx, m)
	return m, err
}

func (c client) ListMigrations(ctx context.Context, cursor string, limit int64, namespace string) (*payload.MigrationPage, error) {
	page, err := c.Client.ListMigrations(ctx, cursor, limit, namespace)
	if page != nil {
		c.locateMigrations(ctx, pointers(page.Migrations)...)
	}
	return page, err
}

func (c client) GetDeletion(ctx context.Context, namespace, cluster string) (*payload.Deletion, error) {
	d, err := c.Client.GetDeletion(ctx, namespace, cluster)
	c.locateDeletions(ctx, d)
	return d, err
}

func (c client) ListDeletions(ctx context.Context, cursor string, limit int64) (*payload.DeletionPage, error) {
	page, err := c.Client.ListDeletions(ctx, cursor, limit)
	if page != nil {
		c.locateDeletions(ctx, pointers(page.Deletions)...)
	}
	return page, err
}

func (c client) CreateDrain(ctx context.Context, request payload.DrainRequest) (*payload.OperationPlan, *payload.Operation, error) {
	plan, o, err := c.Client.CreateDrain(ctx, request)
	c.addSubjects(ctx, o)
	return plan, o, unknownFlag(err, "drains", map[string]string{"exclude": "--exclude"})
}

func (c client) GetOperation(ctx context.Context, name string) (*payload.Operation, error) {
	o, err := c.Client.GetOperation(ctx, name)
	c.addSubjects(ctx, o)
	return o, err
}

func (c client) ListOperations(ctx context.Context, cursor string, limit int64) (*payload.OperationPage, error) {
	page, err := c.Client.ListOperations(ctx, cursor, limit)
	if page != nil {
		c.addSubjects(ctx, pointers(page.Operations)...)
	}
	return page, err
}

func pointers[T any](items []T) (all []*T) {
	for i := range items {
		all = append(all, &items[i])
	}
	return all
}
