version: 1
name: network
hypothesis: A slow store delays a job and no more.
operation: job
fault:
  kind: network
  link: store
  toxic: {type: latency, attributes: {latency: 300}}
  within: 2m
gate: {witness: payments, call: 2}
steps: [start, inject, {wait: done == 3, within: 2m}, restore]
