package rest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
)

func TestAListHasOnlyItsOwnRowsAndIsShownWholeOrNotAtAll(t *testing.T) {
	const lists = "/v1/drover/migration-lists/"
	s := newServer(t)
	s.service.add("night-acme", "acme")
	s.service.add("night-eu-globex", "eu-globex")
	s.service.add("night-eu-acme", "acme")
	s.service.add("night-shift", "initech")

	for name, rows := range map[string]int{"night": 2, "night-eu": 1} {
		_, answer := s.send("root", "GET", lists+name, "")
		page := decode[payload.MigrationPage](t, answer)
		require.Len(t, page.Migrations, rows)
		require.Equal(t, []string{"north"}, page.UnreachableClusters)
	}
	for name, want := range map[string]int{"night-eu": 200, "night": 403, "day": 403} {
		status, answer := s.send("acme-operator", "GET", lists+name, "")
		require.Equal(t, want, status, answer)
	}
	status, _ := s.send("root", "GET", lists+"day", "")
	require.Equal(t, 503, status, "north may have it")
}
