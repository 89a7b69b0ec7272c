# Builds the image that carries initbox, from source. See docs/install.md.
#
#   docker build -t initbox GIT-URL
#
# --build-arg VERSION=NAME                     names the result, and fills the image's label, which is otherwise empty
# --build-arg BUILDKIT_CONTEXT_KEEP_GIT_DIR=1  lets Go stamp the version in BuildKit's build from a URL
# --build-arg GO_IMAGE=NAME                    another image with Go, make and git; the Alpine ones lack the last two
#
# Docker's legacy builder cannot build for another platform. podman 4.3 can if it is told its own, as in
# --build-arg BUILDPLATFORM=linux/amd64. After the URL's # it takes a full commit ID, and no tag.
ARG GO_IMAGE=docker.io/library/golang:1.26

# Two builders have no BUILDPLATFORM. Docker's legacy builder refuses an empty platform, and takes "linux" for
# its own. podman 4.3 refuses "linux", but does not see this ARG in the flag below, and accepts an empty platform.
ARG LEGACY_PLATFORM=linux

# Go runs on the builder's own platform and cross-compiles, so nothing is emulated.
FROM --platform=${BUILDPLATFORM:-$LEGACY_PLATFORM} ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
ARG TARGETARCH
ARG VERSION=""
RUN GOARCH=$TARGETARCH make build OUTPUT=/tmp/carrier/initbox && \
    install -m 644 internal/notices/NOTICES /tmp/carrier/

# A Dockerfile cannot include another, so this stage repeats images/carrier/Dockerfile.
# A test in e2e fails if the two images differ.
FROM scratch
ARG VERSION=""
LABEL org.opencontainers.image.title="initbox"
LABEL org.opencontainers.image.description="An init, entrypoint and liveness probe that keeps a container from running out of PIDs"
LABEL org.opencontainers.image.version="${VERSION}"
COPY --from=build /tmp/carrier/ /
USER 65532:65532
ENTRYPOINT ["/initbox"]
