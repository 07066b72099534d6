package host

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/vector/common"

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
	// answerQueueLimit is how long questions wait for replayed vectors to be indexed.
	answerQueueLimit = 2 * time.Second
)

// searchSession runs verification searches on one loaded shard.
type searchSession struct {
	indexes
	searches map[string]search
	ids      *spellings
	decoder  decoder
	// last is the object of the last question, and sum its sum.
	last subject
	sum  shard.Sum
}

// withSearches lists the indexes, and returns with them the answers that work adds.
func (w *watch) withSearches(ctx context.Context, work func(context.Context, *searchSession, *shard.Answers) error) (answers shard.Answers, err error) {
	ctx, stop := w.whileUnchanged(ctx)
	defer stop()
	err = w.useWatched(ctx, func(open db.ShardLike) error {
		class := w.class()
		if class == nil {
			return shardmover.ErrLost
		}
		e := &searchSession{indexes: indexesOf(open, w.id.Collection), decoder: decoderOf(w.id.Collection, class)}
		e.searches, e.ids = searchesOf(open, class, e.indexes), &spellings{bucket: e.indexes.ids}
		defer e.ids.close()
		answers.Indexes = slices.Sorted(maps.Keys(e.searches))
		return work(ctx, e, &answers)
	})
	return answers, err
}

// load reads the object that the next questions are about, if it is here.
func (e *searchSession) load(id uuid.UUID) (bool, error) {
	if e.last.Object != nil && e.last.ID().String() == id.String() {
		return true, nil
	}
	stored, err := e.objects.Get(id[:])
	if err != nil || len(stored) == 0 {
		return false, err
	}
	object, err := e.decoder.decode(stored)
	if err != nil {
		return false, nil //nolint:nilerr // No search returns it, so none is made from it.
	}
	spelling, _, err := e.ids.of(id, object.DocID)
	e.last, e.sum = subject{Object: object, spelling: spelling}, shard.SumObject(stored)
	return err == nil, err
}

// ask returns an index's answer about the present object, if there is one.
func (e *searchSession) ask(ctx context.Context, question shard.Question) (answer shard.Answer, asked bool) {
	if fault.Contain(func() error { answer, asked = e.searches[question.Index](ctx, e.last); return nil }) != nil {
		asked = true // A damaged index can panic, and then has found nothing.
	}
	answer.Question, answer.Sum = question, e.sum
	return answer, asked
}

func (i *image) Indexes(ctx context.Context) (shard.Answers, error) {
	return i.withSearches(ctx, func(context.Context, *searchSession, *shard.Answers) error { return nil })
}

func (i *image) Ask(ctx context.Context) (shard.Answers, error) {
	if err := i.AwaitTally(); err != nil {
		return shard.Answers{}, err
	}
	i.closeSampler()
	return i.withSearches(ctx, func(ctx context.Context, e *searchSession, answers *shard.Answers) error {
		return e.askAbout(ctx, i.sample, answers)
	})
}

// askAbout goes through a sample until each index has had its questions.
func (e *searchSession) askAbout(ctx context.Context, sample []uuid.UUID, answers *shard.Answers) error {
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
		if here, err := e.load(id); err != nil {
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

func (c *shardCopy) Answer(ctx context.Context, questions []shard.Question) (shard.Answers, error) {
	if c.log == nil {
		return shard.Answers{}, fault.Invalid.Errorf("shard %s is inactive and answers no questions", c.id)
	}
	return c.withSearches(ctx, func(ctx context.Context, e *searchSession, answers *shard.Answers) error {
		if c.own > 0 && len(questions) > 0 {
			limited, cancel := context.WithTimeout(ctx, answerQueueLimit)
			_ = c.awaitIndexing(limited, e.indexes) // What is still queued is not asked about.
			cancel()
			c.checkFiles(c.log.shard)
		}
		for _, question := range questions {
			here, err := e.load(question.Object)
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
func (e *searchSession) queued(name string) bool {
	index := e.vectors[name]
	return index != nil && e.queueOf[name].Size() > 0 && (index.Type() == common.IndexTypeHFresh || !index.ContainsDoc(e.last.DocID))
}
