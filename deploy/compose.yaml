# Two clusters and the proxy, for trying Drover: see docs/install.md. The keys
# below are public, so the ports are published on loopback only.

x-peers: &peers
  DROVER_PEERS: east=http://east-0:7210,east=http://east-1:7210,east=http://east-2:7210,west=http://west-0:7210
  DROVER_PEER_SECRET: for-trying-drover-only

x-settings: &settings
  <<: *peers
  DROVER_ENABLED: "true"
  DROVER_PEER_LISTEN: 0.0.0.0:7210
  # A deletion can be undone for three days, and a move's old copy stays for one.
  DROVER_DELETION_GRACE: 72h
  DROVER_KEEP_ORIGIN: 24h

  NAMESPACES_ENABLED: "true"
  DISABLE_GRAPHQL: "true"
  REPLICATION_MAXIMUM_FACTOR: "1"
  AUTHENTICATION_ANONYMOUS_ACCESS_ENABLED: "false"
  AUTHENTICATION_APIKEY_ENABLED: "true"
  AUTHENTICATION_APIKEY_USERS: admin-user
  AUTHENTICATION_APIKEY_ALLOWED_KEYS: admin-key
  AUTHENTICATION_DB_USERS_ENABLED: "true"
  AUTHORIZATION_RBAC_ENABLED: "true"
  AUTHORIZATION_RBAC_ROOT_USERS: admin-user

  PERSISTENCE_DATA_PATH: /var/lib/weaviate
  CLUSTER_GOSSIP_BIND_PORT: "7100"
  CLUSTER_DATA_BIND_PORT: "7101"
  PROMETHEUS_MONITORING_ENABLED: "true"
  DEFAULT_VECTORIZER_MODULE: none
  DISABLE_TELEMETRY: "true"
  # For a workstation: a quicker first election, and a disk that may be well filled.
  RAFT_TIMEOUTS_MULTIPLIER: "2"
  DISK_USE_READONLY_PERCENTAGE: "99"

x-east: &east
  <<: *settings
  DROVER_CLUSTER: east
  CLUSTER_JOIN: east-0:7100,east-1:7100,east-2:7100
  RAFT_JOIN: east-0,east-1,east-2
  RAFT_BOOTSTRAP_EXPECT: "3"

x-container: &container
  image: ${IMAGE:-drover:local}
  restart: on-failure

services:
  east-0:
    <<: *container
    environment: {<<: *east, CLUSTER_HOSTNAME: east-0}
    volumes: ["east-0:/var/lib/weaviate"]
  east-1:
    <<: *container
    environment: {<<: *east, CLUSTER_HOSTNAME: east-1}
    volumes: ["east-1:/var/lib/weaviate"]
  east-2:
    <<: *container
    environment: {<<: *east, CLUSTER_HOSTNAME: east-2}
    volumes: ["east-2:/var/lib/weaviate"]

  west-0:
    <<: *container
    environment: {<<: *settings, DROVER_CLUSTER: west, CLUSTER_HOSTNAME: west-0, RAFT_JOIN: west-0, RAFT_BOOTSTRAP_EXPECT: "1"}
    volumes: ["west-0:/var/lib/weaviate"]

  proxy:
    <<: *container
    entrypoint: [/bin/drover]
    command: [proxy, --listen, ":8080", --grpc-listen, ":50051", --metrics-listen, ":2112"]
    environment: *peers
    ports:
      - 127.0.0.1:${REST_PORT:-8080}:8080
      - 127.0.0.1:${GRPC_PORT:-50051}:50051

volumes:
  east-0:
  east-1:
  east-2:
  west-0:
