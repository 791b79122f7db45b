version: 1
name: relay

ci:
  - {name: unit, run: test -f main.go}

images:
  relay: {go: .}

deploy:
  sources: [{manifests: deploy}]

workers: [deployment/worker]

witnesses:
  payments:
    identity: string(body.job) + "/" + string(body.case)
    respond: {after: 100ms}

links:
  store: {from: deployment/worker, to: "store:8080"}

operations:
  job:
    start:
      - http: {method: POST, url: "http://api:8080/jobs"}
        save: {id: body.id}
    observe:
      - http: {url: "http://api:8080/jobs/${id}"}
        fields:
          status: body.status
          done: body.done
          jobs: body.jobs
    plain: [status]
    terminal: status == "completed"
    steady:
      done: 3
      physical_external_calls: 3
      duplicate_external_calls: 0
      worker_restarts: 0
      oom_events: 0

# The relay retries within half a second.
converge: {quiet: 1s}

e2e:
  - {name: api, run: sh e2e/api.sh}

protected: [e2e]
scenarios: [scenarios/*.yaml]
