version: 1
name: worker-upgraded
hypothesis: A job is finished and nothing is repeated, though the workers are upgraded from the previous commit halfway.
operation: job
fault: {kind: rollout, target: deployment/worker, from: HEAD~1}
gate: {witness: payments, call: 2, until: handovers > 0 || retries > 0}
always:
  outputs-kept: before.output_ids.all(i, i in output_ids)
expect: {handovers: {min: 1}, output_workers: 2}
control:
  env: {deployment/worker: {COURIER_DRAIN: "false"}}
  violates: [expected_outputs, ambiguous_external_calls]
