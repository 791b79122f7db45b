version: 1
name: courier

ci:
  - {name: unit, run: go test ./...}

images:
  courier: {go: ./cmd/courier}
  nats: {go: github.com/nats-io/nats-server/v2}
  postgres: {ref: "postgres:15"}

deploy:
  sources: [{manifests: deploy}]

secrets:
  database: {password: generate}

workers: [deployment/worker]

witnesses:
  payments:
    hosts: [api.payments.example]
    identity: body.job + "/" + string(body.case)
    respond: {status: 200, json: {ok: true}, after: 200ms}

links:
  broker:   {from: deployment/worker, to: "nats:4222"}
  database: {from: deployment/worker, to: "postgres:5432"}
  callback: {from: deployment/worker, to: "api:8080"}
  target:   {from: deployment/worker, to: "payments:80"}

operations:
  job: &job
    start:
      - http: {method: POST, url: "http://api:8080/jobs", json: {cases: 3}}
        save: {id: body.id}
    observe:
      - http: {url: "http://api:8080/jobs/${id}"}
        fields:
          terminal_status: body.status
          expected_outputs: size(body.outputs)
          output_ids: body.outputs.map(o, o.id)
          output_workers: size(body.outputs.map(o, o.worker).distinct())
          output_profiles: size(body.outputs.map(o, o.profile).distinct())
          outdated_outputs: size(body.outputs.filter(o, o.generation != body.generation))
          retries: body.retries
          completions: body.completions
          successful_external_calls: body.calls.succeeded
          ambiguous_external_calls: body.calls.ambiguous
          failure_codes: body.failure_codes
          handovers: body.handovers
          stale_messages: body.stale_messages
          delayed_messages: body.delayed_messages
          unsent_messages: body.unsent_messages
          replays: body.replays
          open_replays: body.open_replays
    plain: [terminal_status, failure_codes]
    terminal: terminal_status in ["completed", "failed"]
    steady: &steady
      terminal_status: completed
      completions: 1
      expected_outputs: 3
      output_profiles: 1
      outdated_outputs: 0
      physical_external_calls: 3
      successful_external_calls: 3
      ambiguous_external_calls: 0
      duplicate_external_calls: 0
      retries: {max: 2}
      worker_restarts: 0
      oom_events: 0
      failure_codes: []
    invariants: &invariants
      one-label-a-payment: expected_outputs == successful_external_calls

  # A job that nobody revises, so that more is known of how it must end after any fault.
  single-job:
    <<: *job
    invariants:
      <<: *invariants
      completed-once: terminal_status == "completed" && completions == 1
      every-case-settled: successful_external_calls + ambiguous_external_calls == 3

  # On a slow broker, this is still running when a redelivery arrives. A job of three cases would end just then.
  long-job:
    <<: *job
    start:
      - http: {method: POST, url: "http://api:8080/jobs", json: {cases: 5}}
        save: {id: body.id}
    steady: {<<: *steady, expected_outputs: 5, physical_external_calls: 5, successful_external_calls: 5}

  # Needs more memory than an ordinary job gives back when it ends.
  large-job:
    start:
      - http: {method: POST, url: "http://api:8080/jobs", json: {cases: 8}}
        save: {id: body.id}
    observe:
      - http: {url: "http://api:8080/jobs/${id}"}
        fields:
          terminal_status: body.status
          expected_outputs: size(body.outputs)
          failure_codes: body.failure_codes
          unsent_messages: body.unsent_messages
    plain: [terminal_status, failure_codes]
    terminal: terminal_status in ["completed", "failed"]
    steady:
      terminal_status: completed
      expected_outputs: 8
      failure_codes: []

  # Only watches: what the workers say of themselves.
  fleet:
    start:
      - http: {url: "http://worker:8080/status", each: deployment/worker}
    observe:
      - http: {url: "http://worker:8080/status", each: deployment/worker}
        fields:
          active: sum(pods.map(p, p.body.active))
          room: sum(pods.map(p, p.body.room))
          memory_pressure: pods.exists(p, p.body.memory_pressure)
          database_retries: sum(pods.map(p, p.body.database_retries))
          callback_failures: sum(pods.map(p, p.body.callback_failures))
          leases_lost: sum(pods.map(p, p.body.leases_lost))
    steady:
      memory_pressure: false
      room: {min: 1}

# Courier's longest timer is a lease of 6 seconds.
converge: {quiet: 7s}

explore: {operations: [single-job], deadline: 30s}

e2e:
  - {name: api, run: COURIER_URL=$SHAKEDOWN_URL_API go test -count=1 -tags e2e ./e2e}

protected: [e2e]
scenarios: [scenarios/*.yaml]
