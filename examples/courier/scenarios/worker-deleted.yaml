version: 1
name: worker-deleted
hypothesis: A worker that is deleted halfway finishes the case in hand, and another finishes the job.
operation: job
fault:
  kind: pod-delete
  target: deployment/worker
gate:
  witness: payments
  call: 2
  # The signal comes some time after the deletion. Hold the call until the worker has reacted, or been given up on.
  until: handovers > 0 || retries > 0
steps: [start, inject, restore]
always:
  outputs-kept: before.output_ids.all(i, i in output_ids)
expect:
  handovers: 1
  output_workers: 2
  harness.witnesses.payments.callers: 2
control:
  env: {deployment/worker: {COURIER_DRAIN: "false"}}
  violates: [expected_outputs, ambiguous_external_calls]
