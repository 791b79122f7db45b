version: 1
name: tally

ci:
  - {name: unit, run: python3 -m doctest tally/session.py}

images:
  tally: {dockerfile: Dockerfile}

deploy:
  sources: [{kustomize: k8s}]
  namespace: tally

secrets:
  login: {password: generate, cookie-key: generate}

workers: [deployment/worker]

links:
  redis: {from: [deployment/web, deployment/worker], to: "redis:6379"}

x-login: &login
  http: {url: "http://web/login", form: {user: "${unique}", password: "${secrets.login.password}"}}

x-metrics: &metrics
  prometheus: {url: "http://web/metrics"}
  fields: {accepted: metrics.tally_accepted_total, retries: metrics.tally_retries_total}

operations:
  # What a voter sees. It has no `terminal`, so it ends with its last answer.
  vote:
    setup: [*login]
    start:
      - http: {url: "http://web/votes", form: {choice: tea}}
        ok: status == 202
        repeat: {count: 50, every: 50ms}
        fields: {errors: errors, p50_ms: latency_ms.p50, p95_ms: latency_ms.p95}
    observe: [*metrics]
    steady:
      errors: 0
      accepted: 50
      retries: 0
      p50_ms: {max: 2000}
      p95_ms: {max: 4000}

  # What becomes of the votes afterwards. With no witness there is no gate, so the work must last until a fault lands.
  count:
    setup:
      - *login
      - exec: {target: statefulset/redis, command: [redis-cli, -e, hset, ballots, postal-1, tea, postal-2, coffee]}
    start:
      - http: {url: "http://web/votes", form: {choice: coffee}}
        ok: status == 202
        repeat: {count: 100, every: 200ms}
        fields: {errors: errors}
    observe:
      - *metrics
      - &ballots
        exec:
          target: statefulset/redis
          command:
            - redis-cli
            - eval
            - return cjson.encode({queued = redis.call('xlen', 'queue'), counted = redis.call('hlen', 'ballots')})
            - "0"
        fields: {queued: body.queued, counted: body.counted}
    # The postal ballots were there before the start, so they do not count.
    counters: [counted]
    terminal: queued == 0
    steady:
      errors: 0
      accepted: 100
      counted: 100
      retries: 0
      worker_restarts: 0
      oom_events: 0

  # What must hold after any fault. A vote that was refused or got no answer may have been counted all the same.
  poll:
    setup: [*login]
    start:
      - http: {url: "http://web/votes", form: {choice: milk}}
        timeout: 30s
        ok: status == 202
        repeat: {count: 5, every: 200ms}
        fields: {sent: requests, taken: size(acknowledged)}
    observe: [*ballots]
    terminal: queued == 0
    steady: {taken: 5, counted: 5}
    invariants:
      no-vote-lost: counted >= taken
      no-vote-invented: counted <= sent

explore: {operations: [poll], deadline: 30s}

# The longest timer is the 5 seconds for which a connection to Redis may hang.
converge: {quiet: 6s}

scenarios: [scenarios/*.yaml]
