PREFIX  ?= /usr/local
IMAGE   ?= initbox
ENGINE  ?= $(shell docker info >/dev/null 2>&1 && echo docker || echo podman)
OUTPUT  ?= bin/initbox
DIST    ?= dist
FUZZTIME ?= 10s
NEXT_GO ?= go1.27.5
# Unlike ?=, this works the version out only once, and also when VERSION is given but empty.
# In a clone it stays empty, and Go stamps the binary.
override VERSION := $(or $(VERSION),$(shell sh images/version.sh))
$(if $(word 2,$(VERSION)),$(error VERSION must be one word, such as v1.2.3))

ARCHITECTURES = amd64 arm64 ppc64le s390x
GOLANGCI_LINT = bin/golangci-lint-v2.15.0

# The first two tags leave out urfave/cli's man page generator, and with it three more dependencies.
# netgo keeps a build with cgo on the resolver that we ship.
TAGS = urfave_cli_no_docs,urfave_cli_no_suggest,netgo
# These tags guard the tests that need more than Go and make.
TEST_TAGS = arch,bench,images,kubelet,monitoring,sandboxes,scenarios,stress,upstream
GO_BUILD = CGO_ENABLED=0 GOOS=linux go build -trimpath -buildvcs=$(if $(VERSION),false,true) -tags $(TAGS) \
	-ldflags '-s -w -buildid= -X main.version=$(VERSION)'
version_of = $(or $(VERSION),$$(go version -m $(1) | awk '$$1 == "mod" { print $$3 }'))
# The tests build the binary themselves, which Go's cache of results cannot see.
GO_TEST = go test -count=1 -timeout 30m

.PHONY: build install demo image dist test test-race test-next-go test-arch test-sandboxes test-images test-monitoring test-kubelet test-stand-ins test-real test-upstream stress fuzz bench lint clean

build:
	$(GO_BUILD) -o $(OUTPUT) ./cmd/initbox

install: build
	$(OUTPUT) install "$(DESTDIR)$(PREFIX)/bin"

demo: build
	@go run ./e2e/demo $(OUTPUT)

image: build
	context=$$(mktemp -d) && trap 'rm -rf "$$context"' EXIT && \
	install -m 755 $(OUTPUT) "$$context/initbox" && \
	install -m 644 internal/notices/NOTICES images/carrier/Dockerfile "$$context" && \
	$(ENGINE) build --platform linux/$$(go env GOARCH) --build-arg VERSION=$(call version_of,$(OUTPUT)) -t $(IMAGE) "$$context"

