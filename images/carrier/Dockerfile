# The image to COPY --from, for a binary that is already built. The context must hold "initbox" and "NOTICES".
# "make image" builds this file. A test compares its image with those of ../../Dockerfile and "make dist".
FROM scratch
ARG VERSION=devel
LABEL org.opencontainers.image.title="initbox"
LABEL org.opencontainers.image.description="An init, entrypoint and liveness probe that keeps a container from running out of PIDs"
LABEL org.opencontainers.image.version="${VERSION}"
COPY initbox NOTICES /
# The user is a number, so that a pod with runAsNonRoot can run this image as an init container.
USER 65532:65532
ENTRYPOINT ["/initbox"]
