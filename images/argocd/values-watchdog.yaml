# For the argo-cd chart. Its template fixes repo-server's liveness probe as an HTTP check, so that
# stays, and the watchdog adds the checks of zombies and PIDs.
repoServer:
  image:
    repository: argocd-initbox # The image built from ./Dockerfile.
    tag: latest
  env:
    - {name: INITBOX_WATCH, value: 10s}
