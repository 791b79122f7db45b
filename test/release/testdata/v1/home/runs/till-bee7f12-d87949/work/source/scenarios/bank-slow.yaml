version: 1
name: bank-slow
hypothesis: A slow bank delays an order and no more.
operation: order
fault: {kind: network, link: bank, toxic: {type: latency, attributes: {latency: 300}}}
gate: {witness: bank, call: 1}
steps: [start, inject, {keep: paid <= 3, for: 5m}]
