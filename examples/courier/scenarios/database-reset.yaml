version: 1
name: database-reset
hypothesis: A worker whose connections are reset before it hears an answer reconnects, and stores each output once.
operation: job
fault:
  kind: network
  link: database
  toxic: {type: reset_peer, stream: downstream, attributes: {timeout: 0}}
gate: {witness: payments, call: 2}
steps:
  - {start: fleet, as: fleet}
  - start
  - inject
  - wait: terminal_status == "failed" || fleet.database_retries >= 2
  - restore
always:
  outputs-kept: before.output_ids.all(i, i in output_ids)
expect:
  fleet.database_retries: {min: 2}
control:
  env: {deployment/worker: {COURIER_RETRY_DATABASE: "false"}}
  violates: [terminal_status]
