package movelist_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/droverdb/drover/adapters/movelist"
)

func read(text, fallback string) ([]string, error) {
	rows, err := movelist.Read(strings.NewReader(text), fallback)
	var moves []string
	for _, row := range rows {
		moves = append(moves, row.Namespace+" "+row.Destination)
	}
	return moves, err
}

func TestEveryUsualFormGivesTheSameMoves(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("Namespace\tDestination\r\nacme\twest\r\nacme-eu\twest/w2\r\n")
	require.NoError(t, err)
	for name, text := range map[string]string{
		"plain":                  "acme,west\nacme-eu,west/w2",
		"excel":                  "\uFEFFNamespace,Destination\r\nacme,west\r\n,\r\nacme-eu,west/w2\r\n,\r\n",
		"excel_unicode_text":     utf16,
		"excel_separator_hint":   "sep=;\nacme;west\nacme-eu;west/w2\n",
		"semicolons_with_notes":  "namespace;note;to\nacme;big, old, slow;west\nacme-eu;a, b;west/w2\n",
		"pipes":                  "acme | west\nacme-eu | west / w2\n",
		"spaces_and_comments":    "# tonight\nacme    west\n\nacme-eu west/w2\n",
		"old_mac_line_ends":      "acme,west\racme-eu,west/w2\r",
		"quotes_and_odd_spaces":  "\"acme\", \"west\"\nacme-eu\u00a0,\u200bwest/w2 \n",
		"title_above_the_header": "Moves for March\n\nNamespace,Target cluster,Target node\nacme,west,\nacme-eu,west,w2\n",
		"columns_swapped":        "destination,namespace\nwest,acme\nwest/w2,acme-eu\n",
		"cluster_and_node":       "acme,west\nacme-eu,west,w2\n",
		"present_cluster_too":    "namespace,cluster,destination\nacme,east,west\nacme-eu,east,west/w2\n",
		"note_over_two_lines":    "namespace,to,note\nacme,west,\"one\ntwo\"\nacme-eu,west/w2,\n",
		"note_in_windows_1252":   "namespace,to,note\nacme,west,M\xfcller\nacme-eu,west/w2,\n",
		"rows_numbered":          "#,Namespace,Destination\n1,acme,west\n# 2,globex,west\n3,acme-eu,west/w2\n",
		"row_commented_out":      "acme,west\n#globex,west\nacme-eu,west/w2\n",
		"two_files_joined":       "namespace,to\nacme,west\nnamespace,to\nacme-eu,west/w2\n",
	} {
		t.Run(name, func(t *testing.T) {
			moves, err := read(text, "")
			require.NoError(t, err)
			require.Equal(t, []string{"acme west", "acme-eu west/w2"}, moves)
		})
	}
}

func TestRowsWithNoDestinationTakeTheFallback(t *testing.T) {
	moves, err := read("acme\nglobex,north\n", "west")
	require.NoError(t, err)
	require.Equal(t, []string{"acme west", "globex north"}, moves)
}

func TestWhereANamespaceIsNeverOverridesTheFallback(t *testing.T) {
	for _, text := range []string{"NAMESPACE  CLUSTER  HOME\nacme       east     east-1\n", "namespace,node\nacme,east-1\n"} {
		_, err := read(text, "west")
		require.ErrorContains(t, err, "may be where a namespace is")
	}
	moves, err := read("namespace,current cluster\nacme,east\n", "west")
	require.NoError(t, err)
	require.Equal(t, []string{"acme west"}, moves)
}

