package host

import (
	"math/rand/v2"
	"slices"

	"github.com/google/uuid"
	"github.com/weaviate/weaviate/adapters/repos/db/inverted"
	"github.com/weaviate/weaviate/entities/schema"
	"github.com/weaviate/weaviate/entities/storobj"

	"github.com/droverdb/drover/entities/shard"
)

// sampleLimit bounds the objects that an image remembers to ask about.
const sampleLimit = 4096

// sampler picks objects to ask about from those that pass by: some at random,
// and the first few that have each property and each vector, however rare.
type sampler struct {
	version uint64
	seen    int
	random  []uuid.UUID
	firsts  []uuid.UUID
	// properties and vectors count the objects still wanted for each name.
	properties, vectors map[string]int
	paths               [][]string
	values              map[string]any
}

func (s localShard) newSampler() *sampler {
	p := &sampler{version: s.version(), properties: map[string]int{}, vectors: map[string]int{}, values: map[string]any{}}
	class := s.class()
	if class == nil {
		return p
	}
	for _, property := range class.Properties {
		if _, nested := schema.AsNested(property.DataType); nested || inverted.HasAnyInvertedIndex(property) && !schema.IsBlobLikeDataType(property.DataType) {
			p.properties[property.Name], p.paths = exactQuestions, append(p.paths, []string{property.Name})
		}
	}
	for name := range class.VectorConfig {
		p.vectors[name] = approximateQuestions
	}
	if class.VectorIndexType != "" {
		p.vectors[""] = approximateQuestions
	}
	return p
}

func (p *sampler) offer(id uuid.UUID, stored []byte) {
	if p.seen++; len(p.random) < approximateQuestions {
		p.random = append(p.random, id)
	} else if place := rand.IntN(p.seen); place < len(p.random) {
		p.random[place] = id
	}
	wanted := false
	take := func(counts map[string]int, name string) {
		if wanted, counts[name] = true, counts[name]-1; counts[name] == 0 {
			delete(counts, name)
		}
	}
	for name := range p.vectors {
		if hasVector(stored, name) {
			take(p.vectors, name)
		}
	}
	if len(p.paths) > 0 {
		// It calls a null an error, and still returns the other values.
		_ = storobj.UnmarshalPropertiesFromObject(stored, p.values, p.paths)
		for name, value := range p.values {
			if lengthOf(value) > 0 {
				take(p.properties, name)
			}
		}
		if len(p.properties) < len(p.paths) {
			p.paths = slices.DeleteFunc(p.paths, func(path []string) bool { return p.properties[path[0]] == 0 })
		}
	}
	if wanted {
		p.firsts = append(p.firsts, id)
	}
}

func hasVector(stored []byte, name string) bool {
	if vector, _ := storobj.VectorFromBinary(stored, nil, name); len(vector) > 0 || name == "" {
		return len(vector) > 0
	}
	vectors, _ := storobj.MultiVectorFromBinary(stored, name)
	return len(vectors) > 0
}

// before returns the sample interleaved with an older one, each object once.
func (p *sampler) before(older []uuid.UUID) []uuid.UUID {
	newer := slices.Concat(p.random, p.firsts)
	var both []uuid.UUID
	taken := map[uuid.UUID]bool{}
	for i := range max(len(newer), len(older)) {
		for _, from := range [][]uuid.UUID{newer, older} {
			if i < len(from) && !taken[from[i]] && len(both) < sampleLimit {
				both, taken[from[i]] = append(both, from[i]), true
			}
		}
	}
	return both
}

// closeSampler adds what has been sampled lately to the objects to ask about.
func (i *image) closeSampler() {
	if i.sampler != nil {
		i.sample, i.sampler = i.sampler.before(i.sample), nil
	}
}

// sampleFrom offers replayed objects, with the properties that there are now.
func (i *image) sampleFrom(changes []shard.Change) {
	if i.sampler == nil || i.sampler.version != i.version() {
		i.closeSampler()
		i.sampler = i.newSampler()
	}
	changed := make(map[uuid.UUID]bool, len(changes))
	for _, change := range changes {
		if changed[change.ID] = true; len(change.Object) > 0 {
			i.sampler.offer(change.ID, change.Object)
		}
	}
	// The replay indexes these anew, so only the others still show what the files lack.
	i.sample = slices.DeleteFunc(i.sample, func(id uuid.UUID) bool { return changed[id] })
}
