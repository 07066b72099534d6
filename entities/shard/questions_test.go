package shard_test

import (
	"math/rand/v2"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/entities/shard"
)

// answersOf makes one index's answers: each with the given one's values, of which
// the first found have found their object.
func answersOf(asked, found int, like shard.Answer) shard.Answers {
	answers := shard.Answers{Indexes: []string{"index"}}
	for n := range asked {
		like.Question, like.Found = shard.Question{Index: "index", Object: uuid.UUID{byte(n)}}, n < found
		answers.Answers = append(answers.Answers, like)
	}
	return answers
}

func TestACopyIsWorseOnlyIfChanceAndWritesCannotExplainIt(t *testing.T) {
	exact := shard.Answer{}
	near := shard.Answer{Approximate: true, Hits: 10}
	far := shard.Answer{Approximate: true, Hits: 10, Distance: 1}
	nothing := shard.Answer{Approximate: true}
	for name, test := range map[string]struct {
		origin, copied shard.Answers
		worse          string
	}{
		"the same":                        {answersOf(4, 4, exact), answersOf(4, 4, exact), ""},
		"one exact miss":                  {answersOf(4, 4, exact), answersOf(4, 3, exact), "does not find object"},
		"a miss on both sides":            {answersOf(4, 0, exact), answersOf(4, 0, exact), ""},
		"better than the origin":          {answersOf(4, 1, exact), answersOf(4, 4, exact), ""},
		"a missing index":                 {answersOf(0, 0, exact), shard.Answers{}, `no index "index"`},
		"objects that have yet to arrive": {answersOf(24, 24, near), answersOf(0, 0, near), ""},
		"a few approximate misses":        {answersOf(24, 24, near), answersOf(24, 20, far), ""},
		"half of a graph":                 {answersOf(24, 24, near), answersOf(24, 12, far), "finds 12 of 24"},
		"other duplicates":                {answersOf(24, 24, near), answersOf(24, 0, near), ""},
		"no hits for one object":          {answersOf(1, 1, near), answersOf(1, 0, nothing), "has 0 hits"},
		"no hits by dot product":          {answersOf(24, 0, near), answersOf(24, 0, nothing), "has 0 hits"},
		"no hits on either side":          {answersOf(24, 0, nothing), answersOf(24, 0, nothing), ""},
	} {
		compared, worse := test.origin.Compare(test.copied)
		if test.worse != "" {
			assert.Contains(t, worse, test.worse, name)
			continue
		}
		assert.Empty(t, worse, name)
		assert.EqualValues(t, len(test.copied.Answers), compared, name)
	}
}

func TestTwoEquallyPoorGraphsAreRarelyToldApart(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	graph := func(recall float64) shard.Answers {
		answers := answersOf(24, 0, shard.Answer{Approximate: true, Hits: 10, Distance: 1})
		for n := range answers.Answers {
			if random.Float64() < recall {
				answers.Answers[n].Found, answers.Answers[n].Distance = true, 0
			}
		}
		return answers
	}
	const trials = 5000
	for _, recall := range []float64{0.1, 0.3, 0.5, 0.9} {
		alarms := 0
		for range trials {
			if _, worse := graph(recall).Compare(graph(recall)); worse != "" {
				alarms++
			}
		}
		assert.LessOrEqual(t, alarms, trials/1000, "at a recall of %v", recall)
	}
}

func TestAnswersAboutOtherVersionsAreNeitherCountedNorHeldAgainstACopy(t *testing.T) {
	for _, approximate := range []bool{false, true} {
		origin := answersOf(24, 24, shard.Answer{Approximate: approximate, Sum: shard.Sum{1}})
		for _, found := range []int{0, 1, 24} {
			copied := answersOf(24, found, shard.Answer{Approximate: approximate})

			compared, worse := origin.Compare(copied)

			assert.Zero(t, compared)
			assert.Empty(t, worse)
			assert.Equal(t, found == 0, origin.Inconclusive(copied))
			assert.False(t, copied.Inconclusive(copied))
		}
	}
}
