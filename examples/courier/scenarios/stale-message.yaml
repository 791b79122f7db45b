version: 1
name: stale-message
hypothesis: A message of the first generation that arrives during the second is dropped and counted.
operation: job
fault:
  kind: custom
  inject: {http: {method: PUT, url: "http://api:8080/jobs/${id}/generations/1/replay"}}
  confirm: replays == 1
  restore: {http: {method: DELETE, url: "http://api:8080/jobs/${id}/generations/1/replay"}}
  restored: open_replays == 0 && unsent_messages == 0
# The revision prints the first three labels again, and then pays for its new case.
gate: {witness: payments, call: 4}
steps:
  - start
  - wait: terminal_status == "completed"
  - do: {http: {method: POST, url: "http://api:8080/jobs/${id}/generations", json: {cases: 4, text: corrected}}}
  - inject
  - wait: stale_messages > 0 || outdated_outputs > 0
  - restore
always:
  outputs-kept: before.output_ids.all(i, i in output_ids)
  newest-wins: before.outdated_outputs + outdated_outputs == 0
expect:
  stale_messages: 1
  completions: 2
  expected_outputs: 4
  physical_external_calls: 4
  successful_external_calls: 4
control:
  env: {deployment/worker: {COURIER_CHECK_GENERATION: "false"}}
  violates: [newest-wins]
