PREFIX  ?= /usr/local
IMAGE   ?= initbox
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

# The tags leave out urfave/cli's man page generator, and with it three more dependencies.
GO_BUILD = CGO_ENABLED=0 go build -trimpath -buildvcs=false -tags urfave_cli_no_docs,urfave_cli_no_suggest \
	-ldflags '-s -w -buildid= -X main.version=$(VERSION)'
OUTPUT ?= bin/initbox

.PHONY: build install

build:
	$(GO_BUILD) -o $(OUTPUT) ./cmd/initbox

install: build
	bin/initbox install $(DESTDIR)$(PREFIX)/bin
