version: 1
name: worker-frozen
hypothesis: A worker that wakes after its job was taken over writes nothing and calls nothing.
operation: job
fault:
  kind: process-pause
  target: deployment/worker
gate: {witness: payments, call: 2}
steps:
  - start
  - inject
  - wait: terminal_status in ["completed", "failed"]
  - restore
  - {start: fleet, as: fleet}
  # The job looks the same until the woken worker acts, so wait for that.
  - wait: duplicate_external_calls > 0 || fleet.leases_lost > 0
always:
  outputs-kept: before.output_ids.all(i, i in output_ids)
expect:
  fleet.leases_lost: 1
  retries: 1
  output_workers: 2
  # The woken worker knows that the second call succeeded, and is no longer allowed to say so.
  expected_outputs: 2
  successful_external_calls: 2
  ambiguous_external_calls: 1
  failure_codes: [call_ambiguous]
control:
  env: {deployment/worker: {COURIER_FENCING: "false"}}
  violates: [duplicate_external_calls]
