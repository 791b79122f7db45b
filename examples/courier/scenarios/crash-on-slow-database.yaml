version: 1
name: crash-on-slow-database
hypothesis: A job is taken over and nothing is repeated, though its worker crashes while the database is slow.
operation: job
faults:
  slow: {kind: network, link: database, toxic: {type: latency, attributes: {latency: 150}}}
  crash: {kind: container-kill, target: deployment/worker, gate: {witness: payments, call: 2}}
steps: [inject: slow, start, inject: crash, wait: 'terminal_status in ["completed", "failed"]']
expect: {worker_restarts: 1, expected_outputs: 2, successful_external_calls: 2, ambiguous_external_calls: 1, failure_codes: [call_ambiguous]}
control:
  env: {deployment/worker: {COURIER_RESUME: "false"}}
  violates: [duplicate_external_calls]
