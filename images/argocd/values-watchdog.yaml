# For the argo-cd chart: in a rebuilt image, turns on repo-server's watchdog, and ends the orphans that
# block it. ./values.yaml needs no rebuild, and explains these settings and others that are worth adding.
#
# Helm replaces lists, and does not merge them. If your values set repoServer.env, copy these entries
# into your list. Given both files, Helm keeps only the list of the later one.
repoServer:
  image:
    repository: argocd-initbox # The image built from ./Dockerfile.
    tag: latest
  env:
    - {name: INITBOX_WATCH, value: 10s}
    - {name: INITBOX_MAX_ORPHAN_AGE, value: 2m}
    - {name: INITBOX_KEEP, value: gpg-agent}
