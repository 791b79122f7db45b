version: 1
name: response-lost
hypothesis: A call whose answer never arrives is marked ambiguous and is not made again.
operation: job
fault:
  kind: network
  link: target
  toxic: {type: limit_data, stream: downstream, toxicity: 1.0, attributes: {bytes: 0}}
gate: {witness: payments, call: 3}
steps:
  - start
  - inject
  - {wait: physical_external_calls > 3 || ambiguous_external_calls == 1, within: 20s}
  - restore
always:
  outputs-kept: before.output_ids.all(i, i in output_ids)
expect:
  expected_outputs: 2
  successful_external_calls: 2
  ambiguous_external_calls: 1
  failure_codes: {subset_of: [call_ambiguous]}
converge: {observations: 3, interval: 250ms, deadline: 60s}
control:
  env: {deployment/worker: {COURIER_RETRY_AMBIGUOUS: "true"}}
  violates: [physical_external_calls, duplicate_external_calls]
