swagger: "2.0"
info:
  title: Drover
  description: >-
    Deletes, moves and restores Weaviate namespaces. The routes are on Weaviate's own port,
    for principals who may manage namespaces. Any node of any cluster answers for all.
  version: "1"
basePath: /v1/drover
schemes: [http, https]
consumes: [application/json]
produces: [application/json]
securityDefinitions:
  bearer:
    description: A Weaviate API key or OIDC token, after the word Bearer.
    type: apiKey
    in: header
    name: Authorization
security:
  - bearer: []

parameters:
  limit: {name: limit, in: query, type: integer, minimum: 1, maximum: 1000, default: 100, description: The most entries to return.}
  cursor: {name: cursor, in: query, type: string, maxLength: 1024, description: The next_cursor of the page before.}
  name: {name: name, in: path, required: true, type: string}
  namespace: {name: namespace, in: path, required: true, type: string}
  onlyNamespace: {name: namespace, in: query, type: string, description: Keep only this namespace.}
  inCluster: {name: cluster, in: query, type: string, description: "Which cluster is meant, where several have a namespace of this name."}
  receiptId: {name: id, in: query, type: string, description: "Which receipt is meant, where several namespaces have had this name."}

responses:
  refusal: {description: Why the request was not carried out., schema: {$ref: "#/definitions/Refusal"}}

