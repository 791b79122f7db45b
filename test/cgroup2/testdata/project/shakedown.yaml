# The relay, with the patience that an emulated processor needs. Its image is made on the host.
version: 1
name: relay

images:
  relay: {command: 'cp relay.tar "$SHAKEDOWN_IMAGE_TAR"'}

deploy:
  sources: [{manifests: deploy}]
  timeout: 5m

workers: [deployment/worker]

witnesses:
  payments:
    identity: string(body.job) + "/" + string(body.case)

links:
  store: {from: deployment/worker, to: "store:8080"}

operations:
  job:
    start:
      - http: {method: POST, url: "http://api:8080/jobs"}
        save: {id: body.id}
    observe:
      - http: {url: "http://api:8080/jobs/${id}"}
        timeout: 10s
        fields: {status: body.status, done: body.done}
    plain: [status]
    terminal: status == "completed"
    steady: {done: 3, physical_external_calls: 3}

converge: {observations: 2, interval: 2s, deadline: 2m, quiet: 1s}

scenarios: [scenarios/*.yaml]
