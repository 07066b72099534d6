package host

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/inverted"
	"github.com/weaviate/weaviate/adapters/repos/db/vector/common"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/entities/schema"
	"github.com/weaviate/weaviate/entities/storobj"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/shardmover"
)

const (
	// How many questions an index gets. An approximate one needs enough to tell
	// damage from chance.
	exactQuestions       = 4
	approximateQuestions = 24
	// After askLimit, only an index that has had no question yet gets one.
	askLimit = time.Second
	// sampleLimit bounds the objects that an image remembers to ask about.
	sampleLimit = 4096
	// answerQueueLimit is how long questions wait for replayed vectors to be indexed.
	answerQueueLimit = 2 * time.Second
)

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

// before returns the sample in turns with an older one, each object once.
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

// examination is one side's part in a round of questions.
type examination struct {
	indexes
	searches map[string]search
	ids      *spellings
	// last is the object of the last question, and sum its sum.
	last subject
	sum  shard.Sum
}

// examine lists the indexes, and returns with them the answers that work adds.
func (w *watch) examine(ctx context.Context, work func(context.Context, *examination, *shard.Answers) error) (answers shard.Answers, err error) {
	ctx, stop := w.whileUnchanged(ctx)
	defer stop()
	err = w.useWatched(ctx, func(open db.ShardLike) error {
		class := w.class()
		if class == nil {
			return shardmover.ErrLost
		}
		e := &examination{indexes: indexesOf(open, w.id.Collection)}
		e.searches, e.ids = searchesOf(open, class, e.indexes), &spellings{bucket: e.indexes.ids}
		defer e.ids.close()
		answers.Indexes = slices.Sorted(maps.Keys(e.searches))
		return work(ctx, e, &answers)
	})
	return answers, err
}

// turnTo reads the object that the next questions are about, if it is here.
func (e *examination) turnTo(id uuid.UUID) (bool, error) {
	if e.last.Object != nil && e.last.ID().String() == id.String() {
		return true, nil
	}
	stored, err := e.objects.Get(id[:])
	if err != nil || len(stored) == 0 {
		return false, err
	}
	object, err := storobj.FromBinaryDisk(stored, e.class)
	if err != nil {
		return false, nil //nolint:nilerr // No search returns it, so none is made from it.
	}
	spelling, _, err := e.ids.of(id, object.DocID)
	e.last, e.sum = subject{Object: object, spelling: spelling}, shard.SumObject(stored)
	return err == nil, err
}

// ask returns an index's answer about the present object, if there is one.
func (e *examination) ask(ctx context.Context, question shard.Question) (answer shard.Answer, asked bool) {
	if fault.Contain(func() error { answer, asked = e.searches[question.Index](ctx, e.last); return nil }) != nil {
		asked = true // A damaged index can panic, and then has found nothing.
	}
	answer.Question, answer.Sum = question, e.sum
	return answer, asked
}

func (i *image) Indexes(ctx context.Context) (shard.Answers, error) {
	return i.examine(ctx, func(context.Context, *examination, *shard.Answers) error { return nil })
}

func (i *image) Ask(ctx context.Context) (shard.Answers, error) {
	if err := i.counting.Wait(); err != nil {
		return shard.Answers{}, err
	}
	i.closeSampler()
	return i.examine(ctx, func(ctx context.Context, e *examination, answers *shard.Answers) error {
		return e.askAbout(ctx, i.sample, answers)
	})
}

// askAbout goes through a sample until each index has had its questions.
func (e *examination) askAbout(ctx context.Context, sample []uuid.UUID, answers *shard.Answers) error {
	began, tried, kept := time.Now(), map[string]bool{}, map[string]int{}
	done := func(index string) bool {
		quota := exactQuestions
		if e.vectors[index] != nil {
			quota = approximateQuestions
		}
		room := shard.MaxQuestions - len(answers.Answers)
		return kept[index] >= quota || room <= 0 || tried[index] && (time.Since(began) > askLimit || room <= len(answers.Indexes))
	}
	open := slices.Clone(answers.Indexes)
	for _, id := range sample {
		if open = slices.DeleteFunc(open, done); len(open) == 0 {
			break
		}
		if here, err := e.turnTo(id); err != nil {
			return err
		} else if !here {
			continue
		}
		for _, index := range open {
			if done(index) {
				continue
			}
			answer, asked := e.ask(ctx, shard.Question{Index: index, Object: id})
			tried[index] = tried[index] || asked
			// A copy cannot fail an exact search that finds nothing here, as for a stop word.
			if asked && (answer.Found || answer.Approximate) {
				answers.Answers, kept[index] = append(answers.Answers, answer), kept[index]+1
			}
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return nil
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
	for _, change := range changes {
		if len(change.Object) > 0 {
			i.sampler.offer(change.ID, change.Object)
		}
	}
}

func (c *shardCopy) Answer(ctx context.Context, questions []shard.Question) (shard.Answers, error) {
	if c.log == nil {
		return shard.Answers{}, fault.Invalid.Errorf("shard %s is inactive and answers no questions", c.id)
	}
	return c.examine(ctx, func(ctx context.Context, e *examination, answers *shard.Answers) error {
		if c.own > 0 && len(questions) > 0 {
			limited, cancel := context.WithTimeout(ctx, answerQueueLimit)
			_ = c.awaitIndexing(limited, e.indexes) // What is still queued is not asked about.
			cancel()
			c.secure(c.log.shard)
		}
		for _, question := range questions {
			here, err := e.turnTo(question.Object)
			if here && e.searches[question.Index] != nil && !e.queued(question.Index) {
				if answer, asked := e.ask(ctx, question); asked {
					answers.Answers = append(answers.Answers, answer)
				}
			}
			if err = errors.Join(err, context.Cause(ctx)); err != nil {
				return err
			}
		}
		return nil
	})
}

// queued reports whether the present object may still be on its way into an index.
func (e *examination) queued(name string) bool {
	index := e.vectors[name]
	return index != nil && e.queueOf[name].Size() > 0 && (index.Type() == common.IndexTypeHFresh || !index.ContainsDoc(e.last.DocID))
}

func (s localShard) class() *models.Class {
	return s.host.state.ClusterService.SchemaReader().ReadOnlyClass(s.id.Collection)
}

func (s localShard) version() uint64 {
	return s.host.state.ClusterService.SchemaReader().ClassInfo(s.id.Collection).ClassVersion
}
