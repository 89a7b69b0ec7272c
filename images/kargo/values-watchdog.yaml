# For the kargo chart: in a rebuilt image, turns on the controller's watchdog, and ends a git that
# hangs. ./values.yaml needs no rebuild, and explains these settings and others that are worth adding.
#
# Helm replaces lists, and does not merge them. If your values set controller.env, copy these entries
# into your list. Given both files, Helm keeps only the list of the later one.
image:
  repository: kargo-initbox # The image built from ./Dockerfile.
  tag: latest
controller:
  env:
    - {name: INITBOX_WATCH, value: 10s}
    - {name: INITBOX_MAX_AGE, value: "git:10m"}
