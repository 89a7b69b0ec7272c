# Adds initbox to Kargo's image. The build runs no command, and keeps the image's USER, ENTRYPOINT and CMD.
#
#   docker build --build-arg KARGO_IMAGE=<the image you run now> -t kargo-initbox images/kargo
ARG KARGO_IMAGE
ARG INITBOX_IMAGE=initbox
FROM ${INITBOX_IMAGE} AS carrier

FROM ${KARGO_IMAGE}
COPY --from=carrier /initbox /usr/local/bin/initbox
COPY --from=carrier /NOTICES /usr/share/doc/initbox/NOTICES
# Replace tini, which is the image's ENTRYPOINT and the chart's command.
COPY --from=carrier /initbox /sbin/tini
# Only Docker and podman run a HEALTHCHECK. Kubernetes needs the watchdog instead.
HEALTHCHECK CMD ["/usr/local/bin/initbox", "health"]