paths:
  /migrations:
    post:
      operationId: createMigration
      summary: Move a namespace, or plan its move.
      parameters:
        - {name: body, in: body, required: true, schema: {$ref: "#/definitions/MigrationRequest"}}
      responses:
        200: {description: The plan of a dry run., schema: {$ref: "#/definitions/MigrationPlan"}}
        202: {description: The migration., schema: {$ref: "#/definitions/Migration"}}
        default: {$ref: "#/responses/refusal"}
    get:
      operationId: listMigrations
      summary: List migrations, newest first.
      parameters: [{$ref: "#/parameters/limit"}, {$ref: "#/parameters/cursor"}, {$ref: "#/parameters/onlyNamespace"}]
      responses:
        200: {description: One page., schema: {$ref: "#/definitions/MigrationPage"}}
        default: {$ref: "#/responses/refusal"}
  /migrations/{name}:
    parameters: [{$ref: "#/parameters/name"}]
    get:
      operationId: getMigration
      summary: Show a migration.
      responses:
        200: {description: The migration., schema: {$ref: "#/definitions/Migration"}}
        default: {$ref: "#/responses/refusal"}
    patch:
      operationId: limitMigration
      summary: Change the rate of a migration's copy.
      parameters:
        - {name: body, in: body, required: true, schema: {$ref: "#/definitions/RateRequest"}}
      responses:
        200: {description: The migration., schema: {$ref: "#/definitions/Migration"}}
        default: {$ref: "#/responses/refusal"}
  /migrations/{name}/cutover:
    parameters: [{$ref: "#/parameters/name"}]
    post:
      operationId: cutOverMigration
      summary: Let a held migration go on.
      responses:
        202: {description: The migration., schema: {$ref: "#/definitions/Migration"}}
        default: {$ref: "#/responses/refusal"}
  /migrations/{name}/cancel:
    parameters: [{$ref: "#/parameters/name"}]
    post:
      operationId: cancelMigration
      summary: Undo a migration that has not committed.
      responses:
        202: {description: The migration., schema: {$ref: "#/definitions/Migration"}}
        default: {$ref: "#/responses/refusal"}
  /migrations/{name}/declare-down:
    parameters: [{$ref: "#/parameters/name"}]
    post:
      operationId: declareNodeDown
      summary: Vouch that an origin node is stopped, so that the cutover does not wait for it.
      parameters:
        - {name: body, in: body, required: true, schema: {$ref: "#/definitions/DeclareDownRequest"}}
      responses:
        202: {description: The migration., schema: {$ref: "#/definitions/Migration"}}
        default: {$ref: "#/responses/refusal"}
  /migrations/{name}/settle:
    parameters: [{$ref: "#/parameters/name"}]
    post:
      operationId: settleMigration
      summary: Keep one side of a migration whose other side is gone for good.
      parameters:
        - {name: body, in: body, required: true, schema: {$ref: "#/definitions/SettleRequest"}}
      responses:
        202: {description: The migration., schema: {$ref: "#/definitions/Migration"}}
        default: {$ref: "#/responses/refusal"}
  /migration-lists/{name}:
    get:
      operationId: getMigrationList
      summary: List the migrations that are named after a list and their namespace, newest first.
      parameters: [{$ref: "#/parameters/name"}, {$ref: "#/parameters/limit"}, {$ref: "#/parameters/cursor"}]
      responses:
        200: {description: One page., schema: {$ref: "#/definitions/MigrationPage"}}
        default: {$ref: "#/responses/refusal"}

  /snapshots:
    post:
      operationId: createSnapshot
      summary: Take a snapshot of a namespace, or plan one.
      parameters:
        - {name: body, in: body, required: true, schema: {$ref: "#/definitions/SnapshotRequest"}}
      responses:
        200: {description: The plan of a dry run., schema: {$ref: "#/definitions/SnapshotPlan"}}
        202: {description: The snapshot., schema: {$ref: "#/definitions/Snapshot"}}
        default: {$ref: "#/responses/refusal"}
    get:
      operationId: listSnapshots
      summary: List snapshots, newest first.
      parameters:
        - {$ref: "#/parameters/limit"}
        - {$ref: "#/parameters/cursor"}
        - {$ref: "#/parameters/onlyNamespace"}
        - {name: store, in: query, type: string, description: Keep only this store.}
      responses:
        200: {description: One page., schema: {$ref: "#/definitions/SnapshotPage"}}
        default: {$ref: "#/responses/refusal"}
  /snapshots/{name}:
    parameters: [{$ref: "#/parameters/name"}]
    get:
      operationId: getSnapshot
      summary: Show a snapshot.
      responses:
        200: {description: The snapshot., schema: {$ref: "#/definitions/Snapshot"}}
        default: {$ref: "#/responses/refusal"}
    delete:
      operationId: deleteSnapshot
      summary: Remove a snapshot, and whatever only it used.
      responses:
        202: {description: The snapshot as it was., schema: {$ref: "#/definitions/Snapshot"}}
        default: {$ref: "#/responses/refusal"}
  /snapshots/{name}/cancel:
    parameters: [{$ref: "#/parameters/name"}]
    post:
      operationId: cancelSnapshot
      summary: Undo a snapshot that has not completed.
      responses:
        202: {description: The snapshot., schema: {$ref: "#/definitions/Snapshot"}}
        default: {$ref: "#/responses/refusal"}
  /snapshots/{name}/verify:
    parameters: [{$ref: "#/parameters/name"}]
    post:
      operationId: verifySnapshot
      summary: Read a snapshot back for a few seconds.
      parameters:
        - {name: body, in: body, required: false, schema: {$ref: "#/definitions/VerifyRequest"}}
      responses:
        200: {description: How much is whole., schema: {$ref: "#/definitions/Verification"}}
        default: {$ref: "#/responses/refusal"}
  /restores:
    post:
      operationId: createRestore
      summary: Restore or clone a namespace, or plan that.
      parameters:
        - {name: body, in: body, required: true, schema: {$ref: "#/definitions/RestoreRequest"}}
      responses:
        200: {description: The plan of a dry run., schema: {$ref: "#/definitions/SnapshotPlan"}}
        202: {description: The restore., schema: {$ref: "#/definitions/Restore"}}
        default: {$ref: "#/responses/refusal"}
    get:
      operationId: listRestores
      summary: List restores, newest first.
      parameters:
        - {$ref: "#/parameters/limit"}
        - {$ref: "#/parameters/cursor"}
        - {$ref: "#/parameters/onlyNamespace"}
      responses:
        200: {description: One page., schema: {$ref: "#/definitions/RestorePage"}}
        default: {$ref: "#/responses/refusal"}
  /restores/{name}:
    parameters: [{$ref: "#/parameters/name"}]
    get:
      operationId: getRestore
      summary: Show a restore.
      responses:
        200: {description: The restore., schema: {$ref: "#/definitions/Restore"}}
        default: {$ref: "#/responses/refusal"}
  /restores/{name}/cancel:
    parameters: [{$ref: "#/parameters/name"}]
    post:
      operationId: cancelRestore
      summary: Undo a restore that has not begun to open.
      responses:
        202: {description: The restore., schema: {$ref: "#/definitions/Restore"}}
        default: {$ref: "#/responses/refusal"}

  /deletions:
    get:
      operationId: listDeletions
      summary: List deletions under way, and the receipts of finished ones.
      parameters: [{$ref: "#/parameters/limit"}, {$ref: "#/parameters/cursor"}]
      responses:
        200: {description: One page., schema: {$ref: "#/definitions/DeletionPage"}}
        default: {$ref: "#/responses/refusal"}
  /deletions/{namespace}:
    get:
      operationId: getDeletion
      summary: Show a deletion, or its receipt.
      parameters: [{$ref: "#/parameters/namespace"}, {$ref: "#/parameters/inCluster"}]
      responses:
        200: {description: The deletion., schema: {$ref: "#/definitions/Deletion"}}
        default: {$ref: "#/responses/refusal"}
  /deletions/{namespace}/preview:
    get:
      operationId: previewDeletion
      summary: Show what deleting a namespace would remove.
      parameters: [{$ref: "#/parameters/namespace"}, {$ref: "#/parameters/inCluster"}]
      responses:
        200: {description: What would go., schema: {$ref: "#/definitions/DeletionPreview"}}
        default: {$ref: "#/responses/refusal"}
  /deletions/{namespace}/undo:
    post:
      operationId: undoDeletion
      summary: Take a deletion back during its grace period.
      parameters: [{$ref: "#/parameters/namespace"}, {name: body, in: body, schema: {$ref: "#/definitions/UndeleteRequest"}}]
      responses:
        200: {description: The namespace is as it was., schema: {$ref: "#/definitions/Undeleted"}}
        default: {$ref: "#/responses/refusal"}
  /deletions/{namespace}/erase:
    post:
      operationId: eraseDeleted
      summary: Erase what is left of a namespace that was deleted earlier. It never deletes a namespace.
      parameters: [{$ref: "#/parameters/namespace"}, {$ref: "#/parameters/receiptId"}]
      responses:
        202: {description: The erasure is recorded., schema: {$ref: "#/definitions/ReceiptRef"}}
        default: {$ref: "#/responses/refusal"}
  /receipts/{namespace}:
    get:
      operationId: getReceipt
      summary: Show the receipt of a namespace's deletion and moves, also from a store.
      parameters:
        - {$ref: "#/parameters/namespace"}
        - {$ref: "#/parameters/inCluster"}
        - {$ref: "#/parameters/receiptId"}
        - {name: view, in: query, type: string, description: "customer, which is the default and names no other namespace, or operator."}
      responses:
        200: {description: The receipt., schema: {$ref: "#/definitions/ReceiptAnswer"}}
        default: {$ref: "#/responses/refusal"}

  /drains:
    post:
      operationId: createDrain
      summary: Move every namespace off a node or a cluster, and keep new ones off it.
      parameters:
        - {name: body, in: body, required: true, schema: {$ref: "#/definitions/DrainRequest"}}
      responses:
        200: {description: The plan of a dry run., schema: {$ref: "#/definitions/OperationPlan"}}
        202: {description: The drain or rebalance., schema: {$ref: "#/definitions/Operation"}}
        default: {$ref: "#/responses/refusal"}
  /drains/undo:
    post:
      operationId: undoDrain
      summary: Cancel the drain of a node or a cluster, and let it take namespaces again.
      parameters:
        - {name: body, in: body, required: true, schema: {$ref: "#/definitions/Place"}}
      responses:
        200: {description: What takes namespaces again., schema: {$ref: "#/definitions/Place"}}
        default: {$ref: "#/responses/refusal"}
  /drains/return:
    post:
      operationId: returnDrain
      summary: Undo the drain of a node or a cluster, and move back what it moved.
      parameters:
        - {name: body, in: body, required: true, schema: {$ref: "#/definitions/ReturnRequest"}}
      responses:
        200: {description: The plan of a dry run., schema: {$ref: "#/definitions/OperationPlan"}}
        202: {description: The return., schema: {$ref: "#/definitions/Operation"}}
        default: {$ref: "#/responses/refusal"}
  /rebalances:
    post:
      operationId: createRebalance
      summary: Even out bytes across the nodes of a cluster.
      parameters:
        - {name: body, in: body, required: true, schema: {$ref: "#/definitions/RebalanceRequest"}}
      responses:
        200: {description: The plan of a dry run., schema: {$ref: "#/definitions/OperationPlan"}}
        202: {description: The drain or rebalance., schema: {$ref: "#/definitions/Operation"}}
        default: {$ref: "#/responses/refusal"}
  /operations:
    get:
      operationId: listOperations
      summary: List drains and rebalances, newest first.
      parameters: [{$ref: "#/parameters/limit"}, {$ref: "#/parameters/cursor"}]
      responses:
        200: {description: One page., schema: {$ref: "#/definitions/OperationPage"}}
        default: {$ref: "#/responses/refusal"}
  /operations/{name}:
    get:
      operationId: getOperation
      summary: Show a drain or a rebalance.
      parameters: [{$ref: "#/parameters/name"}]
      responses:
        200: {description: The drain or rebalance., schema: {$ref: "#/definitions/Operation"}}
        default: {$ref: "#/responses/refusal"}
  /operations/{name}/cancel:
    post:
      operationId: cancelOperation
      summary: Stop a drain or a rebalance, and undo its moves that have not committed.
      parameters: [{$ref: "#/parameters/name"}]
      responses:
        202: {description: The drain or rebalance., schema: {$ref: "#/definitions/Operation"}}
        default: {$ref: "#/responses/refusal"}

  /overview:
    get:
      operationId: getOverview
      summary: Show all work that is under way, and the last that has finished.
      responses:
        200: {description: The work., schema: {$ref: "#/definitions/Overview"}}
        default: {$ref: "#/responses/refusal"}
  /namespaces:
    get:
      operationId: listNamespaces
      summary: List namespaces, with the nodes that really hold their shards.
      parameters: [{$ref: "#/parameters/limit"}, {$ref: "#/parameters/cursor"}, {$ref: "#/parameters/onlyNamespace"}]
      responses:
        200: {description: One page., schema: {$ref: "#/definitions/NamespacePage"}}
        default: {$ref: "#/responses/refusal"}
  /namespaces/{name}:
    get:
      operationId: describeNamespace
      summary: Show one namespace with its size, use, policy, snapshots and history.
      parameters: [{$ref: "#/parameters/name"}, {$ref: "#/parameters/inCluster"}]
      responses:
        200: {description: The namespace., schema: {$ref: "#/definitions/NamespaceDescription"}}
        default: {$ref: "#/responses/refusal"}
  /namespaces/{name}/policy:
    get:
      operationId: getPolicy
      summary: Show a namespace's policy.
      parameters: [{$ref: "#/parameters/name"}, {$ref: "#/parameters/inCluster"}]
      responses:
        200: {description: The policy., schema: {$ref: "#/definitions/Policy"}}
        default: {$ref: "#/responses/refusal"}
    patch:
      operationId: changePolicy
      summary: Change the fields given of a namespace's policy.
      parameters: [{$ref: "#/parameters/name"}, {name: body, in: body, required: true, schema: {$ref: "#/definitions/PolicyRequest"}}]
      responses:
        200: {description: The whole policy., schema: {$ref: "#/definitions/Policy"}}
        default: {$ref: "#/responses/refusal"}
  /namespaces/{name}/accept-loss:
    post:
      operationId: acceptLoss
      summary: Keep a namespace without the data that a lost disk had.
      parameters: [{$ref: "#/parameters/name"}, {name: body, in: body, schema: {$ref: "#/definitions/LossRequest"}}]
      responses:
        200: {description: What was accepted., schema: {$ref: "#/definitions/Loss"}}
        default: {$ref: "#/responses/refusal"}
  /clusters:
    get:
      operationId: listClusters
      summary: List clusters with their nodes, free room and reachability.
      parameters: [{$ref: "#/parameters/limit"}, {$ref: "#/parameters/cursor"}]
      responses:
        200: {description: One page., schema: {$ref: "#/definitions/ClusterPage"}}
        default: {$ref: "#/responses/refusal"}
  /clusters/{name}/retirement:
    get:
      operationId: checkRetirement
      summary: Say whether anything still uses a cluster.
      parameters:
        - {$ref: "#/parameters/name"}
        - {name: quiet_for, in: query, type: string, description: "How long no client must have used it as an old address. The default is 24h."}
      responses:
        200: {description: The verdict and its reasons., schema: {$ref: "#/definitions/Retirement"}}
        default: {$ref: "#/responses/refusal"}
  /nodes/remove:
    post:
      operationId: removeNode
      summary: Remove a drained node from its cluster.
      parameters:
        - {name: body, in: body, required: true, schema: {$ref: "#/definitions/NodeRemovalRequest"}}
      responses:
        200: {description: "What was done, or in a dry run would be.", schema: {$ref: "#/definitions/NodeRemoval"}}
        default: {$ref: "#/responses/refusal"}
  /diagnosis:
    get:
      operationId: diagnose
      summary: Check the fleet's links, peer lists, secrets, versions, names and running work.
      responses:
        200: {description: Every check with what it found., schema: {$ref: "#/definitions/Diagnosis"}}
        default: {$ref: "#/responses/refusal"}

