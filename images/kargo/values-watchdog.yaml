# For the kargo chart: turns on the watchdog of the controller, which has no probe.
image:
  repository: kargo-initbox # The image built from ./Dockerfile.
  tag: latest
controller:
  env:
    - {name: INITBOX_WATCH, value: 10s}
