version: 1
name: closed
hypothesis: A closed till settles its order.
operation: order
fault:
  kind: custom
  inject: {http: {method: POST, url: "http://till/close"}}
  confirm: closed
  restore: {http: {method: POST, url: "http://till/open"}}
  restored: "!closed"
gate: {witness: bank, call: 1}
steps: [start, inject, {keep: paid <= 3, for: 5m}]
