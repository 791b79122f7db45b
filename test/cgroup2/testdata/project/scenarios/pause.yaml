version: 1
name: pause
hypothesis: A paused worker goes on where it stopped.
operation: job
fault: {kind: process-pause, target: deployment/worker, within: 2m}
gate: {witness: payments, call: 2}
steps: [start, inject, {keep: done == 1, for: 4s}, restore]
