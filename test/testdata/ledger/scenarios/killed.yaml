version: 1
name: killed
hypothesis: No acknowledged write is lost when the process dies.
operation: write
fault: {kind: container-kill, target: deployment/ledger}
steps: [start, {wait: size(acked) >= 1000}, inject]
expect:
  failed: {min: 1, max: 5000}
control:
  env: {deployment/ledger: {WRITE_BEHIND: "10"}}
  violates: [stored-once]
