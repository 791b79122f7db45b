version: 1
name: broker-slow
hypothesis: A slow broker makes a job outlast its acknowledgement deadline, and it still runs once.
operation: long-job
fault:
  kind: network
  link: broker
  toxic: {type: latency, stream: downstream, attributes: {latency: 750, jitter: 50}}
steps:
  - inject
  - start
  - wait: terminal_status in ["completed", "failed"]
  # A redelivery may still be on its way.
  - {keep: duplicate_external_calls == 0, for: 3s}
  - restore
control:
  env: {deployment/worker: {COURIER_HEARTBEAT: "false", COURIER_RESUME: "false"}}
  violates: [duplicate_external_calls]
