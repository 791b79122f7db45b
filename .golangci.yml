version: "2"

run:
  build-tags: [real, k3d, bench, e2e]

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
      rules:
        internal:
          files: ["**/internal/**"]
          deny:
            - {pkg: go.temporal.io, desc: only the top-level packages know Temporal}
            - {pkg: github.com/shakedown/shakedown/activities, desc: imports point inwards}
            - {pkg: github.com/shakedown/shakedown/workflows, desc: imports point inwards}
        pure:
          files:
            - "!$test"
            - "**/internal/{api,model/*,agent/fixloop,output/report}/*.go"
          deny:
            - {pkg: k8s.io/client-go, desc: pure packages have no client}
            - {pkg: os, desc: pure packages have no file system}
            - {pkg: net/http, desc: pure packages have no network}
            - {pkg: github.com/shakedown/shakedown/internal/host/disk, desc: pure packages have no file system}
            - {pkg: github.com/shakedown/shakedown/internal/cluster/kube, desc: pure packages have no client}
        workflows:
          files: ["!$test", "**/workflows/*.go"]
          deny:
            - {pkg: os, desc: workflows act only through activities}
            - {pkg: github.com/shakedown/shakedown/internal/run, desc: workflows act only through activities}
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(api|model|agent/fixloop|output/report)/

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
