package matrix_test

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

// everyCase returns every combination, possible or not.
func everyCase() []testCase {
	rows := [][]string{nil}
	for _, values := range dimensions {
		var longer [][]string
		for _, row := range rows {
			for _, value := range values {
				longer = append(longer, append(slices.Clone(row), value))
			}
		}
		rows = longer
	}
	cases := make([]testCase, len(rows))
	for i, row := range rows {
		cases[i] = testCase{row[0], row[1], row[2], row[3], row[4], row[5]}
	}
	return cases
}

// fleets returns the fewest groups in which any two of the kind of move and the
// settings meet in all four ways. Each of those is on in its own four of the
// groups but the first: two such sets overlap, and neither holds the other.
func fleets() []group {
	groups := make([]group, 8)
	var sets []uint
	for set := uint(0); set < 1<<len(groups); set += 2 {
		if bits.OnesCount(set) == len(groups)/2 {
			sets = append(sets, set)
		}
	}
	for i := range groups {
		// Every other set, so that the settings spread over all groups.
		on := func(choice int) bool { return sets[2*choice]>>i&1 == 1 }
		groups[i] = group{name: fmt.Sprint("fleet", i), betweenNodes: on(len(settings)), env: harness.Env{}}
		for j, setting := range settings {
			if on(j) {
				groups[i].env[setting[0]] = setting[1]
			}
		}
	}
	return groups
}

// candidate is a case in a group, with a number for each pair of values that it has.
type candidate struct {
	testCase
	group int
	pairs []int
}

func candidates(groups []group) (all []candidate, pairs int) {
	numbers := map[[2]string]int{}
	for i, g := range groups {
		shared := g.values()
		for _, c := range everyCase() {
			if !c.possible(g.async()) {
				continue
			}
			next, values := candidate{testCase: c, group: i}, append(c.values(), shared...)
			for a := range dimensions {
				for _, other := range values[a+1:] {
					pair := [2]string{values[a], other}
					if _, known := numbers[pair]; !known {
						numbers[pair] = len(numbers)
					}
					next.pairs = append(next.pairs, numbers[pair])
				}
			}
			all = append(all, next)
		}
	}
	return all, len(numbers)
}

// matrix is a covering array, the same at every run. It takes the case that adds
// most pairs until none adds any. Of equals it takes one whose fleet has its
// dictionary loaded already, and then one in a small fleet.
var matrix = sync.OnceValue(func() []group {
	groups := fleets()
	all, pairs := candidates(groups)
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	covered := make([]bool, pairs)
	for {
		best, bestScore := candidate{}, 0
		for _, c := range all {
			score := 0
			for _, pair := range c.pairs {
				if !covered[pair] {
					score += 1000
				}
			}
			if score <= bestScore {
				continue
			}
			score -= len(groups[c.group].cases)
			if slices.Contains(dictionaries, c.tokenizer) && !groups[c.group].uses(c.tokenizer) {
				score -= 500
			}
			if score > bestScore {
				best, bestScore = c, score
			}
		}
		if bestScore == 0 {
			return groups
		}
		for _, pair := range best.pairs {
			covered[pair] = true
		}
		groups[best.group].cases = append(groups[best.group].cases, best.testCase)
	}
})

func (g group) uses(tokenizer string) bool {
	return slices.ContainsFunc(g.cases, func(c testCase) bool { return c.tokenizer == tokenizer })
}

// sample picks two groups that differ in the kind of move and in the indexing
// mode, and some cases of each.
func sample(seed uint64) []group {
	const casesEach = 8
	random, groups := rand.New(rand.NewPCG(seed, 0)), slices.Clone(matrix())
	random.Shuffle(len(groups), func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
	other := slices.IndexFunc(groups, func(g group) bool {
		return g.betweenNodes != groups[0].betweenNodes && g.async() != groups[0].async()
	})
	picked := []group{groups[0], groups[other]}
	for i, g := range picked {
		cases := slices.Clone(g.cases)
		random.Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
		picked[i].cases = cases[:min(casesEach, len(cases))]
	}
	return picked
}

func TestEveryPossiblePairIsInACase(t *testing.T) {
	add := func(pairs map[[2]string]bool, g group, c testCase) {
		values := append(c.values(), g.values()...)
		for i, a := range values {
			for _, b := range values[i+1:] {
				pairs[[2]string{a, b}] = true
			}
		}
	}
	// Only the indexing mode decides what is possible, so the other settings go all
	// off, all on, and one on at a time.
	want, cases := map[[2]string]bool{}, everyCase()
	for _, async := range []string{"", "true"} {
		off, on := group{env: harness.Env{asyncIndexing: async}}, group{betweenNodes: true, env: harness.Env{asyncIndexing: async}}
		add(want, group{betweenNodes: true, env: off.env}, cases[0])
		for _, setting := range settings[1:] {
			on.env[setting[0]] = setting[1]
			add(want, group{env: off.env.With(harness.Env{setting[0]: setting[1]})}, cases[0])
		}
		for _, c := range cases {
			if c.possible(off.async()) {
				add(want, off, c)
				add(want, on, c)
			}
		}
	}
	got, count := map[[2]string]bool{}, 0
	for _, g := range matrix() {
		for _, c := range g.cases {
			require.True(t, c.possible(g.async()), c)
			add(got, g, c)
			count++
		}
	}
	for pair := range want {
		assert.True(t, got[pair], "no case has %v", pair)
	}
	assert.Len(t, got, len(want))

	page, err := os.ReadFile("../../../docs/matrix.md")
	require.NoError(t, err)
	assert.Contains(t, string(page), fmt.Sprintf("%d cases in %d fleets cover all %d possible pairs", count, len(matrix()), len(want)))
	for _, setting := range settings {
		assert.Contains(t, string(page), setting[0]+"="+setting[1])
	}
}
