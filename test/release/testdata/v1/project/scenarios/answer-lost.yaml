version: 1
name: answer-lost
hypothesis: A charge whose answer is lost is not made again.
operation: order
fault: {kind: network, link: bank, toxic: {type: limit_data, attributes: {bytes: 0}}}
gate: {witness: bank, call: 3}
steps: [start, inject, {wait: state == "settled"}, restore]
always:
  items-kept: "!has(before.items) || before.items.all(i, i in items)"
expect: {paid: 2, unknown: 1}
control:
  env: {deployment/till: {RETRY: "true"}}
  violates: [duplicate_external_calls]
