package shardmover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

const (
	// A copy is questioned again whenever the count of its replayed changes has
	// grown by askAgainFactor. That can wait, so a round does it for few copies.
	askAgainFactor = 8
	askAgainCopies = 4
)

// searchHistory is what a copy has been asked so far.
type searchHistory struct {
	done      bool
	questions int64
	// changes counts what has been replayed. The rest is as of the last questions.
	changes, changesThen int64
	version              uint64
	blank                bool
	// inconclusive says that rewritten objects have kept an index from being judged.
	inconclusive bool
}

// verify says why a copy that has just arrived is worse than its image, or "".
// origin returns the origin's answers, and is nil if the image gives none.
func (j *sendJob) verify(ctx context.Context, order Order, t *transfer, at CopyPosition, found shard.Scan, origin func() (shard.Answers, error)) (string, error) {
	if want := t.image.Tally(); found.Tally != want {
		return fmt.Sprintf("it has %d objects with digest %s, and the origin has %d with digest %s",
			found.Tally.Objects, found.Tally.Digest(), want.Objects, want.Digest()), nil
	}
	j.edit(func() { t.searchable = origin != nil && found.Searchable })
	if image, ok := t.image.(SearchableImage); ok && t.searchable {
		if why, err := j.compareGaps(ctx, order, t, image, at, found); why != "" || err != nil {
			return why, err
		}
		answers, err := origin()
		if err != nil {
			return "", err
		}
		return j.compareAnswers(ctx, order, t, at, answers)
	}
	if len(found.Gaps) == 0 {
		return "", nil
	}
	gap, indexed, err := t.image.FirstIndexed(found.Gaps)
	if err != nil || !indexed {
		return "", err
	}
	return lacks(gap), nil
}

func lacks(gap shard.Gap) string {
	return fmt.Sprintf("its index %q lacks object %s", gap.Index, gap.ID)
}

// compareGaps goes through a copy's gaps, page by page. One that the origin does
// not have fails a first copy. If it comes again it is in the origin's files, and
// only its memory has the entry, so the copy is told to index the object.
func (j *sendJob) compareGaps(ctx context.Context, order Order, t *transfer, image SearchableImage, at CopyPosition, page shard.Scan) (string, error) {
	request := GapRequest{Copy: at}
	for {
		indexed, err := image.Indexed(ctx, page.Gaps)
		switch {
		case err != nil:
			return "", err
		case len(indexed) == 0 && !page.MoreGaps:
			return "", nil
		case len(page.Gaps) == 0:
			return "", errors.New("the destination announced more gaps, and listed none")
		case len(indexed) == 0:
			request.After, request.Reindex = &page.Gaps[len(page.Gaps)-1].ID, nil
		case t.mismatches == 0, len(request.Reindex) > 0 && !after(indexed[0].ID, request.Reindex[len(request.Reindex)-1].ID):
			return lacks(indexed[0]), nil
		default:
			request.Reindex = indexed
		}
		ack, err := j.link.Replay(ctx, j.destination, Batch{Job: j.header(order), Gaps: &request})
		if err != nil {
			return "", err
		}
		if ack.Gaps == nil {
			return refusal(ack)
		}
		page = *ack.Gaps
	}
}

func after(a, b uuid.UUID) bool { return slices.Compare(a[:], b[:]) > 0 }

// refusal tells from an ack why it has no answer: the copy is wrong, or is gone.
func refusal(ack Ack) (string, error) {
	if len(ack.Copies) > 0 && ack.Copies[0].Mismatch {
		return ack.Copies[0].Broken, nil
	}
	return "", ErrLost
}

// compareAnswers puts to a copy the questions that the origin has answered.
func (j *sendJob) compareAnswers(ctx context.Context, order Order, t *transfer, at CopyPosition, origin shard.Answers) (string, error) {
	if j.schemaAhead(t) {
		return "", nil // The next round asks, when both sides have the same schema.
	}
	ack, err := j.link.Replay(ctx, j.destination, Batch{Job: j.header(order), Ask: &SearchRequest{Copy: at, Questions: origin.Questions()}})
	if err != nil {
		return "", fmt.Errorf("ask it questions: %w", err)
	}
	if ack.Answers == nil {
		return refusal(ack)
	}
	if _, err := t.image.Position(); err != nil || j.schemaAhead(t) {
		return "", err
	}
	compared, why := origin.Compare(*ack.Answers)
	if why == "" {
		j.edit(func() {
			t.asked = searchHistory{
				done: true, questions: t.asked.questions + compared, changes: t.asked.changes, changesThen: t.asked.changes,
				version: t.collection.Version, blank: compared == 0 && t.asked.questions == 0,
				inconclusive: origin.Inconclusive(*ack.Answers),
			}
		})
	}
	return why, nil
}

// schemaAhead reports whether the collection has changed since the order was made.
func (j *sendJob) schemaAhead(t *transfer) bool {
	return j.sender.source.Version(t.id.Collection) > t.collection.Version
}

// askAgain questions the copies that may have indexes or objects which no
// question has reached: the schema has changed, or the replay has added much.
// Under the fence it turns only to a copy that has never been asked, or whose
// answers were inconclusive: there no write can come between the two sides.
func (j *sendJob) askAgain(ctx context.Context, order Order) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDeliveries)
	room := askAgainCopies
	for _, t := range j.transfers {
		image, ok := t.image.(SearchableImage)
		if !ok || t.serial == 0 || !t.searchable || t.asked.done && !t.asked.inconclusive && !order.Unfenced || j.schemaAhead(t) {
			continue
		}
		switch a := t.asked; {
		case !a.done, a.inconclusive, a.version != t.collection.Version, a.blank && a.changes > a.changesThen:
		case a.changes > askAgainFactor*a.changesThen && room > 0:
			room--
		default:
			continue
		}
		group.Go(func() error {
			return fault.Contain(func() error { return j.ask(ctx, order, t, image) })
		})
	}
	return group.Wait()
}

func (j *sendJob) ask(ctx context.Context, order Order, t *transfer, image SearchableImage) error {
	var why string
	ask := image.Ask
	if t.asked.done && !t.asked.inconclusive && t.asked.changes == t.asked.changesThen {
		ask = image.Indexes
	}
	origin, err := ask(ctx)
	if err == nil {
		why, err = j.compareAnswers(ctx, order, t, t.position(), origin)
	}
	switch {
	case errors.Is(err, ErrLost):
		j.forget(t)
	case err != nil:
		return fmt.Errorf("verify the copy of %s on %s: %w", t.id, j.destination, err)
	case why != "":
		// The replay before this has reset the count, so these are counted apart.
		t.mismatches = max(t.mismatches, t.wrongAfterReplay)
		t.wrongAfterReplay++
		return j.reject(t, why)
	default:
		t.wrongAfterReplay = 0
	}
	return nil
}
