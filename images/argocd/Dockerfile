# Argo CD with initbox. It runs no command and sets no USER, ENTRYPOINT or CMD, so all of those
# stay as upstream has them.
#
#   docker build --build-arg ARGOCD_IMAGE=<the image you run now> -t argocd-initbox images/argocd
ARG ARGOCD_IMAGE
ARG INITBOX_IMAGE=initbox
FROM ${INITBOX_IMAGE} AS carrier

FROM ${ARGOCD_IMAGE}
COPY --from=carrier /initbox /usr/local/bin/initbox
COPY --from=carrier /NOTICES /usr/share/doc/initbox/NOTICES
# The image's ENTRYPOINT.
COPY --from=carrier /initbox /usr/bin/tini
# The operator's command. Upstream's uid_entrypoint.sh links to it.
COPY --from=carrier /initbox /usr/local/bin/entrypoint.sh
# For Docker and podman. Kubernetes needs a probe instead.
HEALTHCHECK CMD ["/usr/local/bin/initbox", "health"]
