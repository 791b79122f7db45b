version: 1
name: provider-failing
hypothesis: A charge that the provider answers with 500 may have gone through, and is not made again.
operation: job
env: {deployment/worker: {COURIER_PAYMENTS_URL: "https://api.payments.example/charges"}}
fault: {kind: http, witness: payments, forward: true, respond: {status: 500}, times: 2, for: 2s}
steps: [inject, start]
expect: {expected_outputs: 1, successful_external_calls: 1, ambiguous_external_calls: 2, failure_codes: [call_ambiguous]}
control:
  env: {deployment/worker: {COURIER_RETRY_AMBIGUOUS: "true"}}
  violates: [duplicate_external_calls]
