version: 1
name: teller

images:
  teller: {go: .}

deploy:
  sources: [{manifests: deploy}]

workers: [deployment/clerk]

witnesses:
  bank: {identity: string(body.bill), respond: {after: 100ms}}

operations:
  bills:
    start:
      - http: {method: POST, url: "http://desk:8080/open"}
    observe:
      - http: {url: "http://desk:8080/balance"}
        fields: {settled: body.Number - 1}
    terminal: settled == 3
    steady: {settled: 3, physical_external_calls: 3}

converge: {quiet: 4s}

scenarios: [scenarios/*.yaml]
