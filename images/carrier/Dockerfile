# The image to COPY --from. "make image" builds it, from a context that holds the two files.
FROM scratch
ARG VERSION=devel
LABEL org.opencontainers.image.title="initbox"
LABEL org.opencontainers.image.description="An init, entrypoint and liveness probe that keeps a container from running out of PIDs"
LABEL org.opencontainers.image.version="${VERSION}"
COPY initbox NOTICES /
# A number, so that a pod with runAsNonRoot can use this as an init container.
USER 65532:65532
ENTRYPOINT ["/initbox"]