func TestABadFileGivesNoRowsAndNamesTheCause(t *testing.T) {
	var long strings.Builder
	for n := range 1001 {
		fmt.Fprintf(&long, "ns%d,west\n", n)
	}
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"every_bad_row":      {"acme,west\n\nAcme 2,west\nglobex\n,west\n", []string{`line 3: namespace "Acme 2"`, "line 4: namespace globex has no destination", "line 5: the namespace is missing"}},
		"a_namespace_twice":  {"acme,west\nacme,north\n", []string{"line 2: namespace acme is on line 1 too"}},
		"too_many_columns":   {"acme,west,w2,now\n", []string{`line 1: "now"`}},
		"bad_destination":    {"acme,west/w2/x\n", []string{`line 1: destination "w2/x"`}},
		"open_quote":         {"namespace,to,note\nacme,west,\"soon\nglobex,west,\n", []string{"line 2: a quote is not closed"}},
		"move_above_header":  {"acme,west\nNamespace,To\nglobex,west\n", []string{"line 2"}},
		"ambiguous_node":     {"namespace,node,destination\nacme,east-1,west\n", []string{`the column "node" may be where`}},
		"number_or_comment":  {"ticket,namespace,to\n#12,acme,west\nnone,globex,west\n", []string{`line 2: "#12" may be`}},
		"two_destinations":   {"namespace,to,target\nacme,west,north\n", []string{"mean the same"}},
		"no_such_column":     {"namespace,where\nacme,west\n", []string{`no column "destination"`, `"where"`}},
		"header_only":        {"namespace,destination\n", []string{"no rows"}},
		"workbook":           {"PK\x03\x04...", []string{"save the sheet as CSV"}},
		"binary":             {"a\x00b", []string{"not text"}},
		"more_than_the_most": {long.String(), []string{"1001 rows"}},
	} {
		t.Run(name, func(t *testing.T) {
			moves, err := read(c.text, "")
			require.Empty(t, moves)
			for _, want := range c.want {
				require.ErrorContains(t, err, want)
			}
		})
	}
}

//nolint:misspell // The slips are what is tested.
func TestAHeadingThatIsNearlyKnownIsNeverPassedOver(t *testing.T) {
	for header, meant := range map[string]string{
		"namespace,destinaton":           "destination",
		"Namespace;Destiantion":          "destination",
		"namespace,destinations":         "destination",
		"namespace,Destination region":   "destination",
		"namespace,targt":                "target",
		"namespace,target cluser":        "target cluster",
		"namespace,to,destinaton node":   "destination node",
		"namespace,cluster,destinantion": "destination",
	} {
		for _, fallback := range []string{"", "north"} {
			separator := header[len("namespace"):][:1]
			moves, err := read(header+"\nacme"+separator+"west\n", fallback)
			require.Empty(t, moves, header)
			require.ErrorContains(t, err, fmt.Sprintf("Did you mean %q?", meant), header)
		}
	}
	moves, err := read("namespace,market,note,target date,old cluster\nacme,eu,big,friday,east\n", "west")
	require.NoError(t, err)
	require.Equal(t, []string{"acme west"}, moves)
}

func TestAFirstRowThatLooksLikeAHeaderGetsAHint(t *testing.T) {
	for _, header := range []string{"Customer,Destination", "Tenant ID,Where", "Namepsace,To", "Kunde,Cluster", "Name,Plan,From,To"} {
		_, err := read(header+"\nacme,west\n", "")
		require.ErrorContains(t, err, "namespace,destination", header)
	}
	rows, err := movelist.Read(strings.NewReader("customer,target\ntenant,west\n"), "")
	require.NoError(t, err, "both may be real names")
	require.Contains(t, rows[0].Hint, `"namespace" for "customer"`)
	require.Equal(t, movelist.Row{Line: 2, Namespace: "tenant", Destination: "west"}, rows[1])

	_, err = read("Acme,west\n", "")
	require.NotContains(t, err.Error(), "header")
}

func TestAProgramGetsMoreBadRowsThanAPersonIsShown(t *testing.T) {
	_, err := read("acme,west\n"+strings.Repeat("Acme,west\n", 1200), "")
	var bad *movelist.RowsError
	require.ErrorAs(t, err, &bad)
	require.Len(t, bad.Problems, 1000)
	require.Equal(t, 2, bad.Problems[0].Line)
	require.Equal(t, "Acme", bad.Problems[0].Namespace)
	require.Equal(t, 20, strings.Count(err.Error(), "\n"))
	require.ErrorContains(t, err, "and 1180 more")
}
