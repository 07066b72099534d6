package rest

import (
	"time"

	"github.com/go-openapi/strfmt"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/usecases/inventory"
	"github.com/droverdb/drover/usecases/placement"
)

func instant(t time.Time) strfmt.DateTime { return strfmt.DateTime(t.UTC()) }

func optionalInstant(t time.Time) *strfmt.DateTime {
	if t.IsZero() {
		return nil
	}
	return new(instant(t))
}

func migrationPayload(s migration.Status) payload.Migration {
	m := payload.Migration{
		Name: s.Name, UID: s.UID, Namespace: s.Namespace, Origin: payload.Place(s.Origin), Destination: payload.Place(s.Destination),
		Phase: string(s.Phase), PauseMs: s.PauseMillis, Error: s.Error, Hold: s.Hold, MaxBytesPerSecond: s.MaxBytesPerSecond,
		Attempts: int64(s.Attempts), DownNodes: list(s.DownNodes), CreatedAt: instant(s.CreatedAt()), EndedAt: optionalInstant(s.EndedAt()),
		Progress: progressPayload(s.Progress), Conditions: each(s.Conditions, conditionPayload), KeptSnapshot: s.KeptSnapshot,
		RequestedBy: s.Request.By, CancelledBy: s.CancelledBy, SettledBy: s.SettledBy,
		Timeline:  each(s.Timeline, func(s migration.Step) payload.Step { return payload.Step{Phase: string(s.Phase), At: instant(s.At)} }),
		CutoverAt: optionalInstant(s.Request.CutoverAt),
	}
	if s.KeepOrigin > 0 {
		m.KeepOrigin = s.KeepOrigin.String()
	}
	if s.Phase.Committed() {
		m.Receipt = receiptPayload(s.Receipt)
	}
	return m
}

func progressPayload(p migration.Progress) payload.Progress {
	return payload.Progress{
		BytesDone: p.BytesDone, BytesTotal: p.BytesTotal, BytesSent: p.BytesSent, BytesReplayed: p.BytesReplayed, ShardsDone: p.ShardsDone, ShardsTotal: p.ShardsTotal,
		ObjectsDone: p.ObjectsDone, ObjectsTotal: p.ObjectsTotal, Backlog: p.Backlog,
	}
}

func conditionPayload(c migration.Condition) payload.Condition {
	return payload.Condition{Type: string(c.Type), Message: c.Message}
}

func receiptPayload(r migration.Receipt) *payload.Receipt {
	return &payload.Receipt{
		Shards: r.Shards, Objects: r.Objects, ObjectDigest: r.ObjectDigest, InactiveShards: r.InactiveShards,
		Changes: r.Changes, Questions: r.Questions, Mismatches: r.Mismatches, MetadataDigest: r.MetadataDigest,
	}
}

func planPayload(p migration.Plan) payload.MigrationPlan {
	return payload.MigrationPlan{
		Namespace: p.Namespace, Origin: payload.Place(p.Origin), Destination: payload.Place(p.Destination), Shards: p.Shards, Bytes: p.Bytes,
		FreeDiskBytes: p.Room.FreeDiskBytes, FreeMemoryBytes: p.Room.FreeMemoryBytes, EstimatedSeconds: p.EstimatedSeconds,
		HeldLimit: int64(p.HeldLimit), HeldFree: int64(p.HeldFree), Blockers: each(p.Blockers, blockerPayload), Warnings: list(p.Warnings),
	}
}

func blockerPayload(b migration.Blocker) payload.Blocker {
	return payload.Blocker{Code: b.Code, Message: b.Message, Remedy: b.Remedy, Passing: b.Passing}
}

func deletionPayload(found inventory.Found[deletion.Status]) payload.Deletion {
	s := found.Value
	d := payload.Deletion{
		Namespace: s.Namespace, Cluster: found.Cluster, Step: string(s.Step), Reason: string(s.Reason),
		Remaining: contentsPayload(s.Remaining), NodesOwingSweep: list(s.Owing), DueAt: optionalInstant(s.Request.DueAt),
	}
	if s.Setback != nil {
		d.LastError, d.Attempts, d.NextRetry = s.Setback.Error, int64(s.Setback.Attempts), optionalInstant(s.Setback.NextRetry)
	}
	if r := s.Receipt; r != nil {
		d.Receipt = &payload.DeletionReceipt{
			Removed: contentsPayload(r.Removed), StartedAt: instant(r.StartedAt), FinishedAt: instant(r.FinishedAt), KeptUntil: instant(r.KeptUntil),
			ConfirmedNodes: list(r.Confirmed), Backups: backupsPayload(r.Backups),
		}
	}
	return d
}

