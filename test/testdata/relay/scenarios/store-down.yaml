version: 1
name: store-down
hypothesis: A job waits for its store to come back.
operation: job
fault: {kind: scale, target: deployment/store, replicas: 0, for: 1s}
gate: {witness: payments, call: 2}
