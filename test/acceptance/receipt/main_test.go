// Package receipt_test deletes and erases namespaces on real clusters, and holds their receipts to what is on the disks.
package receipt_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

const objects = 50

// customer has a collection, and a tenant that can be offloaded.
type customer struct {
	name, key, text string
}

func newCustomer(t *testing.T, home *harness.Node, name, text string) customer {
	ctx := t.Context()
	key, err := home.Cluster.CreateNamespace(ctx, name, home.Name)
	require.NoError(t, err)
	owner := home.Client(key)
	require.NoError(t, errors.Join(owner.CreateCollection(ctx, harness.Collection("Item")), owner.CreateCollection(ctx, harness.TenantCollection("Doc"))))
	require.NoError(t, owner.AddTenants(ctx, "Doc", "far"))
	batch := make([]harness.Object, objects)
	for n := range batch {
		batch[n] = harness.Object{Collection: "Item", ID: harness.ID(n), Vector: []float32{float32(n), 1}, Properties: harness.Properties{"text": text}}
	}
	batch[0].Collection, batch[0].Tenant = "Doc", "far"
	require.NoError(t, owner.BatchREST(ctx, batch))
	return customer{name, key, text}
}

func (c customer) requireServed(t *testing.T, at *harness.Node) {
	items, err := at.Client(c.key).Objects(t.Context(), "Item", "")
	require.NoError(t, err)
	require.Len(t, items, objects-1)
	require.Equal(t, c.text, items[0].Properties["text"])
}

func (c customer) offload(t *testing.T, at *harness.Node) {
	owner := at.Client(c.key)
	require.NoError(t, owner.SetTenants(t.Context(), "Doc", models.TenantActivityStatusOFFLOADED, "far"))
	require.NoError(t, harness.Await(t.Context(), "the tenant to be offloaded", func() error {
		tenants, err := owner.Tenants(t.Context(), "Doc")
		if err == nil && tenants["far"] != models.TenantActivityStatusFROZEN {
			return fmt.Errorf("it is %s", tenants["far"])
		}
		return err
	}))
}

// operator runs the command line against one node.
type operator struct {
	t     *testing.T
	fleet *harness.Fleet
	node  *harness.Node
}

func (o operator) run(args ...string) (stdout, stderr string, code int) {
	o.t.Helper()
	command, err := o.fleet.Command(o.t.Context(), o.node.Root(), args...)
	require.NoError(o.t, err)
	var out, errs bytes.Buffer
	command.Stdout, command.Stderr = &out, &errs
	if _, exited := errors.AsType[*exec.ExitError](command.Run()); !exited {
		require.NotNil(o.t, command.ProcessState)
	}
	o.t.Logf("$ drover %s\n%s%s", strings.Join(args, " "), &out, &errs)
	return out.String(), errs.String(), command.ProcessState.ExitCode()
}

func (o operator) must(args ...string) string {
	o.t.Helper()
	stdout, _, code := o.run(args...)
	require.Zero(o.t, code)
	return stdout
}

// await reads a deletion until its receipt is as wanted.
func (o operator) await(namespace, what string, wanted func(payload.Deletion) bool) (d payload.Deletion) {
	o.t.Helper()
	require.NoError(o.t, harness.Await(o.t.Context(), "the deletion of "+namespace+" to "+what, func() error {
		d = payload.Deletion{}
		if err := o.node.Root().Do(o.t.Context(), http.MethodGet, "/v1/drover/deletions/"+namespace, nil, &d); err != nil || d.FleetReceipt != nil && wanted(d) {
			return err
		}
		shown, _ := json.Marshal(d)
		return fmt.Errorf("it is %s", shown)
	}))
	return d
}

func (o operator) backUp(backend, id string) {
	ctx, path := o.t.Context(), "/v1/backups/"+backend
	require.NoError(o.t, o.node.Root().Do(ctx, http.MethodPost, path, json.RawMessage(fmt.Sprintf(`{"id":%q,"config":{"CompressionLevel":"NoCompression"}}`, id)), nil))
	require.NoError(o.t, harness.Await(ctx, "the backup", func() error {
		var backup struct{ Status, Error string }
		if err := o.node.Root().Do(ctx, http.MethodGet, path+"/"+id, nil, &backup); err != nil || backup.Status == "SUCCESS" {
			return err
		}
		if backup.Status == "FAILED" {
			return harness.GiveUp(errors.New(backup.Error))
		}
		return fmt.Errorf("it is %s", backup.Status)
	}))
}

func brief(items []payload.ReceiptItem) (lines []string) {
	for _, i := range items {
		words := []string{i.Kind, i.Node, i.Store}
		if i.Kind != "kept_copy" { // Its name is made up.
			words = append(words, i.Name)
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return lines
}

// placesOf searches every node's data folder, and some folders of the fleet's, for a text.
// A store compresses its chunks, and the first of a text's repeats stays as it is.
func placesOf(t *testing.T, f *harness.Fleet, text string, folders ...string) (places []string) {
	for _, cluster := range f.Clusters {
		for _, node := range cluster.Nodes {
			found, err := node.FindText(text)
			require.NoError(t, err)
			if len(found) > 0 {
				places = append(places, node.Name)
			}
		}
	}
	for _, folder := range folders {
		require.NoError(t, filepath.WalkDir(filepath.Join(f.Dir, folder), func(path string, entry fs.DirEntry, err error) error {
			var content []byte
			if err == nil && entry.Type().IsRegular() {
				content, err = os.ReadFile(path)
			}
			if bytes.Contains(content, []byte(text)) && !slices.Contains(places, folder) {
				places = append(places, folder)
			}
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		}))
	}
	return places
}
