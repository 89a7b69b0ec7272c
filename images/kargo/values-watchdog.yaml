# For the kargo chart: turns on the watchdog of the controller, which has no probe, in a rebuilt
# image. ./values.yaml needs no rebuild, and explains the settings that are worth adding here.
#
# Helm replaces lists, and does not merge them. If your values set controller.env, copy this entry
# into your list: as a second file, one side is lost.
image:
  repository: kargo-initbox # The image built from ./Dockerfile.
  tag: latest
controller:
  env:
    - {name: INITBOX_WATCH, value: 10s}
