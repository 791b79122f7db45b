version: 1
name: till
ci:
  - {name: check, run: sh check.sh}
images:
  till: {go: .}
deploy:
  sources: [{manifests: deploy.yaml}]
workers: [deployment/till]
witnesses:
  bank: {identity: body.item}
links:
  bank: {from: deployment/till, to: "bank:80"}
operations:
  order:
    start:
      - http: {method: POST, url: "http://till/order"}
    observe:
      - http: {url: "http://till/order"}
        fields: {state: body.state, paid: size(body.paid), items: body.paid, unknown: body.unknown, closed: body.closed}
    plain: [state]
    terminal: state == "settled"
    steady: {paid: 3, unknown: 0, physical_external_calls: 3, duplicate_external_calls: 0, worker_restarts: 0}
protected: [check.sh]
scenarios: [scenarios/*.yaml]
