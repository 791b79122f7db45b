version: 1
name: kill
hypothesis: A job survives the death of its store.
operation: job
fault: {kind: container-kill, target: deployment/store, within: 2m}
gate: {witness: payments, call: 2}
expect: {harness.workloads.store.restarts: 1}
