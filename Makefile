# One setting throughout, so that the dependencies are compiled once.
export CGO_ENABLED := 0

DIR ?= out/courier
PROVIDER ?= auto

.PHONY: build example demo

build: ## bin/shakedown, with the Linux rig inside
	go run ./internal/rig/binary/embed
	go build -ldflags '-s -w -X main.release=$(VERSION)' -tags embedrig -o bin/shakedown ./cmd/shakedown

example: build ## leave the example in DIR as a reviewed git repository of its own
	deploy/example.sh bin/shakedown examples/courier "$(DIR)"

# The demo has a home of its own, so it neither reads nor changes the user's settings.
demo: export SHAKEDOWN_HOME := $(CURDIR)/out/demo-home
demo: build ## qualify the example; the evidence lands in out/demo
	rm -rf out/demo-courier
	deploy/example.sh bin/shakedown examples/courier out/demo-courier
	SHAKEDOWN_IMAGES=$${SHAKEDOWN_IMAGES:-$$(go run ./test/standin/offline courier)} bin/shakedown run out/demo-courier --provider $(PROVIDER) --out out/demo
	bin/shakedown verify out/demo/evidence.dsse.json --key out/demo/signer.pub --commit "$$(git -C out/demo-courier rev-parse HEAD)"

# The packages whose tests need a cluster or fetched programs run one at a time: they measure real systems.
REAL = $(shell grep -rlE '^//go:build .*\breal\b' --include='*_test.go' --exclude-dir=torture . | xargs -n1 dirname | sort -u)

# These acceptance tests take minutes each, and shorter ones use the same parts. With them, CI would overrun on two slow cores.
LONG = ^Test(EtcdQualifies|TallyQualifies|TenThousandWritesAreRemembered|ASearchSpreadsOverAFleet|AFixLoopMendsWhatItsRunsSearchFinds)$$

.PHONY: test test-unit test-docker test-native test-long soak lint

test-unit: ## the tests that need no cluster
	go test ./...
	go -C examples/courier test ./...

# Root on Linux can make clusters of its own. Anyone else gets them from Docker.
test: test-unit $(if $(filter Linux0,$(shell uname -s)$(shell id -u)),test-native,test-docker) ## the tests that this machine can run, less the longest

test-docker: ## the examples on k3d; needs Docker
	@[ -n '$(SHAKEDOWN_TEST_DOCKER)' ] || { echo "The tests on a real cluster need Docker, or Linux and root."; exit 1; }
	SHAKEDOWN_TEST_DOCKER='$(SHAKEDOWN_TEST_DOCKER)' go test -tags k3d -count 1 -timeout 30m ./test/k3d

test-native: ## the tests on a real Temporal and the native provider; needs Linux and root
	go test -tags real -p 1 -count 1 -timeout 40m -skip '$(LONG)' $(REAL)

test-long: ## the longest acceptance tests, which test-native leaves out; needs Linux and root
	go test -tags real -count 1 -timeout 40m -run '$(LONG)' ./test/acceptance

LANES ?= 3
TORTURE = cd test/torture && go test -tags real -count 1 -parallel $(LANES)

.PHONY: torture torture-sample

torture: ## turn Shakedown on itself, LANES clusters at a time; prints a table, and fails on any miss
	$(TORTURE) -timeout 60m

torture-sample: ## a few cases of each group
	$(TORTURE) -timeout 20m -sample -resume-within 0

SEED ?= 1
RUNS ?= 20
CALM ?= 4

.PHONY: storm

storm: ## RUNS runs of sound and broken builds, disturbed as SEED has it, after CALM undisturbed ones; fails on any miss
	go test -tags storm -count 1 -timeout 0 -v ./test/storm -seed $(SEED) -runs $(RUNS) -calm $(CALM)

ROUNDS ?= 10

soak: ## qualify the example ROUNDS times; any other verdict fails
	go test -tags real -count $(ROUNDS) -timeout 0 -v -run '^TestExampleQualifies$$' ./test/acceptance

# The linter's cache holds absolute paths, so one that two checkouts share gives false findings.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: ## gofmt, go vet, golangci-lint and workflowcheck
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "gofmt would change:" $$unformatted; exit 1; }
	go vet -tags real,k3d,cgroup2,bare,bench,storm,torture ./...
	go -C examples/courier vet -tags e2e ./...
	lint=$$(go run ./deploy/tools golangci-lint) && "$$lint" run ./... && cd examples/courier && "$$lint" run ./...
	go -C deploy/lint build -o ../../bin/workflowcheck go.temporal.io/sdk/contrib/tools/workflowcheck
	bin/workflowcheck -test=false ./workflows

PREFIX ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
BUILDFLAGS ?= -trimpath

.PHONY: install dist

# Some shells leave the tilde in PREFIX=~/x as it is.
install: ## shakedown, into PREFIX/bin
	go run ./internal/rig/binary/embed
	go build -tags embedrig -ldflags "-s -w -X main.release=$(VERSION)" -o "$(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))/bin/shakedown" ./cmd/shakedown

dist: ## an archive for each of PLATFORMS, and their checksums, in dist/
	BUILDFLAGS="$(BUILDFLAGS)" deploy/dist.sh dist "$(VERSION)" $(PLATFORMS)

.PHONY: test-k3d test-cgroup2 test-bare cross

# Where Docker does not answer, this is empty, and the tests start a private engine, which needs Linux and root.
SHAKEDOWN_TEST_DOCKER ?= $(shell docker info >/dev/null 2>&1 && docker context inspect --format '{{.Endpoints.docker.Host}}')

test-k3d: ## the k3d provider, Dockerfile builds, the Docker sandbox and the examples, on a real Docker engine
	SHAKEDOWN_TEST_DOCKER='$(SHAKEDOWN_TEST_DOCKER)' go test -tags k3d -p 1 -count 1 -timeout 30m ./internal/cluster/k3d ./internal/candidate/image ./internal/candidate/sandbox ./test/k3d

test-cgroup2: ## the native provider on cgroup v2, in an emulated machine; needs Debian on amd64
	go test -tags cgroup2 -count 1 -timeout 40m -v ./test/cgroup2

test-bare: ## the README's commands and both CI templates, in a new Debian root; needs Debian and root
	go test -tags bare -count 1 -timeout 0 -v -run '$(RUN)' ./test/bare

cross: ## check that the program compiles for macOS and Linux on arm64
	GOOS=darwin GOARCH=arm64 go build -trimpath -o /dev/null ./cmd/shakedown
	GOOS=linux GOARCH=arm64 go build -trimpath -o /dev/null ./cmd/...

.PHONY: bench bench-explore

bench: ROUNDS = 3
bench: ## measure FIGURES (default: all) ROUNDS times, into out/bench.json; needs Linux, root and an idle machine
	go test -tags bench -count 1 -timeout 0 -v -run TestBench ./test/bench -figures '$(FIGURES)' -rounds $(ROUNDS) $(if $(TRIALS),-trials $(TRIALS)) $(if $(SMALL),-small)

bench-explore: ## search for the planted DEFECTS (default: all), into out/explore.json; needs Linux, root and an idle machine
	go test -tags bench -count 1 -timeout 0 -v -run TestExplore ./test/bench -defects '$(DEFECTS)' -parts '$(PARTS)'
