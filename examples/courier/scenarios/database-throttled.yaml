version: 1
name: database-throttled
hypothesis: A job finishes in time even when each label takes four seconds to store.
operation: job
fault:
  kind: network
  link: database
  toxic: {type: bandwidth, stream: upstream, attributes: {rate: 16}}
gate: {witness: payments, call: 2}
steps:
  - start
  - inject
  - wait: terminal_status in ["completed", "failed"]
    within: 30s
  - restore
always:
  outputs-kept: before.output_ids.all(i, i in output_ids)
control:
  env: {deployment/worker: {COURIER_DATABASE_TIMEOUT: 3s, COURIER_RETRY_DATABASE: "false"}}
  violates: [terminal_status]
