VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS := -X github.com/droverdb/drover/adapters/release.stamp=$(VERSION)
LINT_VERSION := 2.12.2
# The commit of the last release.
RELEASE := 3cc5fed

# Static binaries, which also run in an image built from scratch.
export CGO_ENABLED := 0
# Tests, the demo and the benchmarks run the programs that `build` wrote.
export DROVER_TEST_BIN := $(CURDIR)/bin

# Extra flags for `go test`, such as TESTFLAGS='-v -run TestCancel'.
TESTFLAGS ?=
# The acceptance packages to run, such as TOPICS=move.
TOPICS ?= ...

.PHONY: build test test-all unit acceptance soak host-suite demo lint generate clean
.PHONY: dist image install-test fixture

build:
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

# test leaves out the slowest acceptance tests.
test: SHORT := -short
test test-all: unit acceptance

# The race detector needs a C compiler, and compiles everything that a package
# imports again. For the host's server that takes minutes, so packages that link
# it run without. Under it the fault simulators try a sample of their points,
# so they run again, whole.
UNIT = $(shell go list ./... | grep -v -e /test/acceptance/ -e /test/hostsuite)
HEAVY = $(sort $(shell go list -test -f '{{range .Deps}}{{if eq . "github.com/weaviate/weaviate/adapters/repos/db"}}{{$$.ImportPath}}{{"\n"}}{{end}}{{end}}' $(UNIT) | sed -n 's/\.test$$//p'))
TESTED = $(shell go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' $(UNIT))
HAVE_CC = $(shell command -v "$$(go env CC)")

unit:
	@echo 'unit tests $(if $(HAVE_CC),with the race detector,without the race detector: no C compiler was found)'
	@$(if $(HAVE_CC),CGO_ENABLED=1 go test -race,go test) $(TESTFLAGS) $(filter-out $(HEAVY),$(TESTED))
	@$(if $(HEAVY),go test $(TESTFLAGS) $(HEAVY))
	@$(if $(HAVE_CC),go test $(TESTFLAGS) ./usecases/namespacemigration ./usecases/namespacesnapshot)

# One package at a time, because each runs whole clusters. Go's test cache cannot
# see the servers, hence -count=1.
acceptance: build
	@go run ./tools/testdriver
	@command -v promtool >/dev/null || echo 'promtool was not found, so the alert rules are not checked'
	@for tool in docker docker-compose curl jq; do command -v $$tool >/dev/null || echo "$$tool was not found, so the compose file is not tested"; done
	go test -p 1 -count=1 -parallel 4 -timeout 30m $(SHORT) $(TESTFLAGS) ./test/acceptance/$(TOPICS)

# The last release's programs beside today's. Outside `make test-all`, because the
# release takes a second compilation of the host.
.PHONY: upgrade-test
upgrade-test: build bin/_release/bin
	go test -count=1 -parallel 4 -timeout 30m $(TESTFLAGS) ./test/acceptance/upgrade -args -release

# Every case of docs/matrix.md, of which the tests run a sample.
.PHONY: matrix
matrix: build
	go test -count=1 -timeout 60m -v ./test/acceptance/matrix -args -all

# Moves under random faults: 100 of them, or MOVES=, or for DURATION=. A failure
# prints the SEED= that plays the same rounds again.
soak: build
	go test -count=1 -timeout 0 -v -run '^TestSoak$$' ./test/acceptance/faults -args -soak -moves $(or $(MOVES),0) -duration $(or $(DURATION),0) -seed $(or $(SEED),0)

.PHONY: bin/bench bench bench-short bench-node bench-delete bench-gate
bin/bench: build
	go build -o bin/ ./tools/bench

# Moves, deletions and drains beside their baselines: see docs/benchmarks.md. CASES=pause,copy picks some,
# and BENCHFLAGS='-scale 0.1' makes the data smaller.
bench: bin/bench $(if $(findstring release,$(or $(CASES),release))$(findstring tenants,$(CASES)),bin/_release/bin)
	@$(BENCH) all -cases '$(CASES)' -release bin/_release/bin/weaviate-drover $(if $(DATASET),-dataset '$(DATASET)') $(BENCHFLAGS)

# Shows that the benchmark still runs. Its figures mean nothing at this size.
bench-short: bin/bench
	bin/bench clusters -cases pause,cursor,empty,link -scale 0.01 -repeats 1 -moves 2 -dataset '' >/dev/null

BENCH = DROVER_TEST_DRIVER=$${DROVER_TEST_DRIVER:-process} bin/bench

# A move between nodes beside the host's own replica MOVE.
bench-node: bin/bench
	@$(BENCH) nodes $(BENCHFLAGS)

# Deletion beside the stock server. BENCHFLAGS='-shrink 5' makes the cases smaller.
bench-delete: bin/bench
	@$(BENCH) deletion $(BENCHFLAGS)

# The gate beside the stock server, and the proxy beside a bare one. BENCHFLAGS='-time 30s' measures longer.
bench-gate: bin/bench
	@$(BENCH) gate $(BENCHFLAGS)

host-suite: build
	go run ./tools/hostsuite $(TESTFLAGS)

# Built and not run with `go run`, so that Ctrl-C waits for the clean-up.
demo: build
	@go build -o bin/demo ./tools/demo
	@bin/demo -dataset "$$DATASET"

LINT = $(if $(filter $(LINT_VERSION),$(shell golangci-lint version --short 2>/dev/null)),golangci-lint,bin/golangci-lint-$(LINT_VERSION)/golangci-lint)

# The linter's cache holds paths, so one that another checkout wrote gives wrong findings.
lint: $(filter bin/%,$(LINT))
	GOLANGCI_LINT_CACHE='$(CURDIR)/bin/_lint' $(LINT) run --allow-serial-runners

bin/golangci-lint-$(LINT_VERSION)/golangci-lint:
	GOBIN='$(CURDIR)/$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

# Fails if the Go API, a route, a flag, a setting or a metric of the release is broken.
# The release is read against today's dependencies, which spares compiling its host.
.PHONY: compat
compat:
	rm -rf bin/_compat && mkdir -p bin/_compat
	git archive $(RELEASE) | tar -x -C bin/_compat
	cp go.mod go.sum bin/_compat
	go run ./tools/compat bin/_compat

# The programs of the release, built from its commit.
bin/_release/bin:
	rm -rf bin/_release && mkdir -p bin/_release
	git archive $(RELEASE) | tar -x -C bin/_release
	$(MAKE) -C bin/_release build VERSION=$(RELEASE)

generate:
	tools/generate/openapi.sh

# Each further architecture, such as ARCHES='amd64 arm64', compiles the host again.
ARCHES ?= $(shell go env GOHOSTARCH)
DIST ?= dist
SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

dist:
	mkdir -p '$(DIST)'
	rm -rf '$(DIST)'/drover_*_linux_*
	set -e; for arch in $(ARCHES); do \
	  name='drover_$(or $(VERSION),devel)_linux_'$$arch; stage='$(DIST)'/$$name; \
	  GOOS=linux GOARCH=$$arch go build -trimpath -ldflags '-s -w $(LDFLAGS)' -o "$$stage/" ./cmd/...; \
	  cp -R LICENSE README.md docs deploy "$$stage"; \
	  tar -czf "$$stage.tar.gz" -C '$(DIST)' "$$name"; \
	  rm -rf "$$stage"; \
	done
	cd '$(DIST)' && $(SHA256) drover_*_linux_*.tar.gz > SHA256SUMS

IMAGE ?= drover:local
ROOTFS := bin/image/rootfs
CA_FILE ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))
# The host's gse tokenizers read their dictionaries from where they were compiled.
DICTIONARIES = $(shell go list -m -f '{{.Dir}}' github.com/go-ego/gse)/data

