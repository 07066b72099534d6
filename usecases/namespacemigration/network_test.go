package namespacemigration_test

import (
	"bytes"
	"context"
	"io"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	nm "github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/shardmover"
)

var errUnreachable = fault.Unavailable.Errorf("the peer does not answer")

func controllerOf(p *process) *nm.Controller     { return p.controller }
func destinationOf(p *process) *nm.Destination   { return p.destination }
func nodeOf(p *process) *nm.Node                 { return p.part }
func receiverOf(p *process) *shardmover.Receiver { return p.receiver }
func itself(p *process) *process                 { return p }

func (p *process) peers() *nm.Peers {
	var clusters []string
	for _, c := range p.w.clusters {
		clusters = append(clusters, c.name)
	}
	return &nm.Peers{
		Clusters: clusters,

		Standing:   toLeader(p, "Standing", controllerOf, (*nm.Controller).Standing),
		Migrations: toLeader(p, "Migrations", controllerOf, (*nm.Controller).Migrations),
		Plan:       toLeader(p, "Plan", controllerOf, (*nm.Controller).Plan),
		Begin:      toLeader(p, "Begin", itself, (*process).begin),
		Amend:      toLeader(p, "Amend", controllerOf, (*nm.Controller).Amend),

		Assess:  toLeader(p, "Assess", destinationOf, (*nm.Destination).Assess),
		Prepare: toLeader(p, "Prepare", destinationOf, (*nm.Destination).Prepare),
		Level:   toLeader(p, "Level", destinationOf, (*nm.Destination).Level),
		Inspect: toLeader(p, "Inspect", destinationOf, (*nm.Destination).Inspect),
		Arm:     toLeader(p, "Arm", destinationOf, (*nm.Destination).Arm),
		Accept:  toLeader(p, "Accept", destinationOf, (*nm.Destination).Accept),
		Confirm: toLeader(p, "Confirm", destinationOf, (*nm.Destination).Confirm),
		Discard: toLeader(p, "Discard", destinationOf, (*nm.Destination).Discard),
		Settle:  toLeader(p, "Settle", destinationOf, (*nm.Destination).Settle),
		Turn:    toLeader(p, "Turn", destinationOf, (*nm.Destination).Turn),

		Facts:     toNode(p, "Facts", nodeOf, (*nm.Node).Facts),
		Cue:       toNode(p, "Cue", nodeOf, (*nm.Node).Cue),
		Reach:     toNode(p, "Reach", nodeOf, (*nm.Node).Reach),
		Ship:      toNode(p, "Ship", nodeOf, (*nm.Node).Ship),
		Progress:  toNode(p, "Progress", nodeOf, (*nm.Node).Progress),
		Verifiers: toNode(p, "Verifiers", nodeOf, (*nm.Node).Verifiers),
		Warm:      toNode(p, "Warm", nodeOf, (*nm.Node).Warm),
		Sync:      toNode(p, "Sync", nodeOf, (*nm.Node).Sync),
		Open:      toNode(p, "Open", nodeOf, (*nm.Node).Open),
		Strayed:   toNode(p, "Strayed", nodeOf, (*nm.Node).Strayed),
		Release:   toNode(p, "Release", nodeOf, (*nm.Node).Release),
		Probe:     toNode(p, "Probe", nodeOf, (*nm.Node).Probe),
		Validate:  toNode(p, "Validate", nodeOf, (*nm.Node).Validate),
		Running:   toNode(p, "Running", nodeOf, (*nm.Node).Running),
	}
}

func (p *process) begin(ctx context.Context, from fleet.Place, request migration.Request) (nm.Admission, error) {
	p.admitting <- struct{}{}
	defer func() { <-p.admitting }()
	return p.controller.Begin(ctx, from, request)
}

// handler is a method of a part of a process.
type handler[Part, Request, Answer any] func(Part, context.Context, fleet.Place, Request) (Answer, error)

func toLeader[Part, Request, Answer any](p *process, port string, part func(*process) Part, handle handler[Part, Request, Answer]) nm.Call[Request, Answer] {
	send := toNode(p, port, part, handle)
	return func(ctx context.Context, to fleet.Place, request Request) (Answer, error) {
		return send(ctx, fleet.Place{Cluster: to.Cluster}, request)
	}
}

func toNode[Part, Request, Answer any](p *process, port string, part func(*process) Part, handle handler[Part, Request, Answer]) nm.Call[Request, Answer] {
	return func(ctx context.Context, to fleet.Place, request Request) (answer Answer, err error) {
		deliver := func(ctx context.Context) (answer Answer, err error) {
			callee := p.w.listener(to)
			if callee == nil || p.w.severed(p.Place, to) {
				return answer, errUnreachable
			}
			// The caller's giving up crosses the network. Its term does not.
			there, cancel := context.WithCancel(callee.ctx)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			if answer, err = handle(part(callee), there, p.Place, request); callee.ctx.Err() != nil {
				err = errUnreachable
			}
			return answer, err
		}
		err = p.interfere(ctx, call{port: port, to: to, kind: sends},
			func() (err error) {
				answer, err = deliver(ctx)
				return err
			},
			func() { _, _ = deliver(p.w.ctx) })
		if err != nil {
			return *new(Answer), err
		}
		return answer, nil
	}
}

func (w *world) severed(from, to fleet.Place) (severed bool) {
	w.locked(func() { severed = w.cut != nil && w.cut(from, to) })
	return severed
}

// listener returns who gets a call. While two nodes believe that they lead, they take turns.
func (w *world) listener(to fleet.Place) *process {
	w.mu.Lock()
	defer w.mu.Unlock()
	if to.Node != "" {
		return w.node(to.Node).process
	}
	var leaders []*process
	for _, n := range w.cluster(to.Cluster).nodes {
		if n.process != nil && n.process.term.Load() != 0 {
			leaders = append(leaders, n.process)
		}
	}
	if len(leaders) == 0 {
		return nil
	}
	return leaders[w.roll(w.next(call{port: "dial", to: to}))%uint64(len(leaders))]
}

// link is the shard mover's Link port.
type link struct{ *process }

func (l link) Offer(ctx context.Context, to fleet.Place, offer shardmover.Offer) ([]shard.Prefix, error) {
	return toNode(l.process, "Offer", receiverOf, (*shardmover.Receiver).Offer)(ctx, to, offer)
}

func (l link) Replay(ctx context.Context, to fleet.Place, batch shardmover.Batch) (shardmover.Ack, error) {
	return toNode(l.process, "Replay", receiverOf, (*shardmover.Receiver).Replay)(ctx, to, batch)
}

func (l link) Deliver(ctx context.Context, to fleet.Place, delivery shardmover.Delivery, stream func(io.Writer) error) (shard.Scan, error) {
	var files bytes.Buffer
	if err := stream(&files); err != nil {
		return shard.Scan{}, err
	}
	l.w.locked(func() {
		if l.w.streamed += files.Len(); l.w.breakStream {
			l.w.breakStream = false
			files.Truncate(files.Len() / 2)
		}
	})
	return toNode(l.process, "Deliver", receiverOf, func(r *shardmover.Receiver, ctx context.Context, from fleet.Place, d shardmover.Delivery) (shard.Scan, error) {
		return r.Deliver(ctx, from, d, &files)
	})(ctx, to, delivery)
}
