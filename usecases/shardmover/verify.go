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

// inquiry is what a copy has been asked so far.
type inquiry struct {
	done      bool
	questions int64
	// changes counts what has been replayed. The rest is as of the last questions.
	changes, changesThen int64
	version              uint64
	blank                bool
}

// verify says why a copy that has just arrived is worse than its image, or "".
// origin returns the origin's answers, and is nil if the image gives none.
func (sh *shipment) verify(ctx context.Context, order Order, p *parcel, mark Mark, survey shard.Survey, origin func() (shard.Answers, error)) (string, error) {
	if want := p.image.Tally(); survey.Tally != want {
		return fmt.Sprintf("it has %d objects with digest %s, and the origin has %d with digest %s",
			survey.Tally.Objects, survey.Tally.Digest(), want.Objects, want.Digest()), nil
	}
	sh.edit(func() { p.searchable = origin != nil && survey.Searchable })
	if image, ok := p.image.(SearchableImage); ok && p.searchable {
		if why, err := sh.compareGaps(ctx, order, p, image, mark, survey); why != "" || err != nil {
			return why, err
		}
		answers, err := origin()
		if err != nil {
			return "", err
		}
		return sh.compareAnswers(ctx, order, p, mark, answers)
	}
	if len(survey.Gaps) == 0 {
		return "", nil
	}
	gap, found, err := p.image.FirstIndexed(survey.Gaps)
	if err != nil || !found {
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
func (sh *shipment) compareGaps(ctx context.Context, order Order, p *parcel, image SearchableImage, mark Mark, page shard.Survey) (string, error) {
	request := GapRequest{Copy: mark}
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
			request.After, request.Mend = &page.Gaps[len(page.Gaps)-1].ID, nil
		case p.mismatches == 0, len(request.Mend) > 0 && !after(indexed[0].ID, request.Mend[len(request.Mend)-1].ID):
			return lacks(indexed[0]), nil
		default:
			request.Mend = indexed
		}
		ack, err := sh.sender.link.Replay(ctx, sh.destination, Batch{Job: sh.job(order), Gaps: &request})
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
func (sh *shipment) compareAnswers(ctx context.Context, order Order, p *parcel, mark Mark, origin shard.Answers) (string, error) {
	if sh.schemaAhead(p) {
		return "", nil // The next round asks, when both sides have the same schema.
	}
	ack, err := sh.sender.link.Replay(ctx, sh.destination, Batch{Job: sh.job(order), Ask: &Inquiry{Copy: mark, Questions: origin.Questions()}})
	if err != nil {
		return "", fmt.Errorf("ask it questions: %w", err)
	}
	if ack.Answers == nil {
		return refusal(ack)
	}
	if _, err := p.image.Position(); err != nil || sh.schemaAhead(p) {
		return "", err
	}
	compared, why := origin.Compare(*ack.Answers)
	if why == "" {
		sh.edit(func() {
			p.asked = inquiry{
				done: true, questions: p.asked.questions + compared, changes: p.asked.changes, changesThen: p.asked.changes,
				version: p.collection.Version, blank: compared == 0 && p.asked.questions == 0,
			}
		})
	}
	return why, nil
}

// schemaAhead reports whether the collection has changed since the order was made.
func (sh *shipment) schemaAhead(p *parcel) bool {
	return sh.sender.source.Version(p.id.Collection) > p.collection.Version
}

// askAgain questions the copies that may have indexes or objects which no
// question has reached: the schema has changed, or the replay has added much.
// Under the fence it turns only to a copy that has never been asked.
func (sh *shipment) askAgain(ctx context.Context, order Order) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDeliveries)
	room := askAgainCopies
	for _, p := range sh.parcels {
		image, ok := p.image.(SearchableImage)
		if !ok || p.serial == 0 || !p.searchable || p.asked.done && !order.Unfenced || sh.schemaAhead(p) {
			continue
		}
		switch a := p.asked; {
		case !a.done, a.version != p.collection.Version, a.blank && a.changes > a.changesThen:
		case a.changes > askAgainFactor*a.changesThen && room > 0:
			room--
		default:
			continue
		}
		group.Go(func() error {
			return fault.Contain(func() error { return sh.ask(ctx, order, p, image) })
		})
	}
	return group.Wait()
}

func (sh *shipment) ask(ctx context.Context, order Order, p *parcel, image SearchableImage) error {
	var why string
	ask := image.Ask
	if p.asked.done && p.asked.changes == p.asked.changesThen {
		ask = image.Indexes
	}
	origin, err := ask(ctx)
	if err == nil {
		why, err = sh.compareAnswers(ctx, order, p, p.mark(), origin)
	}
	switch {
	case errors.Is(err, ErrLost):
		sh.forget(p)
	case err != nil:
		return fmt.Errorf("verify the copy of %s on %s: %w", p.id, sh.destination, err)
	case why != "":
		// The replay before this has reset the count, so these are counted apart.
		p.mismatches = max(p.mismatches, p.wrongAfterReplay)
		p.wrongAfterReplay++
		return sh.reject(p, why)
	default:
		p.wrongAfterReplay = 0
	}
	return nil
}
