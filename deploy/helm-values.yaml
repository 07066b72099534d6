# Values that put Drover into Weaviate's own chart: see docs/install.md.
# They were written from the chart's templates, and have not been run.
image:
  registry: registry.example.com
  repo: drover
  tag: local

env:
  DROVER_ENABLED: "true"
  DROVER_CLUSTER: east
  DROVER_PEER_LISTEN: 0.0.0.0:7210
  # The chart's headless service, in the Kubernetes namespaces east and west.
  DROVER_PEERS: >-
    east=http://weaviate-headless.east.svc.cluster.local:7210
    west=http://weaviate-headless.west.svc.cluster.local:7210

# The Secret drover-peers must have a key of the same name as the variable.
envSecrets:
  DROVER_PEER_SECRET: drover-peers
