version: "2"

run:
  build-tags: [real, k3d, cgroup2, bare, bench, storm, e2e]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, misspell, nolintlint, revive, unconvert, unparam, wastedassign]
  settings:
    errcheck:
      # Progress and log lines: a closed stream must not change a verdict.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|NewTimer|NewTicker)$
          msg: pure packages have no clock
    depguard:
      # Each folder under internal may import the model, scenarios, itself and the folders that its rule allows.
      # The rules are in order, from the bottom up: none allows a folder that comes after it.
      rules:
        model:
          files: ["!$test", "**/internal/model/**", "**/scenarios/*.go"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/shakedown/shakedown/internal/model
            - github.com/shakedown/shakedown/scenarios
            - cel.dev/cel-go
            - github.com/distribution/reference
            - github.com/goccy/go-yaml
            - github.com/hiddeco/sshsig
            - github.com/prometheus/common/expfmt
            - github.com/prometheus/common/model
            - github.com/secure-systems-lab/go-securesystemslib/dsse
            - go.yaml.in/yaml/v3
            - golang.org/x/crypto/ssh$
            - golang.org/x/net/http/httpguts
            - golang.org/x/text
            - google.golang.org/protobuf
            - k8s.io/api/
            - k8s.io/apimachinery/
            - sigs.k8s.io/json
            - sigs.k8s.io/yaml
        api:
          files: ["!$test", "**/internal/api/**"]
          list-mode: lax
          deny: &project
            - {pkg: github.com/shakedown/shakedown/, desc: imports between folders must follow the order in .golangci.yml}
          allow:
            - github.com/shakedown/shakedown/internal/model
            - github.com/shakedown/shakedown/internal/api
            - github.com/shakedown/shakedown/scenarios
        host:
          files: ["!$test", "**/internal/host/**"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/shakedown/shakedown/internal/model
            - github.com/shakedown/shakedown/internal/host
            - github.com/shakedown/shakedown/scenarios
        output:
          files: ["!$test", "**/internal/output/**"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/shakedown/shakedown/internal/model
            - github.com/shakedown/shakedown/internal/output
            - github.com/shakedown/shakedown/internal/api
            - github.com/shakedown/shakedown/internal/host
            - github.com/shakedown/shakedown/scenarios
        rig:
          files: ["!$test", "**/internal/rig/**"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/shakedown/shakedown/internal/model
            - github.com/shakedown/shakedown/internal/rig
            - github.com/shakedown/shakedown/internal/host
            - github.com/shakedown/shakedown/scenarios
        candidate:
          files: ["!$test", "**/internal/candidate/**"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/shakedown/shakedown/internal/model
            - github.com/shakedown/shakedown/internal/candidate
            - github.com/shakedown/shakedown/internal/host
            - github.com/shakedown/shakedown/internal/rig
            - github.com/shakedown/shakedown/scenarios
        cluster:
          files: ["!$test", "**/internal/cluster/**"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/shakedown/shakedown/internal/model
            - github.com/shakedown/shakedown/internal/cluster
            - github.com/shakedown/shakedown/internal/host
            - github.com/shakedown/shakedown/internal/rig
            - github.com/shakedown/shakedown/scenarios
        experiment:
          files: ["!$test", "**/internal/experiment/**"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/shakedown/shakedown/internal/model
            - github.com/shakedown/shakedown/internal/experiment
            - github.com/shakedown/shakedown/internal/api
            - github.com/shakedown/shakedown/internal/host
            - github.com/shakedown/shakedown/internal/output
            - github.com/shakedown/shakedown/internal/rig
            - github.com/shakedown/shakedown/internal/cluster
            - github.com/shakedown/shakedown/scenarios
        run:
          files: ["!$test", "**/internal/run/**"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/shakedown/shakedown/internal/model
            - github.com/shakedown/shakedown/internal/run
            - github.com/shakedown/shakedown/internal/api
            - github.com/shakedown/shakedown/internal/host
            - github.com/shakedown/shakedown/internal/output
            - github.com/shakedown/shakedown/internal/rig
            - github.com/shakedown/shakedown/internal/candidate
            - github.com/shakedown/shakedown/internal/cluster
            - github.com/shakedown/shakedown/internal/experiment
            - github.com/shakedown/shakedown/scenarios
        agent:
          files: ["!$test", "**/internal/agent/**"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/shakedown/shakedown/internal/model
            - github.com/shakedown/shakedown/internal/agent
            - github.com/shakedown/shakedown/internal/api
            - github.com/shakedown/shakedown/internal/host
            - github.com/shakedown/shakedown/internal/output
            - github.com/shakedown/shakedown/internal/candidate
            - github.com/shakedown/shakedown/internal/run
            - github.com/shakedown/shakedown/scenarios
        setup:
          files: ["!$test", "**/internal/setup/**"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/shakedown/shakedown/internal/model
            - github.com/shakedown/shakedown/internal/setup
            - github.com/shakedown/shakedown/internal/host
            - github.com/shakedown/shakedown/internal/output
            - github.com/shakedown/shakedown/internal/candidate
            - github.com/shakedown/shakedown/internal/cluster
            - github.com/shakedown/shakedown/internal/run
            - github.com/shakedown/shakedown/scenarios
        temporal:
          files: ["**/internal/**"]
          deny:
            - {pkg: go.temporal.io, desc: only the top-level packages know Temporal}
            - {pkg: github.com/shakedown/shakedown/activities, desc: imports point inwards}
            - {pkg: github.com/shakedown/shakedown/workflows, desc: imports point inwards}
        test-clients:
          files: ["!$test", "!**/examples/**", "!**/test/**", "!**/internal/experiment/probe/sql_postgres.go"]
          deny:
            - {pkg: github.com/jackc, desc: only tests and the sql probe link a database's client}
            - {pkg: github.com/redis, desc: only tests link a database's client}
            - {pkg: github.com/nats-io, desc: only tests link a broker's client}
        pure:
          files: ["!$test", "**/internal/{api,model/*,agent/fixloop,output/report}/*.go"]
          deny:
            - {pkg: os, desc: pure packages have no file system}
            - {pkg: syscall, desc: pure packages make no system calls}
            - {pkg: net$, desc: pure packages have no network}
            - {pkg: net/http, desc: pure packages have no network}
            - {pkg: k8s.io/client-go, desc: pure packages have no client}
            - {pkg: github.com/shakedown/shakedown/internal/host, desc: pure packages have no file system}
            - {pkg: github.com/shakedown/shakedown/internal/candidate, desc: pure packages have no file system}
        workflows:
          files: ["!$test", "**/workflows/*.go"]
          deny:
            - {pkg: os, desc: workflows act only through activities}
            - {pkg: github.com/shakedown/shakedown/internal/run, desc: workflows act only through activities}
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(api|model|agent/fixloop|output/report)/
      # The examples are users' projects, whose folders only happen to have the same names.
      - linters: [depguard]
        path: ^examples/

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
