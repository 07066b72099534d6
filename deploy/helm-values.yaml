# Values that put Drover into Weaviate's own chart, for the cluster east.
# docs/helm.md has the objects that they need, and what has been checked.
image:
  registry: registry.example.com
  repo: drover
  tag: local

# A pod restarts when you delete it, so that you can drain it first.
updateStrategy:
  type: OnDelete

# Weaviate allows namespaces only with RBAC.
namespaces:
  enabled: true
authentication:
  anonymous_access:
    enabled: false
authorization:
  rbac:
    enabled: true
    root_users: [admin]

env:
  # Weaviate reads the keys from the Secret below only if this variable turns them on.
  AUTHENTICATION_APIKEY_ENABLED: "true"
  AUTHENTICATION_APIKEY_USERS: admin
  AUTHENTICATION_DB_USERS_ENABLED: "true"

  DROVER_ENABLED: "true"
  DROVER_CLUSTER: east
  DROVER_PEER_LISTEN: 0.0.0.0:7210
  DROVER_PEERS_FILE: /etc/drover/peers
  DROVER_PEER_SECRET_FILE: /etc/drover/secret
  # A deletion can be undone for three days, and a move keeps its origin's copy for one.
  DROVER_DELETION_GRACE: 72h
  DROVER_KEEP_ORIGIN: 24h

# The Secret must have a key of the same name as the variable.
envSecrets:
  AUTHENTICATION_APIKEY_ALLOWED_KEYS: weaviate-admin

# A whole folder, because Kubernetes never updates a file that is mounted with subPath.
extraVolumeMounts:
  - name: drover
    mountPath: /etc/drover
    readOnly: true
extraVolumes:
  - name: drover
    projected:
      sources:
        - configMap:
            name: drover-peers
            items: [{key: peers, path: peers}]
        - secret:
            name: drover-peers
            items: [{key: DROVER_PEER_SECRET, path: secret}]
