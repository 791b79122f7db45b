version: 1
name: oom
hypothesis: A store that outgrows its memory is killed, and comes back.
operation: job
fault: {kind: memory, target: deployment/store, headroom: [48Mi], within: 2m}
gate: {witness: payments, call: 2}
steps:
  - start
  - inject
  - do: {http: {url: "http://store:8080/knobs/bloat"}}
  - {wait: harness.workloads.store.oom_events == 1, within: 2m}
  - restore
expect: {harness.workloads.store.oom_events: 1, harness.workloads.store.restarts: 1}
