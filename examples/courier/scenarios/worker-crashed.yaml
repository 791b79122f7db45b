version: 1
name: worker-crashed
hypothesis: After a crash in mid-call, another worker finishes the job and repeats nothing.
operation: job
fault:
  kind: container-kill
  target: deployment/worker
gate: {witness: payments, call: 2}
steps: [start, inject, restore]
always:
  outputs-kept: before.output_ids.all(i, i in output_ids)
expect:
  worker_restarts: 1
  retries: 1
  output_workers: 2
  # Nobody is left who heard the answer to the second call.
  expected_outputs: 2
  successful_external_calls: 2
  ambiguous_external_calls: 1
  failure_codes: [call_ambiguous]
control:
  env: {deployment/worker: {COURIER_RESUME: "false"}}
  violates: [duplicate_external_calls]