# The binaries are built elsewhere, since the first one in DIST could have Go stamp the others as dirty.
dist:
	built=$$(mktemp -d) && trap 'rm -rf "$$built"' EXIT && \
	for arch in $(ARCHITECTURES); do GOARCH=$$arch $(GO_BUILD) -o "$$built/initbox-linux-$$arch" ./cmd/initbox || exit; done && \
	mkdir -p $(DIST) && install -m 755 "$$built"/* $(DIST)
	GOOS= GOARCH= go run ./images/dist $(DIST) $(call version_of,$(DIST)/initbox-linux-$(firstword $(ARCHITECTURES))) $(ARCHITECTURES)

# Unit, property and end-to-end tests. Some skip without root, FUSE, or one of the programs that .ci/run installs.
test:
	$(GO_TEST) ./...

# The detector needs cgo, with which the runtime starts in another way than the one we ship, and has
# one thread more. So the tests of the start and of exact counts, of tasks or of memory, are left out.
# So is one that needs a system call on every thread, which the runtime refuses with cgo.
NOT_WITH_CGO = MemoryIsBounded|EachMomentOfStartUp|ThreadsAreFew|WorstCase|NoPIDFree|FewPIDsFree|PIDThresholds|DefaultsUnderALimit|FullestAncestor|RLimitNPROC|AfterAFork|ReplacesTheInheritedOne|TakeoverNeedsOnly|OOMKiller|FewPagesOfItsBinary
test-race:
	go build -race -tags $(TAGS) -ldflags '-linkmode external -extldflags -static' -o bin/initbox-race ./cmd/initbox
	E2E_BINARY=$(CURDIR)/bin/initbox-race GORACE='atexit_sleep_ms=0 halt_on_error=1' $(GO_TEST) -race -skip '$(NOT_WITH_CGO)' ./...

# These rest most on the runtime: signals, threads, forks, and a full cgroup.
CORE_TESTS = Signal|SIG|Flood|Threads|WorstCase|FullCgroup|NoPIDFree|FewPIDsFree|Hung|Stalled|Descriptors|Inherits|Keeper|KilledWrap|IdleInit
COMMAND_TESTS = $(addprefix ./e2e/,cli dropin entrypoint exec health init inspect install wrap)
test-next-go:
	GOTOOLCHAIN=$(NEXT_GO) $(GO_TEST) ./internal/sys ./internal/threads ./reaper/...
	GOTOOLCHAIN=$(NEXT_GO) $(GO_TEST) -run '$(CORE_TESTS)' $(COMMAND_TESTS)

# Chosen tests on Debian's kernels for the other architectures, under qemu-system. E2E_ARCH and E2E_RUN pick some.
test-arch:
	E2E_ARCH=$${E2E_ARCH:-arm64,ppc64le,s390x} $(GO_TEST) -run AfterAFork ./internal/threads
	$(GO_TEST) -tags arch -v ./e2e/platforms/arch

# init, entrypoint, wrap and health on gVisor and qemu-user. It needs root, apt and Linux 6.7.
test-sandboxes:
	$(GO_TEST) -tags sandboxes ./e2e/platforms/sandboxes

# The alerts, the dashboard and both exporters, in a real Prometheus.
test-monitoring:
	$(GO_TEST) -tags monitoring ./e2e/recipes/monitoring

# The recipes on the real charts, through a real API server. CI does not run it, since it needs their checkouts.
# Give those as ARGO_CHART, ARGO_MANIFESTS (install.yaml) and KARGO_CHART. It needs helm, kustomize, yq, etcd,
# kube-apiserver, openssl, tini and dumb-init in PATH.
test-upstream:
	ARGO_CHART=$(abspath $(ARGO_CHART)) ARGO_MANIFESTS=$(abspath $(ARGO_MANIFESTS)) KARGO_CHART=$(abspath $(KARGO_CHART)) \
		$(GO_TEST) -tags upstream -v ./e2e/recipes/upstream

# Each trouble of Argo CD and Kargo under tini, and then its cure, on stand-ins for their binaries.
test-stand-ins:
	E2E_ARGOCD= E2E_KARGO= $(GO_TEST) -tags scenarios -v ./e2e/recipes/scenarios

# The same on the real binaries, in a network with nothing but loopback. E2E_REAL_TIMES=1 scales no time down.
# Give the binaries as ARGOCD and KARGO. It needs root, and redis-server, etcd, kube-apiserver, openssl, helm,
# sops, git, ssh, gpg, nsenter and tini in PATH.
test-real:
	@[ -f "$(ARGOCD)" ] && [ -f "$(KARGO)" ] || { echo "name the two binaries: make test-real ARGOCD=FILE KARGO=FILE" >&2; exit 1; }
	E2E_ARGOCD=$(abspath $(ARGOCD)) E2E_KARGO=$(abspath $(KARGO)) $(GO_TEST) -tags scenarios -v ./e2e/recipes/scenarios

# The Dockerfiles, builds from a git URL, the recipes on stand-in charts, and dist. It needs root and podman.
test-images:
	$(GO_TEST) -tags images ./e2e/recipes/images

# Pods under a real kubelet, in an emulated guest with cgroup v2.
test-kubelet:
	$(GO_TEST) -tags kubelet -v ./e2e/platforms/kubelet

# Storms, random trees, full cgroups, and the same workloads under tini. E2E_ROUNDS, E2E_STARTS and E2E_SEED vary them.
stress:
	cd e2e/stress && $(GO_TEST) -tags stress

fuzz:
	grep -rHo '^func Fuzz[A-Za-z]*' --include='*_test.go' . | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1x "$${file%/*}" || exit; \
	done

# The figures of docs/figures.md.
bench:
	@cd e2e/bench && $(GO_TEST) -tags bench

lint: $(GOLANGCI_LINT)
	@unformatted=$$(gofmt -l .) && [ -z "$$unformatted" ] || { echo "run gofmt on: $$unformatted"; exit 1; }
	go mod tidy -diff
	for arch in $(ARCHITECTURES); do GOARCH=$$arch go vet -tags $(TEST_TAGS) ./... || exit; done
	$(GOLANGCI_LINT) run --build-tags $(TEST_TAGS) ./...

bin/golangci-lint-%:
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*
	mv bin/golangci-lint $@

clean:
	rm -rf bin dist
