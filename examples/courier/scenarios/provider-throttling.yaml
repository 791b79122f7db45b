version: 1
name: provider-throttling
hypothesis: A charge that the provider turns away with 429 is made again, and no sooner than the provider asked.
operation: job
env: {deployment/worker: {COURIER_PAYMENTS_URL: "https://api.payments.example/charges"}}
fault: {kind: http, witness: payments, respond: {status: 429, headers: {Retry-After: 2}}, times: 2, for: 5s}
steps: [inject, start]
expect: {physical_external_calls: 5, harness.witnesses.payments.effects: 3, harness.witnesses.payments.early_retries: 0}
control:
  env: {deployment/worker: {COURIER_OBEY_RETRY_AFTER: "false"}}
  violates: [harness.witnesses.payments.early_retries]
