apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
# Only what comes through the administrator's kubeconfig. The cluster's own writes are many times as many.
rules:
  - level: Metadata
    users: [admin]
    verbs: [create, update, patch, delete, deletecollection]
  # Over a WebSocket, an exec is a get.
  - level: Metadata
    users: [admin]
    resources:
      - {group: "", resources: [pods/exec]}