image:
	GOOS=linux go build -ldflags '$(LDFLAGS)' -o $(ROOTFS)/bin/weaviate ./cmd/weaviate-drover
	GOOS=linux go build -ldflags '$(LDFLAGS)' -o $(ROOTFS)/bin/drover ./cmd/drover
	mkdir -p $(ROOTFS)/tmp $(ROOTFS)/etc/ssl/certs '$(ROOTFS)$(DICTIONARIES)'
	chmod 1777 $(ROOTFS)/tmp
	cp LICENSE $(ROOTFS)
	cp -R '$(DICTIONARIES)/dict' '$(ROOTFS)$(DICTIONARIES)' && chmod -R u+w $(ROOTFS)
	$(if $(CA_FILE),cp '$(CA_FILE)' $(ROOTFS)/etc/ssl/certs/ca-certificates.crt,@echo 'no CA certificates were found, so the image has none: name them in CA_FILE=')
	docker build --force-rm --file deploy/Dockerfile --tag '$(IMAGE)' bin/image

# Outside `make test`, because an archive takes a second compilation of the host.
install-test:
	go test -count=1 -timeout 30m -v -run '^TestInstalled' ./test/acceptance/product -args -install

# Writes the data folders that later versions must open: see docs/adopting.md.
fixture: build
	go run ./tools/fixture test/acceptance/product/testdata

clean:
	rm -rf bin dist
