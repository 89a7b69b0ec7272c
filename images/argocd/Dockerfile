# Adds initbox to Argo CD's image. The build runs no command, and keeps the image's USER, ENTRYPOINT and CMD.
#
#   docker build --build-arg ARGOCD_IMAGE=<the image you run now> -t argocd-initbox images/argocd
#
# INITBOX_PASSWD_ENTRY cannot help in this image, which has neither a writable /etc/passwd nor nss_wrapper.
# On OpenShift, CRI-O adds the entry itself.
ARG ARGOCD_IMAGE
ARG INITBOX_IMAGE=initbox
FROM ${INITBOX_IMAGE} AS carrier

FROM ${ARGOCD_IMAGE}
COPY --from=carrier /initbox /usr/local/bin/initbox
COPY --from=carrier /NOTICES /usr/share/doc/initbox/NOTICES
# Replace tini, which is the image's ENTRYPOINT.
COPY --from=carrier /initbox /usr/bin/tini
# Replace the script that the operator starts. Upstream's uid_entrypoint.sh is a link to this path.
COPY --from=carrier /initbox /usr/local/bin/entrypoint.sh
# Only Docker and podman run a HEALTHCHECK. Kubernetes needs a probe instead.
HEALTHCHECK CMD ["/usr/local/bin/initbox", "health"]
