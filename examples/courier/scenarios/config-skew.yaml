version: 1
name: config-skew
hypothesis: A worker with another profile declines a half-done job, and says why.
operation: job
fault:
  kind: config-skew
  target: deployment/worker
  env: {COURIER_PROFILE: labels-v2}
gate: {witness: payments, call: 2}
steps:
  - start
  - wait: harness.gate_holding
  # As in a rollout, the old workers hand over. Only the new one is left to take the job.
  - do: {http: {method: PUT, url: "http://worker:8080/cordon", each: deployment/worker}}
  - inject
  - wait: '"config_mismatch" in failure_codes || output_profiles > 1'
  - restore
  - do: {http: {method: DELETE, url: "http://worker:8080/cordon", each: deployment/worker}}
always:
  outputs-kept: before.output_ids.all(i, i in output_ids)
  one-profile: output_profiles <= 1
expect:
  failure_codes: [config_mismatch]
  handovers: 1
control:
  env: {deployment/worker: {COURIER_CHECK_PROFILE: "false"}}
  violates: [one-profile]
