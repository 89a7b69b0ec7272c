# For the argo-cd chart: turns on repo-server's watchdog, beside its HTTP probe, in a rebuilt image.
# ./values.yaml needs no rebuild, and explains the settings that are worth adding here.
#
# Helm replaces lists, and does not merge them. If your values set repoServer.env, copy this entry
# into your list: as a second file, one side is lost.
repoServer:
  image:
    repository: argocd-initbox # The image built from ./Dockerfile.
    tag: latest
  env:
    - {name: INITBOX_WATCH, value: 10s}