definitions:
  Refusal:
    description: Weaviate's error body. A refused move has one entry for each blocker.
    type: object
    properties:
      error: {type: array, items: {$ref: "#/definitions/Message"}}
      blockers: {type: array, items: {$ref: "#/definitions/Blocker"}}
  Message:
    type: object
    x-nullable: false
    properties:
      message: {type: string}
  Blocker:
    description: One reason why a move cannot go ahead.
    type: object
    x-nullable: false
    properties:
      code: {type: string, description: Stable and machine-readable.}
      message: {type: string}
      remedy: {type: string}
      passing: {type: boolean, description: It goes away by itself.}
  Place:
    description: A cluster, or one node of it.
    type: object
    x-nullable: false
    properties:
      cluster: {type: string}
      node: {type: string}

  MigrationRequest:
    type: object
    properties:
      namespace: {type: string, description: Required.}
      origin_cluster: {type: string, x-omitzero: true, description: "Which cluster's namespace is meant, where several have one of this name."}
      destination: {$ref: "#/definitions/Place"}
      name: {type: string, description: Makes the request safe to send again. Generated if empty.}
      dry_run: {type: boolean}
      hold: {type: boolean, description: Stop at Ready until a cutover is asked for.}
      keep_origin: {type: string, x-omitzero: true, description: "How long the origin's copy stays as a local snapshot, such as 24h. The default is DROVER_KEEP_ORIGIN."}
      max_bytes_per_second: {type: integer, description: "0 for no limit, or 1024 or more."}
      cutover_at: {type: string, x-omitzero: true, description: "Copy now, and cut over at this time, such as 2027-01-16T02:00:00Z, or as soon after it as the copy is ready."}
  RateRequest:
    type: object
    required: [max_bytes_per_second]
    properties:
      max_bytes_per_second: {type: integer, description: "0 for no limit, or 1024 or more."}
  DeclareDownRequest:
    type: object
    properties:
      node: {type: string, description: Required.}
  SettleRequest:
    type: object
    properties:
      keep: {type: string, description: Either origin or destination.}
  Migration:
    type: object
    x-nullable: false
    properties:
      name: {type: string}
      uid: {type: string}
      namespace: {type: string}
      origin: {$ref: "#/definitions/Place"}
      destination: {$ref: "#/definitions/Place"}
      phase:
        type: string
        description: Pending, Preparing, Migrating, Ready, Cutover, DestinationFinalize, OriginCleanup, Completed, Cancelled or Failed.
      progress: {$ref: "#/definitions/Progress"}
      pause_ms: {type: number, description: How long requests were held in the cutover that committed.}
      error: {type: string, description: Why it failed or was cancelled.}
      conditions: {type: array, items: {$ref: "#/definitions/Condition"}}
      hold: {type: boolean}
      max_bytes_per_second: {type: integer}
      keep_origin: {type: string, description: "How long the origin's copy is kept. Empty if it is not."}
      kept_snapshot: {type: string, description: Its name once it is a snapshot.}
      attempts: {type: integer, description: Cutovers begun.}
      down_nodes: {type: array, items: {type: string}}
      receipt: {$ref: "#/definitions/Receipt"}
      timeline: {type: array, items: {$ref: "#/definitions/Step"}}
      created_at: {type: string, format: date-time}
      ended_at: {type: string, format: date-time, x-nullable: true}
      location: {$ref: "#/definitions/Location"}
      cutover_at: {type: string, format: date-time, x-nullable: true, description: The time that the request set. Null if it set none.}
      requested_by: {type: string, description: Who asked for the move. Empty if that was not recorded.}
      cancelled_by: {type: string}
      settled_by: {type: string}
  Location:
    description: Where a namespace is at the time of the answer. Null while the work on it runs.
    type: object
    properties:
      state: {type: string, description: "present, deleted, or unknown if a cluster does not answer."}
      cluster: {type: string, description: "If the state is deleted, a cluster that has another namespace of that name."}
      node: {type: string, description: Its home node.}
  Progress:
    type: object
    x-nullable: false
    properties:
      bytes_done: {type: integer}
      bytes_total: {type: integer}
      bytes_sent: {type: integer, description: "What crossed the link, repeats and replayed writes included."}
      bytes_replayed: {type: integer, description: "The part of bytes_sent that is replayed writes."}
      shards_done: {type: integer}
      shards_total: {type: integer}
      objects_done: {type: integer}
      objects_total: {type: integer}
      backlog: {type: integer, description: Writes that the destination does not have yet.}
  Condition:
    type: object
    x-nullable: false
    properties:
      type: {type: string}
      message: {type: string}
  Step:
    type: object
    x-nullable: false
    properties:
      phase: {type: string}
      at: {type: string, format: date-time}
  Receipt:
    description: What verification compared. Null until the commit.
    type: object
    properties:
      shards: {type: integer}
      objects: {type: integer}
      object_digest: {type: string}
      inactive_shards: {type: integer}
      changes: {type: integer}
      questions: {type: integer, description: Searches and filters that both copies answered alike.}
      mismatches: {type: integer}
      metadata_digest: {type: string}
  MigrationPlan:
    type: object
    properties:
      namespace: {type: string}
      origin: {$ref: "#/definitions/Place"}
      destination: {$ref: "#/definitions/Place"}
      shards: {type: integer}
      bytes: {type: integer}
      free_disk_bytes: {type: integer}
      free_memory_bytes: {type: integer}
      estimated_seconds: {type: number}
      held_limit: {type: integer, description: How many held moves the origin's cluster allows. 0 if it does not say.}
      held_free: {type: integer, description: How many more it admits now.}
      blockers: {type: array, items: {$ref: "#/definitions/Blocker"}}
      warnings: {type: array, items: {type: string}, description: "What does not block the move and should be known, such as that there is no way back."}
  MigrationPage:
    type: object
    properties:
      migrations: {type: array, items: {$ref: "#/definitions/Migration"}}
      next_cursor: {type: string, description: Empty on the last page.}
      unreachable_clusters: {type: array, items: {type: string}}

  SnapshotRequest:
    type: object
    properties:
      namespace: {type: string, description: Required.}
      cluster: {type: string, x-omitzero: true, description: "Which cluster's namespace is meant, where several have one of this name."}
      store: {type: string, description: "A name from DROVER_STORES. The default is local."}
      name: {type: string, description: Makes the request safe to send again. Generated if empty.}
      keep_for: {type: string, description: "A duration such as 24h. Without it the snapshot stays."}
      dry_run: {type: boolean}
      max_bytes_per_second: {type: integer, description: "For the upload. 0 for no limit, or 1024 or more."}
  VerifyRequest:
    type: object
    properties:
      offset: {type: integer, description: The bytes_done of the answer before.}
  Snapshot:
    type: object
    x-nullable: false
    properties:
      name: {type: string}
      uid: {type: string}
      namespace: {type: string}
      store: {type: string}
      origin: {$ref: "#/definitions/Place"}
      phase: {type: string, description: "Capturing, Uploading, Undoing, Completed, Cancelled or Failed."}
      progress: {$ref: "#/definitions/Progress"}
      conditions: {type: array, items: {$ref: "#/definitions/Condition"}}
      error: {type: string, description: "Why it failed, or cannot be used."}
      shards: {type: integer}
      inactive_shards: {type: integer}
      objects: {type: integer, description: Those of the active shards.}
      bytes: {type: integer}
      bytes_added: {type: integer, description: What the store grew by.}
      encrypted: {type: boolean}
      scheduled: {type: boolean, description: A schedule took it.}
      created_at: {type: string, format: date-time}
      expires_at: {type: string, format: date-time, x-nullable: true}
  SnapshotPage:
    type: object
    properties:
      snapshots: {type: array, items: {$ref: "#/definitions/Snapshot"}}
      next_cursor: {type: string, description: Empty on the last page.}
      unreachable_clusters: {type: array, items: {type: string}, description: "The clusters, nodes and stores whose entries are missing."}
  SnapshotPlan:
    type: object
    properties:
      namespace: {type: string}
      store: {type: string}
      node: {$ref: "#/definitions/Place"}
      shards: {type: integer}
      bytes: {type: integer}
      blockers: {type: array, items: {$ref: "#/definitions/Blocker"}}
  Verification:
    description: The snapshot is whole when the two are equal.
    type: object
    properties:
      bytes_done: {type: integer}
      bytes_total: {type: integer}
  RestoreRequest:
    type: object
    properties:
      from: {$ref: "#/definitions/RestoreSource"}
      namespace: {type: string, description: "The one to make. The default is the snapshot's own."}
      destination: {$ref: "#/definitions/Place"}
      name: {type: string, description: Makes the request safe to send again. Generated if empty.}
      dry_run: {type: boolean}
      max_bytes_per_second: {type: integer, description: "0 for no limit, or 1024 or more."}
      lost_clusters: {type: array, items: {type: string}, description: "Clusters that are gone for good, and so need not say that they lack the namespace."}
      allowed_clusters: {type: array, items: {type: string}, description: "Replaces the snapshot's list, if its namespace is gone."}
  RestoreSource:
    description: A snapshot, a namespace to clone, or one of Weaviate's own backups.
    type: object
    x-nullable: false
    properties:
      snapshot: {type: string}
      namespace: {type: string}
      cluster: {type: string, description: "Which cluster's namespace is meant, where several have one of this name."}
      backup: {$ref: "#/definitions/BackupSource"}
  BackupSource:
    type: object
    x-nullable: true
    properties:
      backend: {type: string, description: "Such as filesystem or s3."}
      id: {type: string}
      namespace: {type: string, description: The one to take. Left out for a backup of a cluster without namespaces.}
  Restore:
    type: object
    x-nullable: false
    properties:
      name: {type: string}
      uid: {type: string}
      namespace: {type: string}
      from: {$ref: "#/definitions/RestoreSource"}
      destination: {$ref: "#/definitions/Place"}
      phase: {type: string, description: "Capturing, Preparing, Copying, Opening, Undoing, Completed, Cancelled or Failed."}
      progress: {$ref: "#/definitions/Progress"}
      conditions: {type: array, items: {$ref: "#/definitions/Condition"}}
      error: {type: string, description: Why it failed.}
      receipt: {$ref: "#/definitions/Receipt"}
      created_at: {type: string, format: date-time}
      ended_at: {type: string, format: date-time, x-nullable: true}
      location: {$ref: "#/definitions/Location"}
  RestorePage:
    type: object
    properties:
      restores: {type: array, items: {$ref: "#/definitions/Restore"}}
      next_cursor: {type: string, description: Empty on the last page.}
      unreachable_clusters: {type: array, items: {type: string}}

  Deletion:
    type: object
    x-nullable: false
    properties:
      namespace: {type: string}
      cluster: {type: string}
      step: {type: string, description: "grace, users, aliases, collections, roles, entry, sweep, erase or done."}
      reason: {type: string, description: "deleted, moved, move_undone or restore_undone."}
      remaining: {$ref: "#/definitions/Contents"}
      last_error: {type: string}
      attempts: {type: integer, description: Failed tries of this step.}
      next_retry: {type: string, format: date-time, x-nullable: true}
      nodes_owing_sweep: {type: array, items: {type: string}}
      receipt: {$ref: "#/definitions/DeletionReceipt"}
      location: {$ref: "#/definitions/Location"}
      due_at: {type: string, format: date-time, x-nullable: true, description: When the grace period ends. Null without one.}
      fleet_receipt: {$ref: "#/definitions/FleetReceipt"}
  Contents:
    type: object
    x-nullable: false
    properties:
      users: {type: integer}
      aliases: {type: integer}
      collections: {type: integer}
      tenants: {type: integer}
      offloaded_tenants: {type: integer}
      assignments: {type: integer}
      roles: {type: integer}
  DeletionReceipt:
    description: What a deletion removed. Null until the namespace is gone.
    type: object
    properties:
      removed: {$ref: "#/definitions/Contents"}
      started_at: {type: string, format: date-time}
      finished_at: {type: string, format: date-time}
      kept_until: {type: string, format: date-time}
      confirmed_nodes: {type: array, items: {type: string}}
      backups: {$ref: "#/definitions/Backups"}
  Backups:
    description: The backups that hold a namespace. Null in a list, where they are not looked up.
    type: object
    properties:
      holding: {type: array, items: {$ref: "#/definitions/Backup"}}
      unlisted: {type: array, description: Why a backend could not be listed., items: {type: string}}
  Backup:
    type: object
    x-nullable: false
    properties:
      backend: {type: string}
      id: {type: string}
      started_at: {type: string, format: date-time}
      cluster: {type: string, description: The cluster whose backend lists it.}
  DeletionPreview:
    type: object
    properties:
      namespace: {type: string}
      cluster: {type: string}
      home_node: {type: string}
      contents: {$ref: "#/definitions/Contents"}
      collections: {type: array, items: {type: string}}
      backups: {$ref: "#/definitions/Backups"}
      objects: {type: integer, x-nullable: true, description: Null if they could not be counted.}
      objects_exact: {type: boolean}
      bytes: {type: integer, x-nullable: true, description: Null if they could not be measured.}
      requests_per_second: {type: number, x-nullable: true}
      last_used_at: {type: string, format: date-time, x-nullable: true}
      use_counted_since: {type: string, format: date-time, x-nullable: true}
      migration: {type: string, description: The name of its running migration.}
      snapshots: {type: array, items: {$ref: "#/definitions/SnapshotCount"}}
      protected: {type: boolean}
      grace: {type: string, description: "How long a DELETE without parameters could be undone, such as 72h. Empty if it could not."}
      due_at: {type: string, format: date-time, x-nullable: true, description: Set while the namespace is in a grace period.}
      accepts: {type: array, items: {type: string}, description: "Those of the parameters grace and erase that every node of its cluster honours."}
      unknown: {type: array, items: {type: string}, description: "What could not be found out, and why."}
  SnapshotCount:
    description: A namespace's snapshots in one store.
    type: object
    x-nullable: false
    properties:
      store: {type: string}
      snapshots: {type: integer}
      newest_at: {type: string, format: date-time}
  DeletionPage:
    type: object
    properties:
      deletions: {type: array, items: {$ref: "#/definitions/Deletion"}}
      next_cursor: {type: string, description: Empty on the last page.}
      unreachable_clusters: {type: array, items: {type: string}}
  UndeleteRequest:
    type: object
    properties:
      cluster: {type: string, description: "Which cluster's namespace is meant, where several have one of this name."}
  Undeleted:
    type: object
    properties:
      namespace: {type: string}
      cluster: {type: string}
      state: {type: string, description: "active, or suspended if it was so before."}
  ReceiptAnswer:
    type: object
    properties:
      receipt: {$ref: "#/definitions/FleetReceipt"}
      others: {type: array, description: The receipts of other namespaces that have had this name. Not for the customer., items: {$ref: "#/definitions/ReceiptRef"}}
  ReceiptRef:
    type: object
    x-nullable: false
    properties:
      namespace: {type: string}
      id: {type: string}
      cluster: {type: string}
      deleted_at: {type: string, format: date-time, x-nullable: true}
  FleetReceipt:
    description: What has become of one namespace's data, in every cluster and store. Null in a list, and until the namespace is gone.
    type: object
    properties:
      namespace: {type: string}
      id: {type: string, description: Tells it from other namespaces that have had this name.}
      cluster: {type: string, description: The cluster that deleted it. Empty if no deletion is on record.}
      clusters: {type: array, description: Every cluster that it is known to have lived on., items: {type: string}}
      requested_by: {type: string}
      started_at: {type: string, format: date-time, x-nullable: true}
      finished_at: {type: string, format: date-time, x-nullable: true}
      removed: {$ref: "#/definitions/Contents"}
      objects: {type: integer, x-nullable: true, description: Null if they were not counted.}
      objects_exact: {type: boolean, description: False if there were more than could be counted.}
      bytes: {type: integer, x-nullable: true}
      erasure: {$ref: "#/definitions/Erasure"}
      cleared: {type: array, description: The places that were checked and hold nothing of it., items: {$ref: "#/definitions/ReceiptItem"}}
      remaining: {type: array, description: What still holds its data., items: {$ref: "#/definitions/ReceiptItem"}}
      unchecked: {type: array, description: What could not be checked., items: {$ref: "#/definitions/ReceiptItem"}}
      moves: {type: array, items: {$ref: "#/definitions/ReceiptMove"}}
      checked_at: {type: string, format: date-time}
      from_store: {type: boolean, description: "True if no cluster has the record any more, so that this is the receipt as a store has kept it."}
      kept_in: {type: array, description: The stores that keep it., items: {type: string}}
      kept_until: {type: string, format: date-time, x-nullable: true}
  Erasure:
    description: Null unless an erasure was asked for.
    type: object
    properties:
      requested_by: {type: string}
      requested_at: {type: string, format: date-time}
      ended_at: {type: string, format: date-time, x-nullable: true}
      confirmed: {type: boolean, description: True once every node and store has confirmed.}
      left: {type: array, description: "What it waits for or, once it has ended, what never confirmed.", items: {$ref: "#/definitions/ReceiptItem"}}
  ReceiptItem:
    type: object
    x-nullable: false
    properties:
      kind: {type: string, description: "cluster, disk, kept_copy, snapshot, store, backup, offloaded, clone, work or history."}
      cluster: {type: string}
      node: {type: string}
      store: {type: string, description: "A store, or a backup's backend."}
      name: {type: string, description: "Of a snapshot, a backup or a clone. The customer's view has only a backup's, and none that holds another namespace's name."}
      created_at: {type: string, format: date-time, x-nullable: true}
      expires_at: {type: string, format: date-time, x-nullable: true}
      note: {type: string}
      detail: {type: string, description: "The error or the path behind the note. Empty in the customer's view."}
  ReceiptMove:
    type: object
    x-nullable: false
    properties:
      name: {type: string, description: Empty in the customer's view.}
      uid: {type: string}
      origin: {$ref: "#/definitions/Place"}
      destination: {$ref: "#/definitions/Place"}
      phase: {type: string}
      requested_by: {type: string}
      cancelled_by: {type: string}
      settled_by: {type: string}
      created_at: {type: string, format: date-time}
      ended_at: {type: string, format: date-time}
      bytes: {type: integer}
      receipt: {$ref: "#/definitions/Receipt"}

  DrainRequest:
    type: object
    properties:
      cluster: {type: string, description: "Without it, the cluster that has the node."}
      node: {type: string, description: "Without it, the whole cluster is drained."}
      destination: {$ref: "#/definitions/Place"}
      name: {type: string, description: Makes the request safe to send again. Generated if empty.}
      dry_run: {type: boolean}
      concurrency: {type: integer, description: "Moves at once, 1 to 16. 0 means 2."}
      max_bytes_per_second: {type: integer, description: The limit of each move.}
      exclude: {type: array, items: {type: string}, x-pointer: true, x-omitzero: true, description: Up to 100 namespaces that stay where they are.}
  ReturnRequest:
    type: object
    properties:
      cluster: {type: string, description: "Without it, the cluster that has the node."}
      node: {type: string, description: "Without it, every drain that closes the cluster or one of its nodes is undone."}
      name: {type: string, description: Makes the request safe to send again. Generated if empty.}
      dry_run: {type: boolean}
      concurrency: {type: integer, description: "Moves at once, 1 to 16. 0 means 2."}
      max_bytes_per_second: {type: integer, description: The limit of each move.}
  RebalanceRequest:
    type: object
    properties:
      cluster: {type: string, description: "Without it, the cluster that answers."}
      tolerance_percent: {type: number, description: "How far above the mean the fullest node may stay, 1 to 100. 0 means 10."}
      name: {type: string, description: Makes the request safe to send again. Generated if empty.}
      dry_run: {type: boolean}
      concurrency: {type: integer, description: "Moves at once, 1 to 16. 0 means 2."}
      max_bytes_per_second: {type: integer, description: The limit of each move.}
  Operation:
    description: A drain, a return or a rebalance.
    type: object
    x-nullable: false
    properties:
      name: {type: string}
      kind: {type: string, description: "One of drain, return and rebalance."}
      subject: {$ref: "#/definitions/Place"}
      destination: {$ref: "#/definitions/Place"}
      phase: {type: string, description: "Running, Cancelling, Completed, Cancelled or Failed."}
      concurrency: {type: integer}
      moved: {type: integer}
      moved_bytes: {type: integer}
      remaining: {type: integer, description: "Namespaces still to move, the moving ones included."}
      remaining_bytes: {type: integer}
      moving: {type: array, items: {$ref: "#/definitions/Move"}}
      stuck: {type: array, items: {$ref: "#/definitions/Stuck"}}
      waiting: {type: string, description: What it is waiting for.}
      error: {type: string, description: Why it failed.}
      created_at: {type: string, format: date-time}
      ended_at: {type: string, format: date-time, x-nullable: true}
      subject_now: {$ref: "#/definitions/SubjectState"}
      left_behind: {type: array, items: {$ref: "#/definitions/Stuck"}, description: The first 25 namespaces that stay and do not fail it.}
      left_behind_total: {type: integer}
      exclude: {type: array, items: {type: string}}
      local_snapshots: {$ref: "#/definitions/LocalSnapshots"}
  SubjectState:
    description: A drained node or cluster at the time of the answer. Null unless a drain has ended and its cluster answers.
    type: object
    properties:
      drained: {type: boolean, description: It takes no new namespace.}
      namespaces: {type: integer, description: Those that have their home there.}
  Move:
    type: object
    x-nullable: false
    properties:
      namespace: {type: string}
      origin: {$ref: "#/definitions/Place"}
      destination: {$ref: "#/definitions/Place"}
      bytes: {type: integer}
      migration: {type: string, description: Its migration's name. Empty in a plan.}
  Stuck:
    description: A namespace that cannot be moved.
    type: object
    x-nullable: false
    properties:
      namespace: {type: string}
      reason: {type: string}
  OperationPlan:
    type: object
    properties:
      moves: {type: array, items: {$ref: "#/definitions/Move"}}
      stuck: {type: array, items: {$ref: "#/definitions/Stuck"}}
      nodes: {type: array, items: {$ref: "#/definitions/NodeLoad"}}
      left_behind: {type: array, items: {$ref: "#/definitions/Stuck"}, description: The namespaces that would stay and not fail it.}
      local_snapshots: {$ref: "#/definitions/LocalSnapshots"}
  LocalSnapshots:
    description: The local snapshots on a drained node or cluster, which no move takes along. Only a drain's plan, and an ended drain that is asked for by name, have it.
    type: object
    properties:
      names: {type: array, items: {type: string}, description: The newest 25.}
      total: {type: integer}
      incomplete: {type: boolean, description: A node that may have more did not answer.}
  NodeLoad:
    type: object
    x-nullable: false
    properties:
      cluster: {type: string}
      node: {type: string}
      bytes_before: {type: integer}
      bytes_after: {type: integer}
  OperationPage:
    type: object
    properties:
      operations: {type: array, items: {$ref: "#/definitions/Operation"}}
      next_cursor: {type: string, description: Empty on the last page.}
      unreachable_clusters: {type: array, items: {type: string}}

  Namespace:
    type: object
    x-nullable: false
    properties:
      name: {type: string}
      cluster: {type: string}
      home_node: {type: string}
      state: {type: string, description: "Weaviate's own, such as active, suspended or deleting."}
      migration: {type: string, description: The name of its running migration.}
      shards: {type: integer}
      bytes: {type: integer}
      nodes: {type: array, items: {$ref: "#/definitions/Holding"}}
      requests_per_second: {type: number, x-nullable: true, description: The mean of the last minute. Null if no node has told.}
      last_used_at: {type: string, format: date-time, x-nullable: true, description: Null if no request is on record.}
      use_counted_since: {type: string, format: date-time, x-nullable: true, description: Every request since then has been counted. Null if a node has not told.}
      due_at: {type: string, format: date-time, x-nullable: true, description: Set while the namespace is in a grace period.}
  NamespaceDescription:
    description: The list's entry for a namespace, and what else is known of it.
    type: object
    properties:
      name: {type: string}
      cluster: {type: string}
      home_node: {type: string}
      state: {type: string}
      migration: {type: string, description: The name of its running migration.}
      shards: {type: integer}
      bytes: {type: integer}
      nodes: {type: array, items: {$ref: "#/definitions/Holding"}}
      objects: {type: integer, x-nullable: true, description: Null if they could not be counted.}
      objects_exact: {type: boolean}
      requests_per_second: {type: number, x-nullable: true}
      last_used_at: {type: string, format: date-time, x-nullable: true}
      use_counted_since: {type: string, format: date-time, x-nullable: true}
      policy: {$ref: "#/definitions/Policy"}
      due_at: {type: string, format: date-time, x-nullable: true, description: Set while the namespace is in a grace period.}
      latest_migration: {$ref: "#/definitions/Migration", x-pointer: true}
      latest_snapshot: {$ref: "#/definitions/Snapshot", x-pointer: true}
      snapshots: {type: array, items: {$ref: "#/definitions/SnapshotCount"}}
      history: {type: array, items: {$ref: "#/definitions/Event"}, description: "Its latest moves and restores, newest first."}
      unknown: {type: array, items: {type: string}, description: "What could not be found out, and why."}
  Event:
    description: One move or restore of a namespace.
    type: object
    x-nullable: false
    properties:
      kind: {type: string, description: Either move or restore.}
      name: {type: string}
      phase: {type: string}
      destination: {$ref: "#/definitions/Place"}
      created_at: {type: string, format: date-time}
  PolicyRequest:
    description: Null for snapshots removes the namespace's own schedule.
    type: object
    properties:
      cluster: {type: string, description: "Which cluster's namespace is meant, where several have one of this name."}
      protected: {type: boolean, x-nullable: true, description: A protected namespace cannot be deleted.}
      allowed_clusters: {type: array, items: {type: string}, description: "The only clusters that it may be moved, cloned or restored to. An empty list allows all."}
      snapshots: {$ref: "#/definitions/Schedule"}
  Policy:
    description: Without a schedule of its own in snapshots, a namespace follows its cluster's default_snapshots.
    type: object
    properties:
      protected: {type: boolean, description: A protected namespace cannot be deleted.}
      allowed_clusters: {type: array, items: {type: string}, description: An empty list allows all.}
      snapshots: {$ref: "#/definitions/Schedule"}
      default_snapshots: {$ref: "#/definitions/Schedule"}
  Schedule:
    description: In a request, a field that is left out stays as it is.
    type: object
    properties:
      store: {type: string, x-nullable: true, description: "A name from DROVER_STORES, or local, which is the default."}
      every: {type: string, x-nullable: true, description: "A duration, such as 1h. 0 turns snapshots off, whatever the cluster's default is."}
      keep_for: {type: string, x-nullable: true, description: "A duration, such as 168h. If it is empty or 0, the snapshots stay."}
  LossRequest:
    type: object
    properties:
      cluster: {type: string, description: "Which cluster's namespace is meant, where several have one of this name."}
  Loss:
    type: object
    properties:
      namespace: {type: string}
      nodes: {type: array, items: {type: string}, description: Those whose disks were lost. Empty if there was nothing to accept.}
  Holding:
    description: The part of a namespace that one node stores.
    type: object
    x-nullable: false
    properties:
      node: {type: string}
      shards: {type: integer}
      bytes: {type: integer}
  Overview:
    type: object
    properties:
      migrations: {type: array, items: {$ref: "#/definitions/Migration"}}
      operations: {type: array, items: {$ref: "#/definitions/Operation"}}
      deletions: {type: array, items: {$ref: "#/definitions/Deletion"}}
      unreachable_clusters: {type: array, items: {type: string}}
      snapshots: {type: array, description: Those that are being taken., items: {$ref: "#/definitions/Snapshot"}}
      restores: {type: array, items: {$ref: "#/definitions/Restore"}}
  NamespacePage:
    type: object
    properties:
      namespaces: {type: array, items: {$ref: "#/definitions/Namespace"}}
      next_cursor: {type: string, description: Empty on the last page.}
      unreachable_clusters: {type: array, items: {type: string}}
      unreachable_nodes: {type: array, description: Their shards are missing from the sizes., items: {$ref: "#/definitions/Place"}}
  Cluster:
    type: object
    x-nullable: false
    properties:
      name: {type: string}
      local: {type: boolean, description: The node that answered is one of its own.}
      reachable: {type: boolean}
      error: {type: string}
      leader: {type: string}
      drained: {type: boolean}
      nodes: {type: array, items: {$ref: "#/definitions/Node"}}
  Node:
    type: object
    x-nullable: false
    properties:
      name: {type: string}
      reachable: {type: boolean}
      error: {type: string}
      drained: {type: boolean}
      version: {type: string}
      weaviate_version: {type: string}
      namespaces: {type: integer}
      bytes: {type: integer}
      free_disk_bytes: {type: integer}
      total_disk_bytes: {type: integer}
      free_memory_bytes: {type: integer}
  ClusterPage:
    type: object
    properties:
      clusters: {type: array, items: {$ref: "#/definitions/Cluster"}}
      next_cursor: {type: string, description: Empty on the last page.}
      unreachable_clusters: {type: array, items: {type: string}}
  Retirement:
    type: object
    properties:
      cluster: {type: string}
      state: {type: string, description: "unused, in_use or unknown."}
      quiet_for: {type: string}
      counted_since: {type: string, format: date-time, x-nullable: true, description: Every use as an old address since then has been counted. Null if a node has not told.}
      old_addresses: {type: array, items: {$ref: "#/definitions/OldAddress"}, description: "The namespaces whose clients came within quiet_for, the latest first."}
      reasons: {type: array, items: {type: string}, description: Why it is in use.}
      unknown: {type: array, items: {type: string}, description: "What could not be found out, and why."}
      proxies: {type: array, items: {type: string}, description: The proxies that still list it.}
      warnings: {type: array, items: {type: string}, description: What to change besides before it is stopped.}
  OldAddress:
    type: object
    x-nullable: false
    properties:
      namespace: {type: string}
      last_used_at: {type: string, format: date-time}
      requests_per_second: {type: number}
  NodeRemovalRequest:
    type: object
    properties:
      node: {type: string}
      cluster: {type: string, description: Needed if several clusters have a node of that name.}
      down: {type: boolean, description: "The node is stopped for good, and what only its disk has is given up."}
      dry_run: {type: boolean}
  NodeRemoval:
    type: object
    properties:
      cluster: {type: string}
      node: {type: string}
      removed: {type: boolean, description: The node is no longer a member.}
      members: {type: array, items: {type: string}, description: The nodes that stay.}
      blockers: {type: array, items: {$ref: "#/definitions/Blocker"}}
      warnings: {type: array, items: {type: string}}
  Diagnosis:
    type: object
    properties:
      healthy: {type: boolean}
      checks: {type: array, items: {$ref: "#/definitions/Check"}}
  Check:
    type: object
    x-nullable: false
    properties:
      name: {type: string}
      summary: {type: string, description: What was looked at.}
      problems: {type: array, items: {$ref: "#/definitions/Problem"}}
  Problem:
    type: object
    x-nullable: false
    properties:
      message: {type: string}
      remedy: {type: string}
