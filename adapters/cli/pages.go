package cli

import (
	"context"
	"slices"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
)

// The functions here read every page of a list, and return them as one.

const pageSize = 1000

func union[T comparable](known, more []T) []T {
	known = append([]T{}, known...)
	for _, item := range more {
		if !slices.Contains(known, item) {
			known = append(known, item)
		}
	}
	return known
}

// gather calls fetch until merge, which adds a page to the whole, returns no cursor.
func gather[P any](fetch func(cursor string) (*P, error), merge func(all, page *P) (next string)) (all P, err error) {
	for cursor := ""; ; {
		page, err := fetch(cursor)
		if err != nil {
			return all, err
		}
		next := merge(&all, page)
		if next == "" || next == cursor {
			return all, nil
		}
		cursor = next
	}
}

func concat[T any](known, more []T) []T { return append(append([]T{}, known...), more...) }

func (s *session) migrations(ctx context.Context, namespace string) (payload.MigrationPage, error) {
	return gather(func(cursor string) (*payload.MigrationPage, error) {
		return s.client.ListMigrations(ctx, cursor, pageSize, namespace)
	}, func(all, page *payload.MigrationPage) string {
		all.Migrations, all.UnreachableClusters = concat(all.Migrations, page.Migrations), union(all.UnreachableClusters, page.UnreachableClusters)
		return page.NextCursor
	})
}

func (s *session) operations(ctx context.Context) (payload.OperationPage, error) {
	return gather(func(cursor string) (*payload.OperationPage, error) {
		return s.client.ListOperations(ctx, cursor, pageSize)
	}, func(all, page *payload.OperationPage) string {
		all.Operations, all.UnreachableClusters = concat(all.Operations, page.Operations), union(all.UnreachableClusters, page.UnreachableClusters)
		return page.NextCursor
	})
}

func (s *session) deletions(ctx context.Context) (payload.DeletionPage, error) {
	return allDeletions(ctx, s.client.ListDeletions)
}

func allDeletions(ctx context.Context, list func(context.Context, string, int64) (*payload.DeletionPage, error)) (payload.DeletionPage, error) {
	return gather(func(cursor string) (*payload.DeletionPage, error) {
		return list(ctx, cursor, pageSize)
	}, func(all, page *payload.DeletionPage) string {
		all.Deletions, all.UnreachableClusters = concat(all.Deletions, page.Deletions), union(all.UnreachableClusters, page.UnreachableClusters)
		return page.NextCursor
	})
}

func (s *session) namespaces(ctx context.Context, namespace string) (payload.NamespacePage, error) {
	return allNamespaces(ctx, s.client.Client, namespace)
}

func allNamespaces(ctx context.Context, c *clients.Client, namespace string) (payload.NamespacePage, error) {
	return gather(func(cursor string) (*payload.NamespacePage, error) {
		return c.ListNamespaces(ctx, cursor, pageSize, namespace)
	}, func(all, page *payload.NamespacePage) string {
		all.Namespaces, all.UnreachableClusters = concat(all.Namespaces, page.Namespaces), union(all.UnreachableClusters, page.UnreachableClusters)
		all.UnreachableNodes = union(all.UnreachableNodes, page.UnreachableNodes)
		return page.NextCursor
	})
}

func (s *session) clusters(ctx context.Context) (payload.ClusterPage, error) {
	return allClusters(ctx, s.client.Client)
}

func allClusters(ctx context.Context, c *clients.Client) (payload.ClusterPage, error) {
	return gather(func(cursor string) (*payload.ClusterPage, error) {
		return c.ListClusters(ctx, cursor, pageSize)
	}, func(all, page *payload.ClusterPage) string {
		all.Clusters, all.UnreachableClusters = concat(all.Clusters, page.Clusters), union(all.UnreachableClusters, page.UnreachableClusters)
		return page.NextCursor
	})
}
