package shard

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/google/uuid"
)

// MaxQuestions bounds the questions that one copy is asked at a time.
const MaxQuestions = 16_384

// Question asks an index for an object. Each side makes the search from its own
// stored object: its vector, its words or its value.
type Question struct {
	Index  string    `json:"index"`
	Object uuid.UUID `json:"object"`
}

// Answer is what a search found.
type Answer struct {
	Question
	// Sum tells which version of the object the search was made from.
	Sum Sum `json:"sum"`
	// Found says that the object was among the hits.
	Found bool `json:"found,omitempty"`
	// Approximate is set by vector and geo indexes, which may miss an object.
	// Only they have Hits, and Distance: the object's, or else the nearest hit's.
	Approximate bool    `json:"approximate,omitempty"`
	Hits        int     `json:"hits,omitempty"`
	Distance    float32 `json:"distance,omitempty"`
}

// Answers are one side's indexes, and what they found. A question about an
// object that this side lacks, or has yet to index, has no answer.
type Answers struct {
	Indexes []string `json:"indexes,omitempty"`
	Answers []Answer `json:"answers,omitempty"`
}

// Questions returns what was asked.
func (a Answers) Questions() []Question {
	questions := make([]Question, len(a.Answers))
	for i, answer := range a.Answers {
		questions[i] = answer.Question
	}
	return questions
}

// Compare takes an origin's answers and its copy's. It returns how many
// questions both have answered about the same version of an object, and how the
// copy is worse, or "". What the origin does not find either is never held against
// the copy.
func (a Answers) Compare(copied Answers) (compared int64, worse string) {
	for _, index := range a.Indexes {
		if !slices.Contains(copied.Indexes, index) {
			return 0, fmt.Sprintf("it has no index %q", index)
		}
	}
	theirs := copied.byQuestion()
	scores := map[string]score{}
	for _, want := range a.Answers {
		got, answered := theirs[want.Question]
		if !answered || want.Sum != got.Sum {
			continue
		}
		compared++
		if !want.Approximate && want.Found && !got.Found {
			return compared, fmt.Sprintf("its index %q does not find object %s, which the origin's finds", want.Index, want.Object)
		}
		scores[want.Index] = scores[want.Index].with(want, got)
	}
	for _, index := range slices.Sorted(maps.Keys(scores)) {
		if s := scores[index]; s.worse() {
			return compared, fmt.Sprintf("its index %q finds %d of %d objects and has %d hits, where the origin's finds %d and has %d",
				index, s.copyFound, s.asked, s.copyHits, s.originFound, s.originHits)
		}
	}
	return compared, ""
}

// Inconclusive reports whether an index of the copy has found nothing, where the
// copy had other versions of the objects. That index may be empty, or those versions
// may hold nothing to find.
func (a Answers) Inconclusive(copied Answers) bool {
	finds := map[string]bool{}
	for _, got := range copied.Answers {
		finds[got.Index] = finds[got.Index] || got.Found || got.Hits > 0
	}
	theirs := copied.byQuestion()
	return slices.ContainsFunc(a.Answers, func(want Answer) bool {
		got, answered := theirs[want.Question]
		return answered && want.Sum != got.Sum && !finds[want.Index] && (want.Found || want.Hits > 0)
	})
}

func (a Answers) byQuestion() map[Question]Answer {
	answers := make(map[Question]Answer, len(a.Answers))
	for _, answer := range a.Answers {
		answers[answer.Question] = answer
	}
	return answers
}

// score sums up an index's answers, since approximate ones prove nothing one by one.
type score struct {
	asked                  int
	originFound, copyFound int
	originHits, copyHits   int
}

const (
	// unanimous is how many objects the origin must find, missing none, for a copy
	// that finds none to be worse.
	unanimous = 4
	// clearLead is by how many objects the origin must be ahead otherwise. Of 24
	// questions, chance gives two equally poor graphs that lead once in 2,000 times.
	clearLead = 12
	// distanceTolerance covers the last bits, which change when an index is loaded again.
	distanceTolerance = 1e-4
)

func (s score) with(want, got Answer) score {
	s.asked++
	s.originHits += want.Hits
	s.copyHits += got.Hits
	if want.Found {
		s.originFound++
	}
	// Among duplicates any one will do.
	asNear := want.Found && got.Hits > 0 && float64(got.Distance-want.Distance) <= distanceTolerance*(1+math.Abs(float64(want.Distance)))
	if got.Found || asNear {
		s.copyFound++
	}
	return s
}

func (s score) worse() bool {
	return s.originHits > 0 && s.copyHits == 0 ||
		s.copyFound == 0 && s.originFound == s.asked && s.asked >= unanimous ||
		s.originFound-s.copyFound >= clearLead && 2*s.copyFound <= s.originFound
}
