# Kargo with initbox. It runs no command and sets no USER, ENTRYPOINT or CMD, so all of those stay
# as upstream has them.
#
#   docker build --build-arg KARGO_IMAGE=<the image you run now> -t kargo-initbox images/kargo
ARG KARGO_IMAGE
ARG INITBOX_IMAGE=initbox
FROM ${INITBOX_IMAGE} AS carrier

FROM ${KARGO_IMAGE}
COPY --from=carrier /initbox /usr/local/bin/initbox
COPY --from=carrier /NOTICES /usr/share/doc/initbox/NOTICES
# The image's ENTRYPOINT, and the chart's command.
COPY --from=carrier /initbox /sbin/tini
# For Docker and podman. Kubernetes needs the watchdog instead.
HEALTHCHECK CMD ["/usr/local/bin/initbox", "health"]
