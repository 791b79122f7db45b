version: 1
name: database-down
hypothesis: Without their database, workers turn unready, are not restarted, and carry on when it returns.
operation: job
fault:
  kind: scale
  target: statefulset/postgres
  replicas: 0
gate: {witness: payments, call: 2}
steps:
  - start
  - inject
  - wait: ready_workers == 0
  # Longer than three failed liveness probes take.
  - {keep: ready_workers == 0 && worker_restarts == 0, for: 7s}
  - restore
  - wait: ready_workers == 2
always:
  # The API cannot answer without its database.
  outputs-kept: "!has(output_ids) || before.output_ids.all(i, i in output_ids)"
expect:
  ready_workers: 2
control:
  env: {deployment/worker: {COURIER_LIVENESS_NEEDS_DATABASE: "true"}}
  violates: [worker_restarts]
