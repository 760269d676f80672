# run, build and test need only Go. docs/contributing.md lists what the others need.

LINT_VERSION := 2.12.2
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/headgate
LINT := $(CACHE)/golangci-lint-$(LINT_VERSION)/bin/golangci-lint

# The poison tag makes the reactor overwrite released buffers, so that a use after release fails a test.
PACKAGES ?= ./...
INTEROP_PACKAGES ?= $(sort $(dir $(shell grep -rl --include='*_test.go' '^//go:build.*interop' .)))

FUZZ_TIME ?= 2m

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: run build install dist test test-race test-interop soak fuzz lint bench clean

run: build
	bin/headgate serve $(ARGS)

build:
	CGO_ENABLED=0 go build -o bin/headgate ./cmd/headgate

# Go takes the version from git. -buildvcs is named because GOFLAGS may have turned it off.
install:
	CGO_ENABLED=0 go install -trimpath -buildvcs=auto ./cmd/headgate

dist:
	.ci/dist $(PLATFORMS)

test:
	go test -tags poison -timeout 10m $(ARGS) $(PACKAGES)

test-race:
	go test -tags poison -race -timeout 15m $(ARGS) $(PACKAGES)

# One package at a time: each starts JVMs of its own.
test-interop:
	go test -tags poison,interop -p 1 -count 1 -timeout 20m $(ARGS) $(INTEROP_PACKAGES)

# Each test sets its own time limit, from its -duration.
soak:
	go test -tags poison,soak -count 1 -timeout 0 -v -run TestSoak ./cmd/headgate/e2e/soak $(ARGS)
	go test -tags poison,soak -count 1 -timeout 0 -v -run TestFleet ./cmd/headgate/e2e/outages $(ARGS)

# FUZZ_TIME is for each target.
fuzz:
	.ci/fuzz $(FUZZ_TIME) $(PACKAGES)

# The linter's cache is the checkout's own. A shared one replays findings under another checkout's
# paths, where their nolint comments cannot be read once that checkout has changed or gone.
lint: $(LINT)
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" $(LINT) run $(PACKAGES)
	GOOS=linux go vet $(PACKAGES)
	GOOS=linux go vet -tags poison,interop,soak $(PACKAGES)
	GOOS=darwin go vet -tags poison,interop,soak $(PACKAGES)

bench: build
	go build -o bin/bench/ ./bench/compare ./bench/servers/...
	bin/bench/compare $(ARGS)

clean:
	rm -rf bin dist

$(LINT):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