func previewPayload(found inventory.Found[deletion.Preview]) payload.DeletionPreview {
	p := found.Value
	return payload.DeletionPreview{
		Namespace: p.Namespace, Cluster: found.Cluster, HomeNode: p.HomeNode,
		Contents: contentsPayload(p.Contents), Collections: list(p.Collections), Backups: backupsPayload(&p.Backups),
	}
}

func contentsPayload(c deletion.Contents) payload.Contents {
	return payload.Contents{
		Users: int64(c.Users), Aliases: int64(c.Aliases), Collections: int64(c.Collections), Tenants: int64(c.Tenants),
		OffloadedTenants: int64(c.OffloadedTenants), Assignments: int64(c.Assignments), Roles: int64(c.Roles),
	}
}

func backupsPayload(b *deletion.Backups) *payload.Backups {
	if b == nil {
		return nil
	}
	return &payload.Backups{Unlisted: list(b.Unlisted), Holding: each(b.Holding, func(b deletion.Backup) payload.Backup {
		return payload.Backup{Backend: b.Backend, ID: b.ID, StartedAt: instant(b.StartedAt)}
	})}
}

func operationPayload(o placement.Operation) payload.Operation {
	remaining, remainingBytes := o.Remaining()
	return payload.Operation{
		Name: o.Name, Kind: string(o.Kind), Subject: payload.Place(o.Subject), Destination: payload.Place(o.Destination), Phase: string(o.Phase),
		Concurrency: int64(o.Concurrency), Moved: int64(o.Moved), MovedBytes: o.MovedBytes, Remaining: int64(remaining), RemainingBytes: remainingBytes,
		Moving: each(o.Moving, movePayload), Stuck: each(o.Stuck, stuckPayload), Waiting: o.Waiting, Error: o.Error,
		LeftBehind: each(o.LeftBehind, stuckPayload), LeftBehindTotal: int64(o.LeftBehindTotal), Exclude: list(o.Excluded()),
		CreatedAt: instant(o.CreatedAt), EndedAt: optionalInstant(o.EndedAt),
	}
}

func operationPlanPayload(p placement.Plan) payload.OperationPlan {
	return payload.OperationPlan{Moves: each(p.Moves, movePayload), Stuck: each(p.Stuck, stuckPayload), LeftBehind: each(p.LeftBehind, stuckPayload), Nodes: each(p.Nodes, func(n placement.NodeLoad) payload.NodeLoad {
		return payload.NodeLoad{Cluster: n.Place.Cluster, Node: n.Place.Node, BytesBefore: n.Before, BytesAfter: n.After}
	})}
}

func movePayload(m placement.Move) payload.Move {
	return payload.Move{Namespace: m.Namespace, Origin: payload.Place(m.Origin), Destination: payload.Place(m.Destination), Bytes: m.Bytes, Migration: m.Migration}
}

func stuckPayload(s placement.Stuck) payload.Stuck { return payload.Stuck(s) }

func namespacePayload(cluster string, n survey.Namespace) payload.Namespace {
	shards, bytes := survey.Total(n.Holdings)
	return payload.Namespace{
		Name: n.Name, Cluster: cluster, HomeNode: n.Home, State: n.State, Migration: n.Migration, Shards: int64(shards), Bytes: bytes,
		Nodes: each(n.Holdings, func(h fleet.Holding) payload.Holding {
			return payload.Holding{Node: h.Node, Shards: int64(h.Shards), Bytes: h.Size()}
		}),
	}
}

func clusterPayload(c survey.Cluster) payload.Cluster {
	homes := map[string]int64{}
	for _, namespace := range c.Namespaces {
		if !namespace.Shadow {
			homes[namespace.Home]++
		}
	}
	nodes := each(c.Nodes, func(n survey.Node) payload.Node {
		_, bytes := survey.Total(n.Holdings)
		return payload.Node{
			Name: n.Name, Reachable: n.Error == "", Error: n.Error, Drained: n.Drained, Version: n.Version, WeaviateVersion: n.HostVersion,
			Namespaces: homes[n.Name], Bytes: bytes,
			FreeDiskBytes: n.Room.FreeDiskBytes, TotalDiskBytes: n.Room.TotalDiskBytes, FreeMemoryBytes: n.Room.FreeMemoryBytes,
		}
	})
	return payload.Cluster{Name: c.Name, Reachable: c.Error == "", Error: c.Error, Leader: c.Leader, Drained: c.Drained, Nodes: nodes}
}

func checkPayload(c survey.Check) payload.Check {
	return payload.Check{Name: c.Name, Summary: c.Summary, Problems: each(c.Problems, func(p survey.Problem) payload.Problem { return payload.Problem(p) })}
}
