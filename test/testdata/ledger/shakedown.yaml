version: 1
name: ledger
images:
  ledger: {go: .}
deploy:
  sources: [{manifests: deploy}]
operations:
  write:
    start:
      - http: {method: PUT, url: "http://ledger:8080/${unique}/${index}"}
        repeat: {count: 10000, every: 5ms}
        fields: {sent: requests, failed: errors, acked: acknowledged, refused: refused}
    observe:
      - http: {url: "http://ledger:8080/${unique}"}
        fields: {stored: body}
    invariants:
      stored-once: acked.all(i, i in stored) && stored.distinct() == stored
      refused-not-stored: "!sets.intersects(refused, stored)"
    steady: {sent: 10000, failed: 0}
converge: {quiet: 1s, deadline: 3m}
scenarios: [scenarios/*.yaml]
